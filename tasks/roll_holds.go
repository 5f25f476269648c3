package tasks

import (
	"fmt"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

// holdBack takes out of the run the hosts that cannot or must not be worked on, so that the others can go on.
func (c *converger) holdBack() {
	for _, n := range c.nodes {
		switch {
		case n.standing == unreachable && (c.in.covers(n.Host) || n.Role.Server()):
			c.plan.Held = append(c.plan.Held, n.unreachableHold())
		case n.standing == outcast && c.in.covers(n.Host):
			c.hold(n, "%s.\nBring it back with 'drover node replace %s'.", n.outcastBecause, n.Host)
		}
	}
	c.holdUnknowns()
	if doubt := c.quorumDoubt(); doubt != "" {
		for _, n := range c.servers {
			if turn := c.turnOf(n); turn == turnRestart || turn == turnJoin {
				c.hold(n, "it needs to %s, which could cost quorum while %s", c.work[n].move, doubt)
			}
		}
	}
	c.holdManifests()
	if n, _ := c.apiServer(); n == nil {
		for _, n := range c.agents {
			if c.moves(n) {
				c.hold(n, "it needs an API server, and none is ready or about to start; 'drover health' says why")
			}
		}
	}
}

// holdUnknowns keeps a blank etcd host waiting while etcd cannot say whether it is a member that was wiped.
func (c *converger) holdUnknowns() {
	for _, n := range c.servers {
		if c.mayBeLost(n) && c.moves(n) {
			c.hold(n, "etcd is down, so it cannot say whether it knows an earlier %s; run again once it is up", n.Name)
		}
	}
}

// mayBeLost is false for a host that drover has configured: a wipe takes the record with it.
func (c *converger) mayBeLost(n *node) bool {
	return c.founder == nil && c.state.Members == nil && !slices.ContainsFunc(c.servers, (*node).founding) &&
		n.standing == newcomer && n.Role.Etcd && n.host.Record == nil
}

// holdManifests changes manifests on all control plane servers or on none: each applies its own copies,
// and differing copies overwrite each other for ever.
func (c *converger) holdManifests() {
	changing := pick.Where(c.servers, func(n *node) bool {
		return n.standing == member && c.work[n] != nil && len(c.work[n].manifests.changes) > 0
	})
	left := pick.First(c.servers, func(n *node) bool {
		if !n.Role.ControlPlane || c.work[n] != nil {
			return false
		}
		return (n.standing == unreachable && len(changing) > 0) || (n.standing == member && c.manifestsDiffer(n))
	})
	if left == nil || !c.in.selects(spec.StepManifests) {
		return
	}
	for _, n := range changing {
		c.work[n].manifests = fileSet{}
		c.plan.Held = append(c.plan.Held, Hold{Host: n.Host, Reason: fmt.Sprintf("its manifests are left as they are, since %s would keep the old ones", left.Host)})
	}
	for _, n := range c.servers {
		if n.standing == newcomer && n.Role.ControlPlane && c.work[n] != nil {
			c.hold(n, "it would bring manifests that differ from those on %s; converge that server too", left.Host)
		}
	}
}

func (c *converger) manifestsDiffer(n *node) bool {
	files, err := c.cluster.Files(n.Node, c.tokens)
	_, manifests := splitFiles(n, files)
	return err != nil || len(manifests.changes) > 0
}

func (c *converger) hold(n *node, format string, args ...any) {
	delete(c.work, n)
	c.plan.Held = append(c.plan.Held, Hold{Host: n.Host, Reason: fmt.Sprintf(format, args...)})
}

// holdUnreachable reports the hosts that were asked and did not answer.
func (c *converger) holdUnreachable() {
	for _, n := range c.nodes {
		if n.standing == unreachable {
			c.plan.Held = append(c.plan.Held, n.unreachableHold())
		}
	}
}

// refuseHolds makes a refusal of the holds on the nodes that matter, and notes of the others.
func (c *converger) refuseHolds(matters func(*node) bool) error {
	var errs *multierror.Error
	for _, hold := range c.plan.Held {
		if slices.ContainsFunc(c.nodes, func(n *node) bool { return n.Host == hold.Host && matters(n) }) {
			errs = multierror.Append(errs, fmt.Errorf("%s: %s", hold.Host, hold.Reason))
		} else {
			c.plan.note("%s: %s", hold.Host, hold.Reason)
		}
	}
	c.plan.Held = nil
	return errs.ErrorOrNil()
}
