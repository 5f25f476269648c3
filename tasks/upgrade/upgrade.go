// Package upgrade rolls a cluster to another release.
package upgrade

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

// Request brings the members within the limit to Input.Version.
type Request struct {
	// InPlace neither cordons nor drains, and joins the hosts that are new, as cluster.yml does.
	InPlace bool
	// Images lists the release's images, for the nodes that pull them. Without it they do so at their restart.
	Images map[rke2.Arch][]string
}

type upgrader struct {
	*provision.Set
	request Request
	// rolling holds the members that are upgraded, or finish an upgrade.
	rolling map[*cluster.Node]bool
}

// Plan plans the upgrade, or what an interrupted one has left.
func (request Request) Plan(in plan.Input) (*plan.Plan, error) {
	u := upgrader{provision.NewSet(in), request, map[*cluster.Node]bool{}}
	return u.Plan.Build(
		u.Running(cluster.OpUpgrade),
		u.checkVersionsAndTags,
		u.Identify(cluster.OpUpgrade),
		u.Measure,
		u.SpareMaintenance,
		u.chooseNodes,
		u.HoldBack,
		u.checkCanRoll,
		u.DownloadAll,
		u.addPulls,
		u.checkServersAndSaveSnapshot,
		u.KeepCharts,
		u.AdmitJoiners,
		u.RollNodes(
			u.Stage, u.pauseBefore, u.drain, roll.CheckOtherServers, u.Hooks(spec.BeforeRestart, cluster.ForUpgrade),
			u.Configure, u.install, u.Start, u.awaitReady, u.pauseAfter, u.uncordon, u.AfterReady,
		),
		u.Finish,
	)
}

// behind reports whether a node has yet to install the release, or to start it.
func (u upgrader) behind(n *cluster.Node) bool {
	installed, running := n.Versions()
	return (n.IsMember() && installed != u.In.Version) ||
		(!running.IsZero() && running.Kubernetes() != u.In.Version.Kubernetes())
}

// checkCanRoll refuses to begin what cannot be finished safely. Only an agent may be left out, with the rest going on.
func (u upgrader) checkCanRoll() {
	held := len(u.Plan.Held)
	if u.Plan.Held = u.RefuseHolds(func(host string) bool { return u.Spec.Node(host).Role.Server() }); len(u.Plan.Held) < held {
		u.Plan.Refusef("an upgrade needs every server; bring it back, or take it out with 'drover node remove --dead'")
		return
	}
	rolling := u.Nodes.Where(func(n *cluster.Node) bool { return u.Moves(n) && (u.behind(n) || n.Status == cluster.NotJoined) })
	if len(rolling) == 0 {
		return
	}
	for _, n := range u.Servers {
		if n.Unwell() && (u.Work[n] == nil || !u.Work[n].Urgent) {
			u.Plan.Refusef("%s is not healthy, and an upgrade begins only on healthy servers; see 'drover health', and fix it first", n.Host)
		}
	}
	late := u.Servers.Where(func(n *cluster.Node) bool { return u.behind(n) && !u.Moves(n) })
	if ahead := rolling.Where(func(n *cluster.Node) bool { return !n.Role.Server() }); len(late) > 0 && len(ahead) > 0 {
		u.Plan.Refusef("%s would go ahead of %s, and no agent may be newer than a server.\nInclude the servers, or upgrade them first.",
			ahead.List(), late.List())
	}
	// A rerun that must first bring the API back keeps back the nodes that cannot be drained.
	for _, n := range rolling {
		if u.State.Nodes == nil && !u.Work[n].Urgent {
			u.Hold(n, "no API server is ready to drain it; run again once one is")
		}
	}
}
