// Package provision holds the steps that operations share: what a node lacks of the inventory, and the tasks that bring it there.
package provision

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// Set is the nodes that one plan works on, with the work of each. Its methods are steps for an operation's list.
type Set struct {
	*cluster.View
	In   plan.Input
	Plan *plan.Plan
	Roll *roll.Roll
	Work map[*cluster.Node]*Work
	// bootstrap is nil when the cluster exists.
	bootstrap *cluster.Node
	Tokens    rke2.Tokens
	// beforeBootstrap holds the IDs of the tasks on the operator's machine that come before any host learns a token.
	beforeBootstrap []string
	firewalls       map[rke2.Role]firewall
	// leaving names the Nodes that the firewalls are to forget.
	leaving []string
}

// NewSet begins a plan.
func NewSet(in plan.Input) *Set {
	s := in.View()
	c := &Set{View: s, In: in, Plan: plan.New(s.ID(), in.Version), Work: map[*cluster.Node]*Work{}, firewalls: map[rke2.Role]firewall{}}
	c.Roll = roll.New(s, c.Plan, func(n *cluster.Node) *roll.Move {
		if w := c.Work[n]; w != nil {
			return &w.Move
		}
		return nil
	})
	return c
}

// Running is the step that refuses unless the hosts hold a cluster on which the operation may run.
func (c *Set) Running(op cluster.Operation) func() {
	return func() { c.Plan.Refuse(cmp.Or(c.Allow(c.In.Local, op), c.RequireCluster())) }
}

// Measure finds what each node within the limit lacks of the inventory.
func (c *Set) Measure() {
	c.Plan.Secrets = []string{c.Tokens.Server, c.Tokens.Agent}
	var masker secret.Masker
	masker.Add(slices.Concat(c.Spec.Secrets, c.Plan.Secrets)...)
	nodes := c.In.Covered(c.Nodes).Where(func(n *cluster.Node) bool { return n.IsMember() || n.Status == cluster.NotJoined })
	// Rendering each node's files is most of a large plan's cost, and no node's depends on another's.
	works, faults := make([]*Work, len(nodes)), make([][]error, len(nodes))
	iter.ForEachIdx(nodes, func(i int, n **cluster.Node) {
		works[i], faults[i] = newWork(c.In, *n, c.Tokens, c.JoinHost(*n), &masker)
	})
	for i, w := range works {
		if w.Together = w.Node == c.bootstrap; w.Together && w.Kind == plan.KindJoin {
			w.Kind, w.Why = plan.KindBootstrap, []string{"no host has been in a cluster"}
			if w.Bootstrapping() {
				w.Why = []string{"an interrupted run began to bootstrap it here"}
			}
		}
		c.renewPin(w)
		c.measureSafeguards(w)
		c.Plan.Refuse(append(faults[i], w.keepSelected(c.In))...)
		c.Work[w.Node] = w
	}
	if c.bootstrap != nil && !c.Moves(c.bootstrap) && c.Agents.Any(c.Moves) {
		c.Plan.Refusef("there is no cluster for the agents to join, and the tags leave out the servers")
	}
}

// SpareMaintenance is the step that leaves the nodes in maintenance alone.
func (c *Set) SpareMaintenance() {
	if away := c.In.Covered(c.Nodes).Where((*cluster.Node).InMaintenance); len(away) > 0 {
		c.Plan.Note("in maintenance, and so left as they are until 'drover node resume': %s", away.List())
		maps.DeleteFunc(c.Work, func(n *cluster.Node, _ *Work) bool { return n.InMaintenance() })
	}
}

// Include gives a node a place in the roll, and carries nothing of the inventory to it.
func (c *Set) Include(n *cluster.Node) *Work {
	c.Work[n] = &Work{Node: n, Next: n.Record(), masker: &secret.Masker{}, Joins: n.Status == cluster.NotJoined}
	return c.Work[n]
}

// Enrol is Include for a node that moves if it has changes or a reason, is down, or has a restart pending.
func (c *Set) Enrol(n *cluster.Node, reason string, changes ...action.FileChange) *Work {
	w := c.Include(n)
	if w.ConfigFiles.Changes = changes; n.Status != cluster.NotJoined {
		w.DropPin()
	}
	w.measureUnit(c.In)
	if reason != "" {
		if w.Kind == "" || w.Kind == plan.KindAwait {
			w.Kind, w.Why = plan.KindRestart, nil
		}
		w.Why = append([]string{reason}, w.Why...)
	}
	return w
}

// Working returns the nodes that have a place in the roll.
func (c *Set) Working() cluster.Nodes {
	return c.Nodes.Where(func(n *cluster.Node) bool { return c.Work[n] != nil })
}

func (c *Set) Moves(n *cluster.Node) bool { return c.Roll.Moves(n) }

// RollNodes is the step that takes the servers, and then the agents, through a list of steps.
func (c *Set) RollNodes(steps ...roll.Step) func() {
	return func() {
		c.Roll.RollServers(steps...)
		c.addPointers()
		_, apiUp := c.APIServer()
		c.Roll.RollAgents([]string{apiUp, c.Roll.Up[c.anchor(nil)]}, steps...)
	}
}

// APIServer returns a control plane node that serves the API, and the ID of the task after which it does, if any.
// The node is nil if the run will have no API.
func (c *Set) APIServer() (*cluster.Node, string) {
	if n := c.Servers.First(func(n *cluster.Node) bool { return n.IsMember() && n.Live.API.OK }); n != nil {
		return n, ""
	}
	n := c.Roll.ServerOrder().First(func(n *cluster.Node) bool { return n.Role.ControlPlane && c.Moves(n) })
	return n, c.Roll.Up[n]
}
