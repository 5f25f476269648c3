package roll

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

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
	var waiting []*cluster.Node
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
