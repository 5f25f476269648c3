package provision

import (
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
)

// KeepPrevious is the step that lets a member go back to the configuration that last worked, should its restart fail.
// A change of the release or of the token has no way back.
func (c *Set) KeepPrevious() {
	for _, n := range c.Working().Members() {
		w := c.Work[n]
		if !c.In.Selects(w.ConfigStep()) || n.Live.Install.Version != c.In.Version || w.AmendRecord != nil {
			continue
		}
		works := n.Healthy() && len(n.Record().RestartPending) == 0
		previous := w.previous(n.Record().PreviousConfig, works, pick.Where(w.ConfigFiles.Changes, needsRestart),
			w.site.withRestart.changes != nil)
		if previous == nil || !c.keepsTokens(w, previous) {
			continue
		}
		if w.previousConfig = previous; w.Kind == "" {
			w.Kind, w.Why = plan.KindAwait, []string{"an interrupted run has not seen its new configuration work"}
		}
	}
}

func needsRestart(change action.FileChange) bool { return !change.Live }

func (c *Set) keepsTokens(w *Work, previous *record.Previous) bool {
	old, changes := previous.Files[rke2.ConfigPath]
	config, err := rke2.ParseConfig(old.Content)
	// A hand-built node may have its token in a drop-in, or have none.
	same := func(key, wanted string) bool {
		_, password := rke2.SplitToken(config.Text(key))
		return password == "" || password == wanted
	}
	return !changes || err == nil && same("token", c.Tokens.For(w.Role)) && same("agent-token", c.Tokens.Agent)
}

// previous adds what the changes replace to what an interrupted run has kept. It is nil if no files are known to have worked.
func (w *Work) previous(kept *record.Previous, works bool, changes []action.FileChange, site bool) *record.Previous {
	previous := &record.Previous{Release: w.Live.Install.Version.String(), Site: site, Files: map[string]record.PreviousFile{}}
	if kept != nil && kept.Release == previous.Release {
		maps.Copy(previous.Files, kept.Files)
		previous.Site = site || kept.Site
	} else if !works || len(changes) == 0 && !site {
		return nil
	}
	for _, change := range changes {
		if _, known := previous.Files[change.Path]; known {
			continue
		}
		var old record.PreviousFile
		if change.Before != nil {
			old.Content, old.Mode = change.Before.Content, change.Before.Mode
		}
		if noted, ours := w.Record().Files[change.Path]; ours {
			old.Noted = &noted
		}
		previous.Files[change.Path] = old
	}
	return previous
}

// putBack writes the previous files, between a record that still lists the new ones and one that no longer does.
// absent stands for a file that was not there.
func (w *Work) putBack(previous *record.Previous, during record.Record, absent *observe.File) action.WriteRecorded {
	write := action.WriteRecorded{Host: w.Host, During: during, After: during}
	write.After.Files = maps.Collect(maps.All(during.Files))
	for _, path := range slices.Sorted(maps.Keys(previous.Files)) {
		old, change := previous.Files[path], action.FileChange{Path: path, After: absent}
		if old.Mode != 0 {
			change.After = &observe.File{Content: old.Content, Mode: old.Mode}
		}
		if delete(write.After.Files, path); old.Noted != nil {
			write.After.Files[path] = *old.Noted
		}
		write.Changes = append(write.Changes, change)
	}
	return write
}

// onTrial gives a start its way back. w.Next is the record that follows the order.
func (c *Set) onTrial(w *Work, up action.BringUp) action.Action {
	pending := w.Next
	pending.RestartPending = []string{"its old configuration was put back"}
	write := w.putBack(w.previousConfig, pending, nil)
	ordered := write.After
	ordered.RestartPending = nil
	done := ordered
	done.PreviousConfig, w.Next.PreviousConfig = nil, nil

	again := up
	again.Restart, again.OnceOrdered, again.OnceUp, again.OnceFailed = true, &ordered, &done, &write.After
	up.OnceUp = new(w.Next)
	try, back := action.Sequence{up}, action.Sequence{write, again}
	if w.previousConfig.Site {
		end := action.EndSiteTrial(w.Host)
		try, back = append(try, end), action.Sequence{write, action.RollBackSite(w.Host), again, end}
	}
	// A node that works again goes back into its balancer, though the roll stops.
	for _, task := range c.afterReadyTasks(w) {
		back = append(back, task.Action)
	}
	return action.Trial{Try: try, Rollback: back, Subject: w.Host + "'s old files"}
}
