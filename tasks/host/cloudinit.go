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
		p.Add(plan.Task{Kind: plan.KindAwait, Host: n.Host, Title: "wait for cloud-init", Reasons: []string{"it may still be changing the host"},
			Action: action.AwaitCloudInit(n.Host)})
	}
	return p
}
