package ui

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Plan is a plan as it may be shown: with diffs, and without secrets. It is also the JSON form.
type Plan struct {
	ClusterID string `json:"cluster_id"`
	Version   string `json:"version"`
	// Changes is false for a plan that is empty or only waits.
	Changes  bool          `json:"changes"`
	Tasks    []PlannedTask `json:"tasks"`
	Restarts []Restart     `json:"restarts"`
	Gates    []Gate        `json:"gates"`
	Held     []Hold        `json:"held"`
	Notes    []string      `json:"notes"`
	// Verbose has text and Markdown list each host's tasks.
	Verbose bool `json:"-"`
}

type PlannedTask struct {
	ID      string         `json:"id"`
	Kind    string         `json:"kind"`
	Host    string         `json:"host,omitempty"`
	Addon   string         `json:"addon,omitempty"`
	Title   string         `json:"title"`
	Reasons []string       `json:"reasons"`
	Needs   []string       `json:"needs"`
	Files   []FileDiff     `json:"files,omitempty"`
	Objects []addon.Change `json:"objects,omitempty"`
	Causes  []Cause        `json:"causes,omitempty"`
}

// fileSays reports whether one of the task's diffs says as much as the reason.
func (t PlannedTask) fileSays(reason string) bool {
	return slices.ContainsFunc(t.Files, func(file FileDiff) bool { return file.Diff != "" && isAbout(reason, file.Path) })
}

type FileDiff struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Mode   string `json:"mode,omitempty"`
	Diff   string `json:"diff"`
}

func (f FileDiff) head() string {
	if f.Mode == "" {
		return f.Action + " " + f.Path
	}
	return f.Action + " " + f.Path + " (" + f.Mode + ")"
}

// Restart is a running unit that the plan restarts.
type Restart struct {
	Host    string   `json:"host"`
	Reasons []string `json:"reasons"`
}

type Gate struct {
	Phrase string `json:"phrase"`
	Loss   string `json:"loss"`
}

// Hold is a host that the plan leaves as it is.
type Hold struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// NewPlan masks a plan.
func NewPlan(p *plan.Plan, masker *secret.Masker) Plan {
	shown := Plan{
		ClusterID: p.ClusterID, Version: p.Version.OrEmpty(), Changes: p.Changes(), Notes: pick.Map(p.Notes, masker.Mask),
		Tasks: []PlannedTask{}, Restarts: []Restart{}, Gates: []Gate{}, Held: holdsOf(p, masker),
	}
	for _, task := range p.Tasks {
		planned := PlannedTask{
			ID: task.ID(), Kind: string(task.Kind), Host: task.Host, Title: masker.Mask(task.Title),
			Reasons: pick.Map(task.Reasons, masker.Mask), Needs: append([]string{}, task.Needs...),
			Addon: task.Addon, Objects: maskObjects(task.Objects, masker),
		}
		planned.Files = pick.Map(task.Files, func(change action.FileChange) FileDiff { return diffOf(change, masker) })
		shown.Tasks = append(shown.Tasks, planned)
		if task.Kind.Restarts() {
			shown.Restarts = append(shown.Restarts, Restart{task.Host, planned.Reasons})
		}
		for _, gate := range task.Gates {
			shown.Gates = pick.Add(shown.Gates, Gate{gate.Phrase, masker.Mask(gate.Loss)})
		}
	}
	return shown
}

func holdsOf(p *plan.Plan, masker *secret.Masker) []Hold {
	return pick.Map(p.Held, func(hold plan.Hold) Hold { return Hold{hold.Host, masker.Mask(hold.Reason)} })
}

// contentOf is nil only where there is no file.
func contentOf(file *observe.File) []byte {
	if file == nil {
		return nil
	} else if file.Content == nil {
		return []byte{}
	}
	return file.Content
}

func diffOf(change action.FileChange, masker *secret.Masker) FileDiff {
	diff := FileDiff{Path: masker.Mask(change.Path), Action: change.Verb()}
	if change.After != nil {
		diff.Mode = fmt.Sprintf("%04o", change.After.Mode)
	}
	switch before, after := contentOf(change.Before), contentOf(change.After); {
	case bytes.Equal(before, after):
	case change.Opaque:
		diff.Diff = "(the content is secret)\n"
	case !utf8.Valid(before) || !utf8.Valid(after):
		diff.Diff = "(the content is not text)\n"
	default:
		diff.Diff = masker.Diff(before, after, change.SecretLinesBefore)
	}
	return diff
}

func nameCluster(id, version string) string {
	name := "Cluster " + id
	if id == identity.Blank {
		name = "No cluster"
	}
	if version != "" {
		name += ", RKE2 " + version
	}
	return name
}

// headline says in one sentence how much there is to do.
func (p Plan) headline() string {
	cluster := nameCluster(p.ClusterID, p.Version)
	if len(p.Tasks) == 0 {
		return cluster + ": nothing to do."
	}
	hosts := len(pick.Where(p.byHost(), func(part hostTasks) bool { return part.host != "" }))
	work := fmt.Sprintf("%s on %s, %s", words.Count(len(p.Tasks), "task"), words.Count(hosts, "host"), words.Count(len(p.Restarts), "restart"))
	if tally := p.objectTally(); tally != "" && hosts == 0 {
		work = tally
	} else if tally != "" {
		work += "; " + tally
	}
	return cluster + ": " + work + "."
}

type hostTasks struct {
	host  string
	tasks []PlannedTask
}

func (h hostTasks) heading() string { return cmp.Or(h.host, "Cluster and this machine") }

// byHost keeps the hosts in the order of their first tasks, and puts the tasks without one last.
func (p Plan) byHost() []hostTasks {
	var parts []hostTasks
	var hostless []PlannedTask
	index := map[string]int{}
	for _, task := range p.Tasks {
		if task.Host == "" {
			hostless = append(hostless, task)
			continue
		}
		if _, seen := index[task.Host]; !seen {
			index[task.Host] = len(parts)
			parts = append(parts, hostTasks{host: task.Host})
		}
		part := &parts[index[task.Host]]
		part.tasks = append(part.tasks, task)
	}
	if hostless != nil {
		parts = append(parts, hostTasks{tasks: hostless})
	}
	return parts
}

// firstShown remembers which host a diff was shown for, so that a hundred equal ones are shown once.
type firstShown map[FileDiff]string

// elsewhere returns the host that had the same diff, if any did.
func (f firstShown) elsewhere(host string, diff FileDiff) (string, bool) {
	earlier, seen := f[diff]
	if !seen {
		f[diff] = host
	}
	return earlier, seen && strings.HasPrefix(diff.Diff, "@@") // content that is not shown may differ
}
