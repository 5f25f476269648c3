package node

import (
	"cmp"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// leaving is one node's way out. leaveStep plans a part of it, or nothing.
type (
	leaving struct {
		*cluster.Registration
		*plan.Chain
		gates []engine.Gate
	}
	leaveStep func(leaving)
)

// takesOut is false where the tags select only the drain.
func (r remover) takesOut() bool {
	return r.in.Selects(spec.StepReset) || r.in.Selects(spec.StepDeleteNode)
}

func (r remover) saveSnapshot() {
	if r.takesOut() {
		r.snapshotFirst("before-removal")
	}
}

// snapshotFirst stands before the first voter's removal, and takes the snapshot on a server that stays.
func (r remover) snapshotFirst(name string) {
	switch source := r.Voters.First((*cluster.Node).CanSnapshot); {
	case !slices.ContainsFunc(r.Leaving, func(l *cluster.Registration) bool { return etcd.Voters(l.Members) > 0 }):
	case source == nil:
		r.plan.Refusef("RKE2 runs on none of the etcd members that would stay, so no snapshot can be taken first; " +
			"start it with 'drover converge'")
	default:
		r.plan.AddBarrier(snapshots.Task(r.View, source, name, "etcd is about to lose a member"))
	}
}

// pointOthersAway turns the nodes that stay, and the exported kubeconfig, away from the servers that leave.
func (r remover) pointOthersAway() {
	if !r.takesOut() || !slices.ContainsFunc(r.Leaving, func(l *cluster.Registration) bool { return l.Node == nil || l.Node.Role.Server() }) {
		return
	}
	in := r.in
	in.Cluster = r.ClusterWithout(r.Leaves)
	rest := provision.NewSet(in)
	rest.Plan = r.plan
	for _, n := range rest.Nodes.Members() {
		if target := rest.JoinHost(n); target != n.Live.Config.JoinHost() {
			r.plan.Add(provision.PointTask(n, target, "the server that it names is leaving, or is not up"))
		}
	}
	if silent := rest.Nodes.With(cluster.Unreachable); len(silent) > 0 {
		r.plan.Note("%s did not answer, and may go on naming a server that has left; run 'drover converge' once it is back",
			silent.List())
	}
	if r.plan.Barrier(); in.Local.Kubeconfig != nil {
		rest.AddExports()
	}
}

// eachNode takes the agents out together, and the servers one at a time.
func (r remover) eachNode(steps ...leaveStep) func() {
	return func() {
		lastServer := ""
		for _, l := range r.Leaving {
			switch {
			case !l.Known() && !l.HasRKE2():
				r.plan.Note("%s is not in the cluster", l.Label)
			case l.IsServer():
				lastServer = cmp.Or(r.takeOut(l, r.gate(l), []string{lastServer}, steps), lastServer)
			default:
				r.takeOut(l, r.gate(l), nil, steps)
			}
		}
	}
}

// takeOut returns the ID of the node's last task.
func (r remover) takeOut(l *cluster.Registration, gate engine.Gate, needs []string, steps []leaveStep) string {
	out := leaving{l, r.plan.ChainOn(l.Label, "", needs...), []engine.Gate{gate}}
	for _, step := range steps {
		step(out)
	}
	return out.Last
}

func (r remover) drain(l leaving) {
	if !r.drains(l.Registration) || !r.in.Selects(spec.StepRemovalDrain) {
		return
	}
	d := workload.DrainNode{NodeName: l.NodeName, Operation: cluster.ForRemoval, Settings: r.Spec.Operations.Drain.Whole(),
		Tolerant: r.Spec.Operations.Removal.Ungraceful, NoKubelet: l.lacksKubelet()}
	task := provision.DrainTask(r.View, r.plan, l.Label, d, "it is leaving")
	task.Gates = l.gates
	l.Then(task)
}

func (l leaving) lacksKubelet() bool { return !l.Object.Ready || l.Reached() && !l.Node.Running() }

func (r remover) awaitVolumes(l leaving) {
	if r.drains(l.Registration) && r.in.Selects(spec.StepRemovalDrain) && !r.Spec.Operations.Removal.Ungraceful && !l.lacksKubelet() {
		l.Then(plan.NewTask(plan.KindVolumes, "wait for its volumes to detach", workload.AwaitVolumes{NodeName: l.NodeName}).
			Because("their pods cannot start elsewhere until then"))
	}
}

func (r remover) leaveEtcd(l leaving) {
	if len(l.Members) == 0 || !r.takesOut() {
		return
	}
	leave := action.LeaveEtcd{
		NodeName: l.NodeName, Members: l.Members, API: r.APIServers.Hosts(), Retries: r.Spec.Operations.Removal.EtcdRetries,
	}
	// The voters that leave later still count for this one.
	gone := r.Leaving[:slices.Index(r.Leaving, l.Registration)+1]
	for _, m := range r.State.Members {
		has := func(other *cluster.Registration) bool { return etcd.Among(other.Members)(m) }
		if holder := r.HolderOf(m); r.HealthyVoter(m) && !slices.ContainsFunc(gone, has) {
			leave.Peers = append(leave.Peers,
				action.Peer{Host: holder.Host, Data: holder.DataDirInUse(), ID: m.ID, Serves: !r.Leaves(holder) && holder.Unit().Active()})
		}
	}
	if l.Reached() {
		leave.Self = &action.Peer{Host: l.Node.Host, Data: l.Node.DataDirInUse(), Serves: l.Node.Unit().Active()}
	}
	l.Then(plan.NewTask(plan.KindLeave, "remove its etcd member", leave).Because(l.Remains()[:len(l.Members)]...).Behind(l.gates...))
}

func (r remover) uninstall(l leaving) {
	if l.HasRKE2() && r.in.Selects(spec.StepReset) {
		l.Then(host.UninstallTask(l.Node, l.gates[0], "it is leaving"))
	}
}

// deleteNode follows the host's halt: a kubelet that runs registers again.
func (r remover) deleteNode(l leaving) {
	if !r.in.Selects(spec.StepDeleteNode) || !l.Known() && (!l.Reached() || !l.Node.Live.Membership.Any()) {
		return
	}
	forget := action.DeleteNode{NodeName: l.NodeName, API: r.APIServers.Hosts(), Tries: r.Spec.Operations.Removal.DeleteNode}
	forget.LeavesPassword = r.Servers.Any(func(n *cluster.Node) bool { return n.KeyRotation() != nil })
	if forget.LeavesPassword {
		r.plan.Note("Secrets may be unreadable, so the node password of %s may stay; remove it again after 'drover secrets rotate'", l.Label)
	}
	if l.Reached() && l.Node.Role.Server() {
		forget.Hostname = l.Node.Live.Facts.Hostname
	}
	if l.Node == nil || l.Node.Role.Etcd || len(l.Members) > 0 {
		forget.Etcd = r.Voters.Hosts()
	}
	l.Then(plan.NewTask(plan.KindDeleteNode, "delete the Node and its password", forget).
		Because("the name is free only when etcd's list, the Nodes and the password Secrets all lack it").Behind(l.gates...))
}

// hooks runs only the local ones for a host that does not answer.
func (r remover) hooks(at spec.Moment) leaveStep {
	return func(l leaving) {
		due := r.takesOut() && l.Known()
		if at == spec.BeforeDrain {
			due = r.drains(l.Registration) && r.in.Selects(spec.StepRemovalDrain)
		}
		if !due || l.Node == nil {
			return
		}
		for _, hook := range l.Node.Site.HooksAt(at) {
			if hook.LocalDir != "" || l.Reached() {
				l.Then(provision.HookTask(r.View, l.Node, hook, "remove").Behind(l.gates...))
			}
		}
	}
}

func (r remover) closeFirewalls() {
	if !r.Spec.ManagesFirewalls() || !r.in.Selects(spec.StepDeleteNode) {
		return
	}
	rest := provision.NewSet(r.in)
	rest.Plan = r.plan
	r.plan.Barrier()
	rest.CloseFirewalls(pick.Map(r.Leaving, func(l *cluster.Registration) string { return l.NodeName }))
}
