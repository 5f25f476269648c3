package upgrade

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// checkVersionsAndTags also refuses tags that cut a node's steps into parts that cannot stand alone.
func (u upgrader) checkVersionsAndTags() {
	u.Plan.Refuse(u.CheckVersionSteps(u.In.Version))
	switch restarts := u.In.Selects(spec.StepServerConfig) || u.In.Selects(spec.StepNodeConfig); {
	case restarts && !u.In.Selects(spec.StepDownload):
		u.Plan.Refusef("a node cannot be upgraded without the step download, which the tags leave out; select it too")
	case !restarts && (u.In.Selects(spec.StepDrain) || u.In.Selects(spec.StepUncordon)):
		u.Plan.Refusef("a node is drained and uncordoned only around its restart, which the tags leave out; select download and node too")
	}
}

func (u upgrader) chooseNodes() {
	var outsiders cluster.Nodes
	for _, n := range u.Working() {
		if n.IsMember() {
			u.choose(u.Work[n])
		} else if !u.request.InPlace {
			outsiders = append(outsiders, n)
			delete(u.Work, n)
		}
	}
	if len(outsiders) > 0 {
		u.Plan.Note("not in the cluster, and so left as they are: %s", outsiders.List())
	}
	if left := u.Nodes.Where(func(n *cluster.Node) bool { return !u.In.Covers(n.Host) && u.behind(n) }); len(left) > 0 {
		u.Plan.Note("the limit leaves %s on the old version, and converge refuses to run until all are upgraded",
			left.List())
	}
}

// choose makes a member's move an upgrade, or the rest of one.
func (u upgrader) choose(w *provision.Work) {
	n, target := w.Node, u.In.Version
	pending := "RKE2 " + target.String() + " is installed"
	installs := n.Live.Install.Version != target
	// A cluster that has no API to show the old kubelets counts as being in the middle of an upgrade.
	unfinished := !installs && (u.behind(n) || slices.Contains(w.Next.RestartPending, pending) ||
		!n.Healthy() && (u.State.Nodes == nil || slices.ContainsFunc(u.Nodes, u.behind)))
	if !u.In.Selects(w.ConfigStep()) || (!installs && !unfinished && !cordoned(n)) {
		return
	}
	// Converge cannot fix a node while the versions differ, so one that fails in the middle of an upgrade goes next.
	w.Urgent = unfinished || cordoned(n) || (n.Role.Server() && !n.Healthy() && u.serversBegun())
	if u.rolling[n], w.Upgrades, w.Gradual = true, installs, installs; installs {
		w.DeferPolicies()
		// The restart is noted as pending before the install, so no interruption can lose it.
		w.Pending, w.Changed = append(pick.Where(w.Pending, func(reason string) bool { return reason != pending }), pending), true
		w.Why = append([]string{fmt.Sprintf("it goes from %s to %s", n.Live.Install.Version, target)}, w.Why...)
	}
	switch {
	case w.Kind == plan.KindStart, w.Kind == plan.KindRestart:
	case installs:
		w.Kind = plan.KindRestart
	case w.Kind == "" && u.behind(n):
		w.Kind, w.Why = plan.KindRestart, []string{"it has " + target.String() + " but still runs " + n.Object.Version.String()}
	case w.Kind == "":
		w.Kind, w.Why = plan.KindAwait, []string{"an interrupted upgrade has restarted it"}
	}
}

func cordoned(n *cluster.Node) bool {
	return n.Object != nil && n.Object.CordonedFor == cluster.ForUpgrade
}

func (u upgrader) serversBegun() bool {
	return u.Servers.Members().Any(func(n *cluster.Node) bool { return n.Live.Install.Version == u.In.Version })
}

// checkServersAndSaveSnapshot stands between the last download and the first change.
func (u upgrader) checkServersAndSaveSnapshot() {
	if !u.Nodes.Any(func(n *cluster.Node) bool { return u.Moves(n) && u.behind(n) }) {
		return
	}
	var sound action.ServerHealth
	for _, n := range u.Servers.Members().Where((*cluster.Node).Healthy) {
		sound.Include(n.Host, n.Role.Etcd, n.Role.ControlPlane)
	}
	u.Plan.Barrier()
	checked := u.Plan.Add(plan.NewTask(plan.KindCheck, "check the servers", action.AwaitServers{ServerHealth: sound}).
		Because("nothing changes until every node has the release, and the servers are healthy"))
	// Only a snapshot from before the first server's restart is a way back to the old version.
	name := "before-upgrade"
	if u.serversBegun() {
		name = "during-upgrade"
	}
	if source := u.Servers.First((*cluster.Node).CanSnapshot); source != nil &&
		u.Servers.Any(func(n *cluster.Node) bool { return u.Moves(n) && u.Work[n].Upgrades }) {
		u.Plan.Add(snapshots.Task(u.View, source, name, "there is no other way back from an upgrade"), checked)
	}
	if u.Plan.Barrier(); u.Spec.ExternalDatastore && u.In.Selects(spec.StepServerConfig) {
		u.Plan.Note("drover cannot snapshot an external datastore; back it up first")
	}
}

