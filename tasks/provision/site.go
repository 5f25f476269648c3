package provision

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// siteWork is what a node lacks of the site's own work. Packages are among its settings.
type siteWork struct {
	// early files come before any package or download, and withRestart only in the node's place in the roll.
	early, late, withRestart siteFiles
	// pending gives the reasons for a restart.
	pending []string
	hooks   []spec.Hook
}

type siteFiles struct {
	changes []action.SiteChange
	shown   []action.FileChange
	reasons []string
}

// repositoryFolders hold what a package manager reads.
var repositoryFolders = strings.Fields("/etc/apt/ /etc/yum /etc/dnf/ /etc/zypp/ /etc/pki/rpm-gpg/ /usr/share/keyrings/")

func (w *Work) measureSite(in plan.Input) (errs []error) {
	if !in.Selects(spec.StepPrepare) {
		return nil
	}
	changes := pick.Map(w.Site.Files, func(file spec.SiteFile) action.SiteChange { return action.SiteChange{File: file} })
	for _, dest := range slices.Sorted(maps.Keys(w.Live.Site)) {
		if have := w.Live.Site[dest]; have.Managed && !slices.ContainsFunc(w.Site.Files, func(f spec.SiteFile) bool { return f.Dest == dest }) {
			changes = append(changes, action.SiteChange{File: have.Flags.File(dest), Remove: true})
		}
	}
	for _, change := range changes {
		file, have := change.File, w.Live.Site[change.File.Dest]
		if have.Folder && !change.Remove {
			errs = append(errs, fmt.Errorf("%s: rke2_files: %s is a folder there; name the file in it", w.Host, file.Dest))
		}
		change.SameContent = have.SHA256 == file.SHA256
		reason, matters := siteReason(change, have)
		restarts := matters && file.Restart && w.IsMember()
		if reason == "" || restarts && !in.Selects(w.ConfigStep()) {
			continue
		}
		set := &w.site.late
		if file.Trusted || !restarts && slices.ContainsFunc(repositoryFolders, func(dir string) bool {
			return strings.HasPrefix(file.Dest, dir)
		}) {
			set = &w.site.early
		} else if restarts {
			set = &w.site.withRestart
		}
		set.changes, set.shown, set.reasons = append(set.changes, change), append(set.shown,
			w.siteDiff(change, have)), append(set.reasons, reason)
		if restarts {
			w.site.pending = append(w.site.pending, reason)
		}
	}
	w.site.hooks = pick.Where(w.Site.HooksAt(spec.Prepare), func(hook spec.Hook) bool {
		return string(w.Live.Files[record.PreparedPath(hook.Name)].Content) != hook.Digest()
	})
	return errs
}

// siteReason is empty for a file that is as wanted. matters says that a program which reads it would see a difference.
func siteReason(change action.SiteChange, have observe.SiteFile) (reason string, matters bool) {
	switch file := change.File; {
	case change.Remove && have.OriginalSize >= 0:
		return file.Dest + " has left the inventory, and gets its original back", true
	case change.Remove:
		return file.Dest + " has left the inventory", true
	case have.SHA256 == "":
		return file.Dest + " is new", true
	case !change.SameContent && !have.Managed:
		return file.Dest + " is replaced, and its original kept", true
	case !change.SameContent:
		return file.Dest + " changes", true
	case have.Mode != file.Mode || !slices.Contains(have.Owner, file.Owner) || !slices.Contains(have.Group, file.Group):
		return fmt.Sprintf("%s is %04o %s:%s, not %04o %s:%s",
			file.Dest, have.Mode, have.Owner[0], have.Group[0], file.Mode, file.Owner, file.Group), true
	case !have.Written || have.Flags != observe.FlagsOf(file):
		return file.Dest + " is as wanted, which drover has yet to note", false
	}
	return "", false
}

// siteDiff shows the size and sum of a file that was too large to read.
func (w *Work) siteDiff(change action.SiteChange, have observe.SiteFile) action.FileChange {
	file := change.File
	outline := func(size int64, sum string) []byte {
		return fmt.Appendf(nil, "(%d bytes, SHA-256 %s)\n", size, cmp.Or(sum, "not read"))
	}
	onHost := func(path string, size int64, sum string) *observe.File {
		if read, known := w.Live.Files[path]; known {
			return &read
		}
		return &observe.File{Content: outline(size, sum), Mode: fs.FileMode(have.Mode)}
	}
	diff := action.FileChange{Path: file.Dest, Opaque: file.Secret || have.Flags.File("").Secret || have.Mode&0o044 == 0 && have.SHA256 != ""}
	switch {
	case !change.Remove && file.Source != "":
		diff.After = &observe.File{Content: outline(file.Size, file.SHA256), Mode: fs.FileMode(file.Mode)}
	case !change.Remove:
		diff.After = &observe.File{Content: file.Content, Mode: fs.FileMode(file.Mode)}
	case have.OriginalSize >= 0:
		diff.After = onHost(observe.OriginalPath(file.Dest), have.OriginalSize, "")
		diff.Opaque = diff.Opaque || diff.After.Mode&0o044 == 0
	}
	if diff.Before = diff.After; !change.SameContent || change.Remove {
		if diff.Before = nil; have.SHA256 != "" {
			diff.Before = onHost(file.Dest, have.Size, have.SHA256)
		}
	}
	return diff
}

func (f siteFiles) task(host, title string, onTrial bool) plan.Task {
	return plan.Task{
		Kind: plan.KindFiles, Title: title, Reasons: f.reasons, Files: f.shown,
		Action: action.WriteSiteFiles{Host: host, Changes: f.changes, OnTrial: onTrial},
	}
}

// prepare readies the host, once. Where the site has work of its own, all else on the host waits for it: it may mount
// the data folder, or open the way to the mirror.
func (c *Set) prepare(v *roll.Visit) {
	w := c.Work[v.Node]
	if w.prepared {
		return
	}
	w.prepared = true
	var tasks []plan.Task
	if early := w.site.early; early.changes != nil {
		task := early.task(w.Host, "write the site's CAs and repositories", false)
		if w.IsMember() && w.Kind != "" && w.site.pending != nil {
			w.Next.RestartPending = w.Pending
			task.Action = action.Sequence{action.WriteRecord{Host: w.Host, Record: w.Next}, task.Action}
		}
		tasks = append(tasks, task)
	}
	system, needed := w.systemTask()
	if needed {
		tasks = append(tasks, system)
	}
	if w.site.late.changes != nil {
		tasks = append(tasks, w.site.late.task(w.Host, "write the site's files", false))
	}
	if task, needed := c.firewallTask(w.Node); needed && c.In.Selects(spec.StepPrepare) {
		tasks = append(tasks, task)
	}
	for _, hook := range w.site.hooks {
		task := HookTask(c.View, w.Node, hook, string(spec.Prepare)).Because("it has not run with this text")
		task.Action = action.Sequence{task.Action, noteOn(w.Host, record.PreparedPath(hook.Name), hook.Digest())}
		tasks = append(tasks, task)
	}
	last := ""
	for _, task := range tasks {
		last = v.Ahead(task, last)
	}
	if len(tasks) > 1 || !needed || len(w.Site.Packages) > 0 {
		w.ready = last
	}
}

// noteOn writes one of drover's small notes or, without a text, removes it.
func noteOn(host, path, text string) action.Action {
	change := action.FileChange{Path: path}
	if text != "" {
		change.After = &observe.File{Content: []byte(text), Mode: 0o600}
	}
	return action.WriteFiles{Host: host, Changes: []action.FileChange{change}}
}
