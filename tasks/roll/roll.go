// Package roll takes nodes through a list of steps in a safe order. It knows no operation.
//
// Servers that serve nothing go first, together; then those whose unit is down while their pods run; then those that restart,
// and those that join, each one at a time. Agents follow.
package roll

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Move is what an operation wants of a node's unit.
type Move struct {
	// Kind is bootstrap, join, start, restart or await. It is empty for a node that only takes the steps.
	Kind plan.Kind
	// Urgent says that an earlier run stopped in the middle of this node, so it goes first.
	Urgent bool
	// Together says that a server cannot come up without others that restart too, so it waits for none.
	Together bool
	// Changed says that a server's start may replace the pods that still run.
	Changed bool
	// Gradual takes an agent through the window even if it is stopped.
	Gradual bool
}

// Step plans one thing for a node, or nothing.
type Step func(*Visit)

// Visit is one node's way through the steps.
type Visit struct {
	*plan.Chain
	Node *cluster.Node
	// InLine says that the node is in service, and the roll waits for it before it goes on to others.
	InLine bool
	// MayHandOver lets a joining server name, in HandOver, the task after which the next may begin. That counts only if no
	// step follows Started, the task after which it is up.
	MayHandOver       bool
	HandOver, Started string
	// others is nil for a node that needs no check of the other servers.
	others *action.CheckOthers
}

// Roll plans one roll.
type Roll struct {
	view *cluster.View
	plan *plan.Plan
	// moveOf returns nil for a node that takes no part.
	moveOf func(*cluster.Node) *Move
	// Up holds, for each node that moves, the ID of its last task.
	Up map[*cluster.Node]string
	// serversDone is what the agents wait for: they take part of their configuration from the servers.
	serversDone []string
}

func New(view *cluster.View, p *plan.Plan, moveOf func(*cluster.Node) *Move) *Roll {
	return &Roll{view: view, plan: p, moveOf: moveOf, Up: map[*cluster.Node]string{}}
}

func (r *Roll) Moves(n *cluster.Node) bool { return r.moveOf(n) != nil && r.moveOf(n).Kind != "" }

// take returns the ID of the node's last task, if it moves.
func (r *Roll) take(v *Visit, steps []Step) string {
	for _, step := range steps {
		step(v)
	}
	if r.Moves(v.Node) {
		r.Up[v.Node] = v.Last
	}
	return r.Up[v.Node]
}

// CheckOtherServers is the step that looks again at what the plan saw. It belongs right before a server's first change.
func CheckOtherServers(v *Visit) {
	if v.others == nil {
		return
	}
	var reasons []string
	if len(v.others.Etcd) > 0 {
		reasons = append(reasons, "etcd must be healthy on "+words.List(v.others.Etcd))
	}
	if len(v.others.API) > 0 {
		reasons = append(reasons, "the API must be ready on "+words.List(v.others.API))
	}
	if reasons != nil {
		v.Then(plan.NewTask(plan.KindCheck, "check the other servers", *v.others).Because(reasons...))
	}
}

// The groups that limit agents.
const (
	agentJoins    = "agent-joins"
	agentRestarts = "agent-restarts"
)

// RollAgents takes each agent through the steps, after the servers and after needs. Those that run go in the batches
// of serial, whose last size is a sliding window over all that remain.
func (r *Roll) RollAgents(needs []string, steps ...Step) {
	before := slices.Concat(needs, r.serversDone)
	r.plan.Groups[agentJoins] = engine.Group{Limit: rke2.MostAgentJoins}
	var waiting cluster.Nodes
	for _, n := range r.view.Agents {
		switch m := r.moveOf(n); {
		case m == nil:
		case m.Kind != "" && m.Urgent:
			waiting = slices.Insert(waiting, 0, n)
		case m.Kind != "" && (n.Unit().Active() || m.Gradual):
			waiting = append(waiting, n)
		default:
			r.take(&Visit{Node: n, Chain: r.plan.ChainOn(n.Host, agentJoins, before...)}, steps)
		}
	}
	serial := r.view.Spec.Operations.Upgrade.Serial
	if len(serial) == 0 {
		serial = []spec.Batch{{Size: 20, Percent: true}}
	}
	for i, size := range serial {
		group, places, batch := agentRestarts, size.Of(len(r.view.Agents)), waiting
		if i < len(serial)-1 {
			group, batch = fmt.Sprintf("%s-%d", agentRestarts, i+1), waiting[:min(places, len(waiting))]
		}
		r.plan.Groups[group] = engine.Group{Limit: places, StopOnFailure: true}
		var ends []string
		for _, n := range batch {
			ends = append(ends, r.take(&Visit{Node: n, Chain: r.plan.ChainOn(n.Host, group, before...), InLine: true}, steps))
		}
		waiting, before = waiting[len(batch):], ends
	}
}