// restarts reports whether a node is about to be taken out of service for the upgrade.
func (u upgrader) restarts(n *cluster.Node) bool {
	return u.rolling[n] && u.Work[n].Kind != plan.KindAwait
}

func (u upgrader) drains(n *cluster.Node) bool {
	switch {
	case !u.restarts(n) || u.request.InPlace || !u.In.Selects(spec.StepDrain) || n.Object == nil || len(u.State.Nodes) == 1:
		return false
	case cordoned(n) || u.Spec.Operations.Upgrade.AlwaysCordon:
		return true
	}
	return n.Object.Ready && !n.Object.Cordoned && n.Unit().Active()
}

func (u upgrader) pauseBefore(v *roll.Visit) {
	if v.InLine && u.restarts(v.Node) {
		u.pause(v, plan.KindPause, u.Spec.Operations.Upgrade.BeforeCordon, "upgrade")
	}
}

func (u upgrader) drain(v *roll.Visit) {
	if v.InLine && u.drains(v.Node) {
		settings := u.Spec.Operations
		u.Drain(v, workload.DrainNode{
			Operation: cluster.ForUpgrade, Settings: settings.Drain,
			Tolerant: !settings.Upgrade.FailIfDrainFails, KeepCordon: !settings.Upgrade.UncordonAfterDrainFailure,
		}, "it is about to restart")
	}
}

func (u upgrader) install(v *roll.Visit) {
	if w := u.Work[v.Node]; w.Upgrades {
		v.Then(w.InstallTask())
	}
}

func (u upgrader) awaitReady(v *roll.Visit) {
	n := v.Node
	if !u.rolling[n] {
		return
	}
	wait := action.AwaitUpgraded{
		NodeName: n.Name, Version: u.In.Version, NoCNI: u.Spec.Network.LacksCNI() && (n.Object == nil || !n.Object.Ready),
	}
	if u.Spec.Network.CNI == "cilium" {
		wait.Cilium = u.Spec.Operations.Upgrade.CiliumTimeout
	}
	v.Then(plan.NewTask(plan.KindSettle, "wait until it is Ready at "+u.In.Version.String(), wait).
		Because("a Node's Ready outlives the kubelet that reported it"))
}

func (u upgrader) pauseAfter(v *roll.Visit) {
	if u.rolling[v.Node] {
		u.pause(v, plan.KindLinger, u.Spec.Operations.Upgrade.BeforeUncordon, "go on from")
	}
}

// uncordon also runs where there is no API to show a cordon: undoing one that is not there does nothing.
func (u upgrader) uncordon(v *roll.Visit) {
	if n := v.Node; u.rolling[n] && (u.drains(n) || cordoned(n) || u.State.Nodes == nil) && u.In.Selects(spec.StepUncordon) {
		v.Then(provision.UncordonTask(n, cluster.ForUpgrade))
	}
}

func (u upgrader) pause(v *roll.Visit, kind plan.Kind, pause spec.Pause, verb string) {
	reasons := []string{"the inventory asks for it"}
	switch {
	case u.request.InPlace:
	case pause.Prompt:
		u.Plan.Prompts = true
		v.Then(plan.NewTask(kind, "ask whether to "+verb+" it",
			action.AskOperator{Question: fmt.Sprintf("Ready to %s %s?", verb, v.Node.Host)}).Because(reasons...))
	case pause.Wait > 0:
		v.Then(plan.NewTask(kind, "pause for "+pause.Wait.String(), action.PauseFor(pause.Wait)).Because(reasons...))
	}
}

// addPulls stages the images on the nodes that get no archives of them.
func (u upgrader) addPulls() {
	for _, n := range u.Working().Members() {
		if s := u.Work[n].Supply; s == nil || !s.Program || len(s.Archives) > 0 || !n.Unit().Active() {
			continue
		}
		if arch, _ := rke2.ParseArch(n.Live.Facts.Machine); len(u.request.Images[arch]) > 0 && u.In.Selects(spec.StepDownload) {
			u.Plan.Add(plan.NewTask(plan.KindPull, "pull the images of RKE2 "+u.In.Version.String(),
				action.PullImages{Host: n.Host, Data: n.DataDirInUse(), Release: u.request.Images[arch]}).On(n.Host).
				Because("so that its restart does not wait for a registry"))
		}
	}
}
