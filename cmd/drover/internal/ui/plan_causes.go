package ui

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Cause is a variable behind a part of a task.
type Cause struct {
	// Subject is the path of one of the task's files, or one of its reasons. It is empty for the whole task.
	Subject string `json:"subject,omitempty"`
	contract.Cause
}

// ExplainPlan is NewPlan with the causes. A saved plan has none, so a variable may move to another line.
func ExplainPlan(p *plan.Plan, masker *secret.Masker, translation *contract.Translation) Plan {
	shown := NewPlan(p, masker)
	if !p.Changes() {
		return shown
	}
	causes := translation.Causes(pick.Map(p.Tasks, func(task plan.Task) string { return task.Host }))
	joining, restarting := shown.joining(), map[string][]Cause{}
	for i, task := range p.Tasks {
		planned := &shown.Tasks[i]
		add := func(subject, visible string, found []contract.Cause) {
			for _, cause := range found {
				// The diff decides what may be seen: a key of the old file may be a secret that nobody knows any more.
				cause.Keys = pick.Where(cause.Keys, func(key string) bool { return strings.Contains(visible, key) })
				planned.Causes = append(planned.Causes, Cause{subject, cause})
			}
		}
		for j, change := range task.Files {
			known := len(planned.Causes)
			add(planned.Files[j].Path, planned.Files[j].Diff, fileCauses(causes, task, change))
			if task.Kind == plan.KindConfigure && !change.Live || task.Kind == plan.KindFiles {
				restarting[task.Host] = append(restarting[task.Host], planned.Causes[known:]...)
			}
		}
		switch deliver, delivers := task.Action.(workload.DeliverAddon); {
		case delivers:
			diffs := pick.Map(planned.Objects, func(change addon.Change) string { return change.Diff })
			add("", strings.Join(diffs, ""), causes.Of("", contract.AddonSubject(task.Addon), delivered(deliver.Delivery), deliver.Content))
		case task.Kind == plan.KindPrepare || task.Kind == plan.KindLabel:
			for j, reason := range task.Reasons {
				add(planned.Reasons[j], "", causes.Of(task.Host, reason, nil, nil))
			}
		case installsProgram(task) && (p.ClusterID == identity.Blank || !joining[task.Host]): // one that joins gets the live release
			add("", "", causes.Of("", contract.ReleaseSubject, nil, nil))
			restarting[task.Host] = append(restarting[task.Host], planned.Causes...)
		case task.Kind.Restarts():
			planned.Causes = pick.Where(restarting[task.Host], func(c Cause) bool {
				return c.Subject == "" || slices.ContainsFunc(planned.Reasons, func(reason string) bool { return isAbout(reason, c.Subject) })
			})
		}
	}
	return shown
}

// installsProgram is false for a task that only puts images in place.
func installsProgram(task plan.Task) bool {
	install, plain := task.Action.(action.InstallRelease)
	return task.Kind == plan.KindInstall && (!plain || install.RPMs != nil || install.Tarball.Name != "")
}

// fileCauses has nothing to say of a file that follows the cluster's nodes, or drover's own needs.
func fileCauses(causes *contract.Causes, task plan.Task, change action.FileChange) []contract.Cause {
	before, after := contentOf(change.Before), contentOf(change.After)
	if slices.Contains([]string{rke2.JoinDropInPath, rke2.PinDropInPath}, change.Path) || rke2.SameProxyButForNodes(before, after) {
		return nil
	}
	return pick.Where(causes.Of(task.Host, change.Path, before, after), func(c contract.Cause) bool {
		// A rotation or a restore brings its own token.
		return c.Variable != "" || !task.Kind.Guards() && (len(c.Keys) == 0 || slices.ContainsFunc(c.Keys, func(key string) bool {
			return key != "token" && key != "agent-token"
		}))
	})
}

// delivered is what the servers have of an add-on, or nil.
func delivered(d addon.Delivery) []byte {
	var documents [][]byte
	for _, key := range slices.Sorted(maps.Keys(d.Previous)) {
		text, _ := rke2.MarshalYAML(map[string]any(d.Previous[key])) // it was read from YAML
		documents = append(documents, text)
	}
	if documents == nil {
		return nil
	}
	return bytes.Join(documents, []byte("---\n"))
}

func isAbout(reason, path string) bool { return strings.HasPrefix(reason, path+" ") }

func (t PlannedTask) causesOf(subject string) []Cause {
	return pick.Where(t.Causes, func(c Cause) bool { return c.Subject == subject })
}

// spellCauses gives each variable one line, however many hosts and places it has. withKeys says which settings are its.
func spellCauses(causes []Cause, withKeys bool) []string {
	groups := groupBy(causes, func(c Cause) string { return c.Variable })
	return pick.Map(groups, func(same []Cause) string {
		var keys []string
		for _, c := range same {
			keys = pick.Add(keys, c.Keys...)
		}
		origins := pick.Map(groupBy(same, func(c Cause) string { return c.Origin }), func(at []Cause) string {
			if at[0].Origin == "" {
				return "not set"
			}
			return at[0].Origin
		})
		if len(origins) > 2 {
			origins = []string{origins[0], words.Count(len(origins)-1, "more place")}
		}
		text := "from " + same[0].Variable + " (" + words.List(origins) + ")"
		if same[0].Variable == "" {
			text = "from no variable (one was removed, a default is new, or the host was edited)"
		}
		if withKeys && len(groups) > 1 && len(keys) > 0 {
			text += ": " + words.List(keys)
		}
		return text
	})
}

// groupBy keeps the groups in the order of their first items.
func groupBy[T any](items []T, keyOf func(T) string) (groups [][]T) {
	index := map[string]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}
