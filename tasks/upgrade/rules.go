package upgrade

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// behind reports whether a node has yet to install the release, or to start it.
func (u upgrader) behind(n *cluster.Node) bool {
	installed, running := n.Versions()
	return (n.Status == cluster.Member && installed != u.In.Version) ||
		(!running.IsZero() && running.Kubernetes() != u.In.Version.Kubernetes())
}

// checkCanRoll refuses to begin what cannot be finished safely. Only an agent may be left out, with the rest going on.
func (u upgrader) checkCanRoll() {
	held := len(u.Plan.Held)
	if u.Plan.Held = u.RefuseHolds(func(host string) bool { return u.Spec.Node(host).Role.Server() }); len(u.Plan.Held) < held {
		u.Plan.Refusef("an upgrade needs every server; bring it back, or take it out with 'drover node remove --dead'")
		return
	}
	rolling := pick.Where(u.Nodes, func(n *cluster.Node) bool { return u.Moves(n) && (u.behind(n) || n.Status == cluster.NotJoined) })
	if len(rolling) == 0 {
		return
	}
	for _, n := range u.Servers {
		if n.Status == cluster.Member && !n.Healthy() && (u.Work[n] == nil || !u.Work[n].Urgent) {
			u.Plan.Refusef("%s is not healthy, and an upgrade begins only on healthy servers; see 'drover health', and fix it first", n.Host)
		}
	}
	late := pick.Where(u.Servers, func(n *cluster.Node) bool { return u.behind(n) && !u.Moves(n) })
	if ahead := pick.Where(rolling, func(n *cluster.Node) bool { return !n.Role.Server() }); len(late) > 0 && len(ahead) > 0 {
		u.Plan.Refusef("%s would go ahead of %s, and no agent may be newer than a server.\nInclude the servers, or upgrade them first.",
			words.List(cluster.HostsOf(ahead)), words.List(cluster.HostsOf(late)))
	}
	// A rerun that must first bring the API back keeps back the nodes that cannot be drained.
	for _, n := range rolling {
		if u.State.Nodes == nil && !u.Work[n].Urgent {
			u.Hold(n, "no API server is ready to drain it; run again once one is")
		}
	}
}
