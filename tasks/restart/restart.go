// Package restart restarts RKE2, or reboots the hosts, one after another. It carries nothing of the inventory to them.
package restart

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

// roller notes its operation on every node before the first goes down, so that a rerun takes only those that are left.
type roller struct {
	*provision.Set
	op cluster.Operation
	// marks holds what each node that takes part is to note.
	marks map[*cluster.Node]record.Roll
}

func newRoller(in plan.Input, op cluster.Operation) roller {
	return roller{provision.NewSet(in), op, map[*cluster.Node]record.Roll{}}
}

// Plan plans a restart of RKE2 on the members within the limit.
func Plan(in plan.Input) (*plan.Plan, error) {
	r := newRoller(in, cluster.OpRestart)
	return r.Plan.Build(
		r.Running(r.op),
		r.CheckAgents,
		r.chooseUnits,
		r.checkServers,
		r.noteBegin,
		r.RollNodes(roll.CheckOtherServers, r.Hooks(spec.BeforeRestart, string(r.op)), r.Configure, r.Start, r.AfterReady, r.noteDone),
		r.AddHealthy,
	)
}

// left is empty unless this run finishes an interrupted one. Of one that has lapsed, only a cordon may remain.
func (r roller) left() cluster.Nodes {
	if nodes := r.Rolling(r.op); nodes.Any(func(n *cluster.Node) bool { return n.Roll() != nil || !n.Reached() }) {
		return nodes
	}
	return nil
}

// candidates are the members within the limit or, after an interruption, those of them that are left.
func (r roller) candidates() cluster.Nodes {
	nodes := r.left()
	if len(nodes) == 0 {
		nodes = r.Nodes
	} else if r.Plan.Note("this finishes the %s that was interrupted, on %s", r.op, nodes.List()); len(r.In.Covered(nodes)) == 0 {
		r.Plan.Refuse(r.Unfinished())
	}
	r.SpareMaintenance()
	return r.In.Covered(nodes).Members().Where(func(n *cluster.Node) bool { return !n.InMaintenance() })
}

func (r roller) mark(n *cluster.Node, before string) record.Roll {
	mark := record.Roll{Operation: string(r.op), Began: n.ObservedAt().Unix(), Before: before}
	if noted := n.Roll(); noted != nil {
		mark.Began = noted.Began
	}
	return mark
}

func (r roller) chooseUnits() {
	for _, n := range r.candidates() {
		r.marks[n] = r.mark(n, n.Unit().Invocation)
		if noted := n.Roll(); noted == nil || noted.Before == n.Unit().Invocation {
			r.Enrol(n, "a restart was asked for")
			continue
		}
		w := r.Enrol(n, "")
		if r.marks[n], w.Urgent = *n.Roll(), true; w.Kind == "" {
			w.Kind, w.Why = plan.KindAwait, []string{"an interrupted run has restarted it"}
		}
	}
}

// checkServers refuses to begin unless every server that must go down can. Only an agent may be left out.
func (r roller) checkServers() {
	r.HoldBack()
	r.Plan.Held = r.RefuseHolds(func(host string) bool { return r.Spec.Node(host).Role.Server() && r.In.Covers(host) })
}

func (r roller) noteBegin() {
	r.NoteOnAll(string(r.op), func(w *provision.Work) bool {
		noted, mark := w.Next.Roll, r.marks[w.Node]
		w.Next.Roll = &mark
		return noted == nil || *noted != mark
	})
}

func (r roller) noteDone(v *roll.Visit) {
	r.Work[v.Node].Next.Roll = nil
	v.Then(r.Work[v.Node].NoteTask(plan.KindFinish, "note that it is through", "a rerun need not repeat it"))
}
