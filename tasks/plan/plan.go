// Package plan is a plan as a value: its tasks, gates and notes. It knows no operation.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Input is all that a planner may know.
type Input struct {
	Cluster *spec.Cluster
	State   *observe.State
	// Version is the release to install: the live cluster's, if there is one.
	Version rke2.Version
	// Checksums holds the sums of that release's files, by name, where a host needs them.
	Checksums map[string]string
	// LocalFiles holds the paths, by name, of the verified files in rke2_artifact_dir that a host needs.
	LocalFiles map[string]string
	Local      observe.Local
	// Origin says where the inventory sets a variable for a host, and is empty where it does not.
	Origin func(host, variable string) string
	// Limit holds the hosts that may be changed; nil is all of them.
	Limit map[string]bool
	// Steps selects the kinds of task to run; nil is all of them.
	Steps func(spec.Step) bool
}

// Plan is a graph of tasks, with what an operator should know before it runs.
type Plan struct {
	// ClusterID is "blank" before a cluster is bootstrapped.
	ClusterID string
	Version   rke2.Version
	// Tasks come after the tasks that they need.
	Tasks  []Task
	Groups map[string]engine.Group
	// Together counts the tasks that cannot end unless all of them run, whatever limit the operator sets.
	Together int
	// Prompts says that tasks ask the operator, so the run needs a terminal.
	Prompts bool
	// Held lists the hosts whose work is left undone, though the rest can go on.
	Held  []Hold
	Notes []string
	// Secrets are the tokens in use, which the inventory may not know.
	Secrets []string

	// places has the index of each task, by its ID.
	places map[string]int
	// floor holds the IDs of the tasks in which all before the last barrier end. fenced counts those tasks.
	floor    []string
	fenced   int
	refusals []error
}

// Hold says why a host is left as it is, and what to do about it.
type Hold struct {
	Host, Reason string
	Unreachable  bool
	// OnlyManifests says that all else is done on the host.
	OnlyManifests bool
}

// Task is one step of a plan.
type Task struct {
	Kind Kind
	// Host is empty for a task on the operator's machine or on the cluster as a whole.
	Host string
	// Addon is set, instead of Host, on the task of an add-on.
	Addon string
	Title string
	// Reasons say why the task is needed.
	Reasons []string
	Needs   []string
	Group   string
	Gates   []engine.Gate
	// Files are the changes that the task writes. Their content is not masked.
	Files []action.FileChange
	// Objects are the changes that it makes in the cluster.
	Objects []addon.Change

	Action action.Action `json:"-"`
	// repeat counts the earlier tasks of the same kind and subject.
	repeat int
}

// NewTask is a task on the operator's machine or on the cluster, until On or a Chain gives it a host.
func NewTask(kind Kind, title string, do action.Action) Task {
	return Task{Kind: kind, Title: title, Action: do}
}

func (t Task) On(host string) Task {
	t.Host = host
	return t
}

func (t Task) Because(reasons ...string) Task {
	t.Reasons = reasons
	return t
}

func (t Task) Behind(gates ...engine.Gate) Task {
	t.Gates = gates
	return t
}

// ID is unique in a plan.
func (t Task) ID() string {
	id := strings.TrimSuffix(string(t.Kind)+":"+cmp.Or(t.Host, t.Addon), ":")
	if t.repeat > 0 {
		id += "#" + strconv.Itoa(t.repeat+1)
	}
	return id
}

// Changes reports whether running the plan would change anything.
func (p *Plan) Changes() bool {
	return slices.ContainsFunc(p.Tasks, func(t Task) bool { return !t.Kind.OnlyWaits() })
}

// HoldsUnreachable reports whether a host is left out because it did not answer.
func (p *Plan) HoldsUnreachable() bool {
	return slices.ContainsFunc(p.Held, func(hold Hold) bool { return hold.Unreachable })
}

// Graph binds the plan to the hosts that it will run on.
func (p *Plan) Graph(env *action.Env) (*engine.Graph, error) {
	tasks := make([]engine.Task, len(p.Tasks))
	for i, task := range p.Tasks {
		tasks[i] = engine.Task{
			ID: task.ID(), Host: task.Host, Title: task.Title, Needs: task.Needs, Group: task.Group, Gates: task.Gates,
			Interruptible: task.Kind.OnlyWaits() || task.Kind.stages() || task.Kind == KindLabel || task.Kind == KindDatastore ||
				task.Addon != "" || task.Kind == KindDrain,
			Run: func(ctx context.Context, report func(engine.Progress)) error {
				return task.Action.Run(ctx, env, report)
			},
		}
	}
	return engine.NewGraph(tasks)
}

func (p *Plan) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// View is what the inventory and the state mean together.
func (in Input) View() *cluster.View { return cluster.NewView(in.Cluster, in.State) }

func (in Input) Selects(step spec.Step) bool { return in.Steps == nil || in.Steps(step) }

func (in Input) Covers(host string) bool { return in.Limit == nil || in.Limit[host] }

// Covered returns those of the nodes that are within the limit.
func (in Input) Covered(nodes cluster.Nodes) cluster.Nodes {
	return nodes.Where(func(n *cluster.Node) bool { return in.Covers(n.Host) })
}

// HoldUnreachable reports those of the nodes that were asked and did not answer.
func (p *Plan) HoldUnreachable(nodes ...*cluster.Node) {
	for _, n := range cluster.Nodes(nodes).With(cluster.Unreachable) {
		p.Held = append(p.Held, Hold{Host: n.Host, Reason: strings.TrimPrefix(n.Live.Err.Error(), n.Host+": "), Unreachable: true})
	}
}
