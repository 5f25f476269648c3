package provision

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// HoldBack takes out of the run the hosts that cannot or must not be worked on, so that the others can go on.
func (c *Set) HoldBack() {
	for _, n := range c.Nodes {
		switch {
		case n.InMaintenance():
		case n.Status == cluster.Unreachable && (c.In.Covers(n.Host) || n.Role.Server()):
			c.Plan.HoldUnreachable(n)
		case n.Status == cluster.NeedsReplace && c.In.Covers(n.Host):
			c.Hold(n, "%s.\nBring it back with 'drover node replace %s'.", n.ReplaceReason, n.Host)
		case c.MayBeLost(n) && c.Moves(n):
			c.Hold(n, "etcd is down, so it cannot say whether it knows an earlier %s; run again once it is up", n.Name)
		}
	}
	if doubt := c.QuorumDoubt(c.Moves); doubt != "" {
		for _, n := range c.Servers.Where(c.Roll.NeedsQuorum) {
			c.Hold(n, "it needs to %s, which could cost quorum while %s", c.Work[n].Kind, doubt)
		}
	}
	c.holdManifests()
	if server, _ := c.APIServer(); server == nil {
		for _, n := range c.Agents.Where(c.Moves) {
			c.Hold(n, "it needs an API server, and none is ready or about to start; 'drover health' says why")
		}
	}
}

// holdManifests changes manifests on all control plane servers or on none: each applies its own copies,
// and differing copies overwrite each other for ever.
func (c *Set) holdManifests() {
	changing := c.Servers.Members().Where(func(n *cluster.Node) bool { return c.Work[n] != nil && len(c.Work[n].Manifests.Changes) > 0 })
	left := c.ControlPlane().First(func(n *cluster.Node) bool {
		return c.Work[n] == nil && (n.Status == cluster.Unreachable && len(changing) > 0 || n.IsMember() && c.manifestsDiffer(n))
	})
	if left == nil || !c.In.Selects(spec.StepManifests) {
		return
	}
	for _, n := range changing {
		c.Work[n].Manifests = FileSet{}
		c.Plan.Held = append(c.Plan.Held, plan.Hold{
			Host: n.Host, Reason: "its manifests are left as they are, since " + left.Host + " would keep the old ones", OnlyManifests: true,
		})
	}
	for _, n := range c.ControlPlane().Where(func(n *cluster.Node) bool { return n.Status == cluster.NotJoined && c.Work[n] != nil }) {
		c.Hold(n, "it would bring manifests that differ from those on %s; converge that server too", left.Host)
	}
}

func (c *Set) manifestsDiffer(n *cluster.Node) bool {
	files, err := c.Spec.Files(n.Node, c.Tokens)
	_, manifests := splitFiles(n, files)
	return err != nil || len(manifests.Changes) > 0
}

func (c *Set) Hold(n *cluster.Node, format string, args ...any) {
	delete(c.Work, n)
	c.Plan.Held = append(c.Plan.Held, plan.Hold{Host: n.Host, Reason: fmt.Sprintf(format, args...)})
}

// RefuseHolds makes a refusal of each hold on a node that matters, and returns the others.
func (c *Set) RefuseHolds(matters func(host string) bool) (others []plan.Hold) {
	for _, hold := range c.Plan.Held {
		if matters(hold.Host) {
			c.Plan.Refusef("%s: %s", hold.Host, hold.Reason)
		} else {
			others = append(others, hold)
		}
	}
	return others
}
