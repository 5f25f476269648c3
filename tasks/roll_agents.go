package tasks

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// The groups that limit agents.
const (
	agentJoins    = "agent-joins"
	agentRestarts = "agent-restarts"
)

// addAgents restarts agents in the batches of serial. The last size is a sliding window over all that remain.
func (c *converger) addAgents() {
	_, apiUp := c.apiServer()
	// Agents take part of their configuration from the servers, so the servers change first.
	servers := slices.Concat([]string{apiUp, c.up[c.anchor(nil)]}, c.serversRestarted)
	c.plan.Groups[agentJoins] = engine.Group{Limit: rke2.MostAgentJoins}
	var waiting []*node
	for _, n := range c.agents {
		switch w := c.work[n]; {
		case w == nil:
		case w.move != "" && w.turn.begun:
			waiting = slices.Insert(waiting, 0, n)
		case w.move != "" && (n.unit().Active() || w.turn.installs):
			waiting = append(waiting, n)
		default:
			c.addNode(n, agentJoins, servers...)
		}
	}
	serial := c.cluster.Operations.Upgrade.Serial
	if len(serial) == 0 {
		serial = []spec.Batch{{Size: 20, Percent: true}}
	}
	before := servers
	for i, size := range serial {
		group, places, batch := agentRestarts, size.Of(len(c.agents)), waiting
		if i < len(serial)-1 {
			group, batch = fmt.Sprintf("%s-%d", agentRestarts, i+1), waiting[:min(places, len(waiting))]
		}
		c.plan.Groups[group] = engine.Group{Limit: places, StopOnFailure: true}
		var ends []string
		for _, n := range batch {
			ends = append(ends, c.addNode(n, group, c.work[n].turn.opening.after(group, before...)...))
		}
		waiting, before = waiting[len(batch):], ends
	}
}
