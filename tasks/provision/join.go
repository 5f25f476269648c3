package provision

import (
	"cmp"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// JoinHost returns the host name or address for a node's key server, or nothing for a node that must have none.
// The first server has none, or it would not bootstrap. Every other etcd member has one as soon as there is another:
// without it, a member that loses its data bootstraps a second cluster.
func (c *Set) JoinHost(n *cluster.Node) string {
	anchor := c.anchor(n)
	switch {
	case n == c.bootstrap || anchor == nil || n.Role.ExternalDatastore:
		return ""
	case c.Spec.Endpoint.Registration != "":
		return c.Spec.Endpoint.Registration
	}
	// A node that runs does not use the key, so it stays while its target is a member. One that starts needs it up.
	current := n.Live.Config.JoinHost()
	target := c.Servers.First(func(other *cluster.Node) bool { return other != n && other.HasAddress(current) })
	if target != nil && (target == anchor || (target.IsMember() && target.Unit().Active()) ||
		(n.Unit().Active() && (target.IsMember() || (target.Status == cluster.Unreachable && (n.Role.Etcd || !n.Role.Server()))))) {
		return current
	}
	return anchor.JoinAddress()
}

// anchor is the server, other than except, that nodes join through: one that is up if there is any.
func (c *Set) anchor(except *cluster.Node) *cluster.Node {
	holds := func(n *cluster.Node) bool { return n != except && n.IsMember() && n.HoldsCluster() }
	return c.Servers.First(
		func(n *cluster.Node) bool { return n != except && n == c.bootstrap },
		func(n *cluster.Node) bool { return holds(n) && n.Unit().Active() && (n.Live.Etcd.OK || !n.Role.Etcd) },
		holds,
		func(n *cluster.Node) bool {
			return n != except && n.Status == cluster.Unreachable && n.Role.Etcd && n.AccessAddress.IsValid()
		})
}

// PointTask sets a node's key server, or takes it away if target is empty.
func PointTask(n *cluster.Node, target, reason string) plan.Task {
	file, title := rke2.File{Path: rke2.JoinDropInPath}, "point it at no other server"
	if target != "" {
		file, title = rke2.JoinDropIn(target), "point it at "+target
	}
	changes := ChangesTo(n.Live, file)
	return plan.Task{Kind: plan.KindPoint, Host: n.Host, Title: title, Files: changes, Reasons: []string{reason},
		Action: action.WriteFiles{Host: n.Host, Changes: changes}}
}

const pointReason = "so that it joins, and does not bootstrap a second cluster, should it lose its etcd data"

// addPointers gives the only etcd member a server to join, once a second one is in.
func (c *Set) addPointers() { c.pointAtSecond(c.Working().Etcd()) }

// PointOutsiders does so for a member that the run otherwise leaves alone.
func (c *Set) PointOutsiders() {
	outsiders := c.Servers.Members().Etcd().Where(func(n *cluster.Node) bool { return c.Work[n] == nil && n.Live.Config.JoinHost() == "" })
	c.pointAtSecond(outsiders)
	for _, n := range outsiders {
		if target := c.JoinHost(n); target != "" {
			c.Plan.Add(PointTask(n, target, pointReason))
		}
	}
}

func (c *Set) pointAtSecond(members cluster.Nodes) {
	second := c.Roll.ServerOrder().First(func(n *cluster.Node) bool { return n.Role.Etcd && c.Roll.PhaseOf(n) == roll.PhaseJoin })
	for _, n := range members.Where(func(n *cluster.Node) bool { return second != nil && c.JoinHost(n) == "" }) {
		// Its own steps take away the drop-in that it has now, even if that names the same server.
		bare, host := *n, *n.Live
		bare.Live, host.Files = &host, nil
		task := PointTask(&bare, cmp.Or(c.Spec.Endpoint.Registration, second.JoinAddress()), pointReason)
		task.Title = "point it at " + second.Host
		c.Plan.Add(task, c.Roll.Up[second], c.Plan.LastOn(n.Host))
	}
}

// pin returns what must run before the start of a node that moves, or nil if it joins no one.
func (c *Set) pin(w *Work) *action.PinCA {
	n := w.Node
	if !w.Joins || c.JoinHost(n) == "" {
		return nil
	}
	// The start follows the anchor's, so by then the anchor has the CA, even if this run bootstraps or restores the cluster.
	source := c.anchor(n)
	if !source.Reached() {
		source = c.Witness()
	}
	if source == nil {
		return nil // no server that answered has a CA, so no API is up and the node is held
	}
	return &action.PinCA{Host: n.Host, Role: n.Role, Tokens: c.Tokens, Source: source.Node}
}

// rejoin returns nil unless a node is to join etcd.
func (c *Set) rejoin(w *Work) *action.Rejoin {
	peer := c.anchor(w.Node)
	if w.Status != cluster.NotJoined || !w.Role.Etcd || w.Node == c.bootstrap || peer == nil || !peer.Reached() || len(w.IPs) == 0 {
		return nil
	}
	m := w.Live.Membership
	rejoin := &action.Rejoin{Peer: peer.Host, Prefix: w.Live.Install.Prefix, Address: w.IPs[0], Begun: m.EtcdData || m.EtcdName != ""}
	if w.Supply != nil && w.Supply.RPMs != nil {
		rejoin.Prefix = rke2.RPMPrefix
	}
	return rejoin
}

// DropPin takes away the pin that an interrupted run has left on a node that needs it no more.
func (w *Work) DropPin() {
	w.ConfigFiles.Changes = append(w.ConfigFiles.Changes, ChangesTo(w.Live, rke2.File{Path: rke2.PinDropInPath, Live: true, Opaque: true})...)
}

// AddUnpinning is DropPin for a plan that has no other work.
func (c *Set) AddUnpinning() {
	for _, n := range c.In.Covered(c.Nodes).Members() {
		w := c.Include(n)
		w.DropPin()
		c.AddConfig(w)
	}
}

// renewPin starts a join again that is under way without a pin, or with one that no longer fits.
func (c *Set) renewPin(w *Work) {
	if w.Status != cluster.NotJoined || w.Kind != plan.KindAwait || c.pin(w) == nil {
		return
	}
	config, _ := rke2.ParseConfig(w.Live.Files[rke2.PinDropInPath].Content) // one that cannot be read has no token
	if hash, password := rke2.SplitToken(config.Text("token")); hash != rke2.CAHash(c.Witness().CA()) || password != c.Tokens.For(w.Role) {
		w.Kind, w.Why = plan.KindJoin, []string{"the start that is under way is not pinned to the cluster's CA"}
	}
}
