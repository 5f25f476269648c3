// Package upgrade rolls a cluster to another release.
package upgrade

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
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
		u.chooseNodes,
		u.HoldBack,
		u.checkCanRoll,
		u.DownloadAll,
		u.addPulls,
		u.checkServersAndSaveSnapshot,
		u.RollNodes(
			u.Stage, u.pauseBefore, u.drain, roll.CheckOtherServers, u.Configure, u.install, u.Start, u.awaitReady, u.pauseAfter, u.uncordon,
		),
		u.Finish,
	)
}
