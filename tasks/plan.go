// Package tasks holds one planner per operation, and the actions that their tasks run.
//
// A planner is a pure function of the cluster that is wanted and the state that was observed.
// It holds every safety rule, so each can be tested without a host.
package tasks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/addons"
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
	Local      Local
	// Origin says where the inventory sets a variable for a host, and is empty where it does not.
	Origin func(host, variable string) string
	// Limit holds the hosts that may be changed; nil is all of them.
	Limit map[string]bool
	// Steps selects the kinds of task to run; nil is all of them.
	Steps func(spec.Step) bool
}

// Local is what was found on the operator's machine.
type Local struct {
	// Token is the one to found a cluster with. TokenStored says that it is already in the credentials folder.
	Token       string
	TokenStored bool
	// FreshToken has never been used. OldTokens are those that rotations have replaced.
	FreshToken string
	OldTokens  []string
	// Kubeconfig is the earlier export, if any.
	Kubeconfig []byte
	HasKubectl bool
}

// Plan is a graph of tasks, with what an operator should know before it runs.
type Plan struct {
	// ClusterID is "blank" before a cluster is founded.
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
}

// Hold says why a host is left as it is, and what to do about it.
type Hold struct {
	Host, Reason string
	Unreachable  bool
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
	Files []FileChange
	// Objects are the changes that it makes in the cluster.
	Objects []addons.Change

	action action
}

// ID is unique in a plan.
func (t Task) ID() string {
	if subject := cmp.Or(t.Host, t.Addon); subject != "" {
		return string(t.Kind) + ":" + subject
	}
	return string(t.Kind)
}

// Changes reports whether running the plan would change anything.
func (p *Plan) Changes() bool {
	return slices.ContainsFunc(p.Tasks, func(t Task) bool { return !t.Kind.OnlyWaits() })
}

// Graph binds the plan to the hosts that it will run on.
func (p *Plan) Graph(env *Env) (*engine.Graph, error) {
	tasks := make([]engine.Task, len(p.Tasks))
	for i, task := range p.Tasks {
		tasks[i] = engine.Task{
			ID: task.ID(), Host: task.Host, Title: task.Title, Needs: task.Needs, Group: task.Group, Gates: task.Gates,
			Interruptible: task.Kind.OnlyWaits() || task.Kind.stages() || task.Kind == KindLabel || task.Kind == KindDatastore || task.Addon != "" || task.Kind == KindDrain,
			Run: func(ctx context.Context, report func(engine.Progress)) error {
				return task.action.run(ctx, env, report)
			},
		}
	}
	return engine.NewGraph(tasks)
}

// add appends a task and returns its ID. An empty need stands for a task that was not planned.
func (p *Plan) add(task Task, needs ...string) string {
	for _, need := range needs {
		if need != "" {
			task.Needs = append(task.Needs, need)
		}
	}
	slices.Sort(task.Needs)
	task.Needs = slices.Compact(task.Needs)
	p.Tasks = append(p.Tasks, task)
	return task.ID()
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (in Input) selects(step spec.Step) bool { return in.Steps == nil || in.Steps(step) }

func (in Input) covers(host string) bool { return in.Limit == nil || in.Limit[host] }
