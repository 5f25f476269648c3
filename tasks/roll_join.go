package tasks

import (
	"cmp"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// joinHost returns the host name or address for a node's key server, or nothing for a node that must have none.
// The founder has none, or it would not found. Every other etcd member has one as soon as there is another:
// without it, a member that loses its data founds a second cluster.
func (c *converger) joinHost(n *node) string {
	anchor := c.anchor(n)
	switch {
	case n == c.founder || anchor == nil || n.Role.ExternalDatastore:
		return ""
	case c.cluster.Endpoint.Registration != "":
		return c.cluster.Endpoint.Registration
	}
	// A node that runs does not use the key, so it stays while its target is a member. One that starts needs it up.
	current := n.host.Config.JoinHost()
	target := pick.First(c.servers, func(other *node) bool { return other != n && other.hasAddress(current) })
	if target != nil && (target == anchor || (target.standing == member && target.unit().Active()) ||
		(n.unit().Active() && (target.standing == member || (target.standing == unreachable && (n.Role.Etcd || !n.Role.Server()))))) {
		return current
	}
	return anchor.joinAddress()
}

// anchor is the server, other than except, that nodes join through: one that is up if there is any.
func (c *converger) anchor(except *node) *node {
	holds := func(n *node) bool { return n != except && n.standing == member && n.holdsCluster() }
	return pick.First(c.servers,
		func(n *node) bool { return n != except && n == c.founder },
		func(n *node) bool { return holds(n) && n.unit().Active() && (n.host.Etcd.OK || !n.Role.Etcd) },
		holds,
		func(n *node) bool {
			return n != except && n.standing == unreachable && n.Role.Etcd && n.AccessAddress.IsValid()
		})
}

func (n *node) joinAddress() string { return n.AccessAddress.String() }

// addPointers gives the only etcd member a server to join, once a second one is in.
func (c *converger) addPointers() {
	const reason = "so that it joins, and does not found a second cluster, should it lose its etcd data"
	second := pick.First(c.serverOrder(), func(n *node) bool { return n.Role.Etcd && c.turnOf(n) == turnJoin })
	for _, n := range pick.Where(c.servers, func(n *node) bool { return n.Role.Etcd }) {
		beyondLimit := c.pointsAll && c.work[n] == nil && n.standing == member && n.host.Config.JoinHost() == ""
		if c.work[n] == nil && !beyondLimit {
			continue
		}
		switch target := c.joinHost(n); {
		case target == "" && second != nil:
			// Its own turn takes away the drop-in that it has now, even if that names the same server.
			bare, host := *n, *n.host
			bare.host, host.Files = &host, nil
			task := pointTask(&bare, cmp.Or(c.cluster.Endpoint.Registration, second.joinAddress()), reason)
			task.Title = "point it at " + second.Host
			c.plan.add(task, c.up[second], c.plan.lastOn(n.Host))
		case target != "" && beyondLimit:
			c.plan.add(pointTask(n, target, reason))
		}
	}
}

// pointTask sets a node's key server, or takes it away if target is empty.
func pointTask(n *node, target, reason string) Task {
	file, title := rke2.File{Path: rke2.JoinDropInPath}, "point it at no other server"
	if target != "" {
		file, title = rke2.JoinDropIn(target), "point it at "+target
	}
	changes := changesTo(n.host, file)
	return Task{Kind: KindPoint, Host: n.Host, Title: title, Files: changes, Reasons: []string{reason}, action: script{n.Host, scriptTimeout, writeScript(changes)}}
}
