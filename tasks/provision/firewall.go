package provision

import (
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// firewall is one role's rules, and their text.
type firewall struct {
	rules rke2.Firewall
	text  string
}

// firewallTask shuts no host out while the API cannot say which Nodes there are.
func (c *Set) firewallTask(n *cluster.Node) (task plan.Task, needed bool) {
	if !n.Site.Firewall || !n.Reached() {
		return task, false
	}
	if _, known := c.firewalls[n.Role]; !known {
		rules := c.Firewall(n.Role, c.leaving...)
		c.firewalls[n.Role] = firewall{rules, rules.String()}
	}
	wanted, have := c.firewalls[n.Role], string(n.Live.Files[record.FirewallPath].Content)
	if c.State.Nodes == nil {
		wanted.rules = wanted.rules.KeepingHosts(have)
		wanted.text = wanted.rules.String()
	}
	closes := slices.ContainsFunc(slices.Collect(strings.Lines(have)), func(line string) bool { return !strings.Contains(wanted.text, line) })
	if n.HasFirewall(wanted.text) ||
		c.State.Nodes == nil && closes && c.Nodes.Any(func(other *cluster.Node) bool { return !other.Reached() }) {
		return task, false
	}
	task = plan.NewTask(plan.KindFirewall, "open the cluster's ports in its firewall", action.OpenFirewall{Host: n.Host, Rules: wanted.rules}).
		Because("its rules are not those that the cluster's nodes need")
	task.Files = ChangesTo(n.Live, rke2.File{Path: record.FirewallPath, Content: []byte(wanted.text), Mode: 0o600})
	return task.On(n.Host), true
}

// AdmitJoiners is the step that opens every member's firewall before a node joins, whatever the limit.
func (c *Set) AdmitJoiners() {
	if c.Working().Any(func(n *cluster.Node) bool { return c.Work[n].Joins && c.Moves(n) }) {
		c.OpenFirewalls()
	}
}

// OpenFirewalls is that step for a node that comes from a new address.
func (c *Set) OpenFirewalls() {
	if !c.Spec.ManagesFirewalls() {
		return
	}
	for _, n := range c.Nodes.Members() {
		if task, needed := c.firewallTask(n); needed && c.Work[n] != nil && c.In.Selects(spec.StepPrepare) {
			c.prepare(&roll.Visit{Node: n, Chain: c.Plan.ChainOn(n.Host, "")})
		} else if needed {
			c.Plan.Add(task)
		}
	}
	c.Plan.Barrier()
}

// CloseFirewalls has the members that stay let those Nodes in no more.
func (c *Set) CloseFirewalls(leaving []string) {
	c.leaving = leaving
	for _, n := range c.Nodes.Members() {
		if task, needed := c.firewallTask(n); needed && !slices.Contains(leaving, n.Name) {
			c.Plan.Add(task)
		}
	}
}
