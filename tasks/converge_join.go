package tasks

import (
	"net/netip"
	"slices"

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
	target := first(c.servers, func(other *node) bool { return other != n && other.hasAddress(current) })
	if target != nil && (target == anchor || (target.standing == member && target.unit().Active()) ||
		(n.unit().Active() && (target.standing == member || (target.standing == unreachable && (n.Role.Etcd || !n.Role.Server()))))) {
		return current
	}
	return anchor.joinAddress()
}

// anchor is the server, other than except, that nodes join through: one that is up if there is any.
func (c *converger) anchor(except *node) *node {
	holds := func(n *node) bool { return n != except && n.standing == member && n.holdsCluster() }
	return first(c.servers,
		func(n *node) bool { return n != except && n == c.founder },
		func(n *node) bool { return holds(n) && n.unit().Active() && (n.host.Etcd.OK || !n.Role.Etcd) },
		holds,
		func(n *node) bool {
			return n != except && n.standing == unreachable && n.Role.Etcd && n.AccessAddress.IsValid()
		})
}

func (n *node) joinAddress() string { return n.AccessAddress.String() }

func (n *node) hasAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && (address == n.AccessAddress || slices.Contains(n.IPs, address))
}

// addPointers gives the only etcd member a server to join, once a second one is in.
func (c *converger) addPointers() {
	second := first(c.serverOrder(), func(n *node) bool { return n.Role.Etcd && c.turnOf(n) == turnJoin })
	only := first(c.servers, func(n *node) bool { return n.Role.Etcd && c.work[n] != nil && c.joinHost(n) == "" })
	if second == nil || only == nil {
		return
	}
	target := second.joinAddress()
	if c.cluster.Endpoint.Registration != "" {
		target = c.cluster.Endpoint.Registration
	}
	file := rke2.JoinDropIn(target)
	changes := []FileChange{{Path: file.Path, After: fileOf(file)}}
	c.plan.add(Task{
		Kind: KindPoint, Host: only.Host, Title: "point it at " + second.Host, Files: changes,
		Reasons: []string{"so that it joins, and does not found a second cluster, should it lose its etcd data"},
		action:  script{only.Host, scriptTimeout, writeScript(changes)},
	}, c.up[second], c.lastTaskOn(only))
}

func (c *converger) lastTaskOn(n *node) string {
	for _, task := range slices.Backward(c.plan.Tasks) {
		if task.Host == n.Host {
			return task.ID()
		}
	}
	return ""
}
