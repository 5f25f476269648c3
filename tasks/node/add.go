// Package node adds, removes and replaces nodes. Each has a file that lists its steps.
package node

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type addition struct{ *provision.Set }

// Add joins the hosts within the limit at the running cluster's version, and restarts nothing that is in it.
// It refuses unless it can join them all.
func Add(in plan.Input) (*plan.Plan, error) {
	a := addition{provision.NewSet(in)}
	return a.Plan.Build(
		a.Running(cluster.OpOther),
		a.Identify(cluster.OpOther),
		a.Measure,
		a.spareMembers,
		a.refuseHeld,
		a.AdmitJoiners,
		a.RollNodes(a.Stage, roll.CheckOtherServers, a.Configure, a.Start),
		a.PointOutsiders,
		a.Finish,
		a.noteVersion,
	)
}

// Scale is Add for whichever agents within the limit are not in the cluster. It says which servers it leaves out.
func Scale(in plan.Input) (*plan.Plan, error) {
	s := in.View()
	limit := map[string]bool{}
	for _, n := range s.Agents {
		// An agent that is down is no concern of this run if the cluster has it.
		limit[n.Host] = in.Covers(n.Host) && (n.Status != cluster.Unreachable || n.Object == nil)
	}
	in.Limit = limit
	p, err := Add(in)
	if fresh := s.Servers.With(cluster.NotJoined); err == nil && len(fresh) > 0 {
		p.Note("scale.yml adds only agents; use cluster.yml or 'drover node add' for %s", fresh.List())
	}
	return p, err
}

// spareMembers leaves a member only what an interrupted run can have left pending: the wait, and its labels.
func (a addition) spareMembers() {
	members := a.Working().Members().Where(func(n *cluster.Node) bool { return n.Object != nil && !needsNewPassword(a.View, n) })
	for _, n := range members.Where(func(n *cluster.Node) bool { return !n.Unit().Starting() }) {
		a.Include(n).DropPin()
	}
	if len(members) > 0 {
		a.Plan.Note("already in the cluster: %s", members.List())
	}
}

func (a addition) refuseHeld() {
	a.HoldBack()
	for _, hold := range a.RefuseHolds(a.In.Covers) {
		a.Plan.Note("%s: %s", hold.Host, hold.Reason)
	}
	a.Plan.Held = nil
}

func (a addition) noteVersion() {
	if len(a.Roll.Up) > 0 && a.Spec.Release.Differs(a.In.Version) {
		a.Plan.Note("the inventory asks for another version than the cluster runs; new nodes get %s, and 'drover upgrade' changes them all",
			a.In.Version)
	}
}
