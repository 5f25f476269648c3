package host

import (
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/tasks/plan"
)

// WaitForCloudInit plans a wait on each host that was asked.
func WaitForCloudInit(s *cluster.View) *plan.Plan {
	p := plan.New(s.ID(), s.LiveVersion())
	p.HoldUnreachable(s.Nodes...)
	for _, n := range s.Nodes.Reached() {
		p.Add(plan.NewTask(plan.KindAwait, "wait for cloud-init", action.AwaitCloudInit(n.Host)).On(n.Host).
			Because("it may still be changing the host"))
	}
	return p
}
