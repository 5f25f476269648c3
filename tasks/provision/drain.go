package provision

import (
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// Drain runs the before_drain hooks, and empties a node that is to come back.
func (c *Set) Drain(v *roll.Visit, drain workload.DrainNode, reason string) {
	n := v.Node
	c.TakeOut(v, spec.BeforeDrain, drain.Operation)
	drain.NodeName, drain.NoKubelet = n.Name, !n.Object.Ready || !n.Reached() || !n.Unit().Active()
	v.Then(DrainTask(c.View, c.Plan, n.Host, drain, reason))
	if drain.Settings.Enabled {
		c.Plan.Notes = append(c.Plan.Notes, c.Stakes(n.Name, "so their pods wait for it")...)
	}
}

// DrainWhole is Drain for a host that is about to go down.
func (c *Set) DrainWhole(v *roll.Visit, operation, reason string) {
	c.Drain(v, workload.DrainNode{Operation: operation, Settings: c.Spec.Operations.Drain.Whole()}, reason)
}

func UncordonTask(n *cluster.Node, operation string) plan.Task {
	return plan.NewTask(plan.KindUncordon, "uncordon the Node", workload.UncordonNode{NodeName: n.Name, Operation: operation}).
		Because("drover cordons it for the " + operation)
}

// SettleTask waits for a node whose host may just have booted.
func SettleTask(s *cluster.View, n *cluster.Node, version rke2.Version) plan.Task {
	return plan.NewTask(plan.KindSettle, "wait until it has settled", action.Sequence{
		action.BringUp{Host: n.Host, NodeName: n.Name, Role: n.Role, Data: n.DataDirInUse(), AwaitPods: true, AwaitKubelet: true},
		action.AwaitUpgraded{NodeName: n.Name, Version: version, NoCNI: s.Spec.Network.LacksCNI()},
	}).Because("a Node's Ready outlives the kubelet that reported it")
}
