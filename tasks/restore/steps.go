package restore

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

func (b *rebuilder) uploadSnapshot() {
	if b.source != nil {
		b.plan.Add(plan.NewTask(plan.KindUpload, "upload the snapshot", action.UploadSnapshot{
			Host: b.leader.Host, Data: rke2.DataDir(b.leader.DataDir), Snapshot: b.source.Snapshot, Database: b.source.Database,
		}).On(b.leader.Host).Because("SHA-256 " + b.source.SHA256))
	}
	b.plan.Barrier()
}

func (b *rebuilder) saveUndoSnapshot() {
	sources, lack := b.undo()
	if lack != "" {
		b.plan.Note("%s", lack)
	}
	if len(sources) == 0 {
		return
	}
	take := action.TakeUndo{Sources: pick.Map(sources, snapshots.Source), Destination: snapshots.Destination(b.View)}
	task := snapshots.Task(b.View, sources[0], action.BeforeRestore, "the restore can then be undone")
	const advice = "The cluster is as it was. Fix that and run again, or add --no-undo-snapshot to do without."
	task.Action = action.WithAdvice{Action: take, Advice: advice}
	b.plan.AddBarrier(task)
}

// keepTokens makes the credentials folder follow the cluster's token, and loses none that it had.
func (b *rebuilder) keepTokens() {
	local, folders := b.in.Local, b.Spec.Local
	if b.mark.Snapshot.Source == "" {
		return
	}
	var olds []string
	if local.TokenStored {
		olds = append(olds, local.Token)
	}
	if witness := b.Witness(); witness != nil && b.begun == nil {
		olds = append(olds, witness.Live.Membership.Tokens.Server)
	}
	var steps action.Sequence
	_, given := rke2.SplitToken(b.Spec.Token)
	for _, old := range slices.Compact(olds) {
		// The inventory's token is kept there, and is not retired: a rotation is to lead back to it.
		if _, password := rke2.SplitToken(old); password != "" && password != b.mark.Token && password != given {
			steps = append(steps, action.KeepTokens{OldPath: folders.OldTokensPath(), Old: old})
		}
	}
	title := "add the present token to " + folders.OldTokensPath()
	if given != b.mark.Token && (!local.TokenStored || local.Token != b.mark.Token) {
		title = "save the snapshot's token as " + folders.TokenPath()
		steps = append(steps, action.SaveToken{Path: folders.TokenPath(), Token: b.mark.Token})
	}
	if len(steps) > 0 {
		b.plan.Secrets = append(b.plan.Secrets, olds...)
		b.plan.Add(provision.TokensTask(title, steps))
	}
}

// toHalt lists the nodes that have yet to give up their earlier state.
func (b *rebuilder) toHalt() cluster.Nodes {
	return b.in.Covered(b.Nodes).Where(b.hasOldState)
}

// noteBegin begins with the leader, whose note is also the last to go.
func (b *rebuilder) noteBegin() {
	nodes := b.toHalt()
	if b.plan.Barrier(); len(nodes) == 0 {
		return
	}
	note := func(n *cluster.Node) plan.Task {
		w := &provision.Work{Node: n, Next: n.Record()}
		w.Next.Restore = b.mark
		return w.BeginTask("restore")
	}
	first := b.plan.Add(note(b.leader))
	for _, n := range nodes.Where(func(n *cluster.Node) bool { return n.Role.Server() && n != b.leader }) {
		b.plan.Add(note(n), first)
	}
	b.plan.Barrier()
}

func (b *rebuilder) haltNodes() {
	nodes := b.toHalt()
	for _, n := range nodes.Where(func(n *cluster.Node) bool { return b.whyHalt(n) != "" }) {
		steps := b.plan.ChainOn(n.Host, "")
		steps.Then(plan.NewTask(plan.KindHalt, "disable RKE2 and end all that it runs",
			action.HaltNode{Host: n.Host, Prefix: n.Live.Install.Prefix, Data: n.DataDirInUse()}).Because(b.whyHalt(n)))
		if n.Role.Etcd && b.destroys {
			steps.Then(plan.NewTask(plan.KindDestroy, "delete etcd's data", action.DestroyEtcd{Host: n.Host, Data: n.DataDirInUse()}).
				Because("this is a drill"))
		}
	}
	if b.plan.Barrier(); len(nodes) > 0 {
		servers := nodes.Where(func(n *cluster.Node) bool { return n.Role.Server() }).Hosts()
		b.plan.AddBarrier(plan.NewTask(plan.KindCheck, "check that the old etcd has ended", action.CheckHalted{Hosts: servers}).
			Because("it outlives RKE2's unit"))

	}
}

// whyHalt is empty for an agent whose containers can go on.
func (b *rebuilder) whyHalt(n *cluster.Node) string {
	switch {
	case n.Role.Server():
		return "no member of the old etcd may run beside the new one"
	case b.changesRelease(n):
		return fmt.Sprintf("it goes from %s to %s", n.Live.Install.Version, b.in.Version)
	case b.mark.Snapshot.Identity.Known() && n.Identity().Outside(b.mark.Snapshot.Identity):
		return "its pods are another cluster's"
	}
	return ""
}

// setAside notes that a server gives up its earlier state, and says how.
func (b *rebuilder) setAside(w *provision.Work) action.SetDataAside {
	w.Next.Restored = b.mark.ID
	manifests := pick.Map(w.Manifests.Wanted, func(file rke2.File) string { return file.Path })
	return action.SetDataAside{Host: w.Host, Data: rke2.DataDir(w.DataDir), Manifests: manifests, Record: w.Next}
}

func (b *rebuilder) resetLeader(v *roll.Visit) {
	w := b.afterwards.Work[v.Node]
	if w.Host != b.leader.Host || !b.hasOldState(v.Node) || w.Kind == "" {
		return
	}
	reset := action.ResetEtcd{SetDataAside: b.setAside(w), Prefix: w.Live.Install.Prefix, Fence: b.fence}
	title := "restore the snapshot into a new etcd cluster"
	if w.Supply != nil && w.Supply.RPMs != nil {
		reset.Prefix = rke2.RPMPrefix
	}
	if b.mark.KeepsData {
		title = "make its etcd the only member"
	}
	v.Then(plan.NewTask(plan.KindReset, title, reset).Because("its present data is kept in " + action.OldDataDir(reset.Data, b.mark)))
}

func (b *rebuilder) moveDataAside(v *roll.Visit) {
	if w := b.afterwards.Work[v.Node]; w.Role.Server() && w.Host != b.leader.Host && b.hasOldState(v.Node) && w.Kind != "" {
		aside := b.setAside(w)
		v.Then(plan.NewTask(plan.KindClear, "move its old data aside", aside).
			Because("to " + action.OldDataDir(aside.Data, b.mark) + "; its snapshots stay where they are"))
	}
}

// admission frees the names of the nodes that are about to start: the data may hold the passwords of their earlier selves.
func (b *rebuilder) admission(server *cluster.Node) (task plan.Task, needed bool) {
	admit := action.AdmitNodes{Since: time.Unix(b.mark.ID, 0)}
	if clock := server.Live.System.Clock; !clock.Read.IsZero() {
		_, ahead := clock.Ahead()
		admit.Since = admit.Since.Add(ahead)
	}
	for _, n := range b.afterwards.Nodes {
		// The leader and the first API server may have been started by a run that did not get this far.
		early := n == server || n.Host == b.leader.Host
		if survivor := n.Host == b.leader.Host && b.mark.Snapshot.Source == ""; !survivor && (early || b.afterwards.Moves(n)) {
			admit.Names = append(admit.Names, n.Name)
			if b.Named(n.Host).PastRestore(b.mark) {
				admit.Started = append(admit.Started, n.Name)
			}
		}
	}
	return plan.NewTask(plan.KindAdmit, "let the nodes register their passwords anew", admit).
		Because("a host may have been reinstalled"), admit.Names != nil
}

func (b *rebuilder) admitIfAPIIsUp() {
	if server, _ := b.afterwards.APIServer(); server != nil && !b.afterwards.Moves(server) {
		if task, needed := b.admission(server); needed {
			b.plan.AddBarrier(task)
		}
	}
}

func (b *rebuilder) admitOnceAPIIsUp(v *roll.Visit) {
	if !v.Node.Role.ControlPlane {
		return
	}
	if server, _ := b.afterwards.APIServer(); server == v.Node && b.afterwards.Moves(server) {
		if task, needed := b.admission(server); needed {
			v.ThenOnCluster(task)
		}
	}
}

func (b *rebuilder) deleteStaleNodes() {
	server, apiUp := b.afterwards.APIServer()
	b.plan.Add(plan.NewTask(plan.KindDeleteNode, "delete the Nodes that no longer exist", b.sweep()).
		Because("their pods cannot start elsewhere until then"), apiUp, b.afterwards.Roll.Up[server])
}

func (b *rebuilder) applyLabels() {
	if b.InventoryErr == nil {
		b.afterwards.AddLabels()
	}
}

func (b *rebuilder) verify() {
	proof := action.VerifyRebuild{Snapshot: b.mark.Snapshot, Seen: map[string]time.Time{}}
	for _, n := range b.afterwards.Nodes.Where(b.afterwards.InCluster) {
		if proof.Seen[n.Name] = n.Live.System.Clock.Read; n.Role.Etcd {
			proof.Members = append(proof.Members, action.RebuiltMember{Host: n.Host, NodeName: n.Name, Data: rke2.DataDir(n.DataDir)})
		}
	}
	b.plan.Barrier()
	b.plan.AddBarrier(plan.NewTask(plan.KindVerify, "verify that all are one cluster with the restored data", proof).
		Because("neither RKE2's exit code nor a restored Node's Ready proves it"))
}

// noteEnd first waits for the cluster's health, and ends the restore even if that does not come.
func (b *rebuilder) noteEnd() {
	c := b.afterwards
	leader := c.Named(b.leader.Host)
	servers := append(c.Servers.Where(func(n *cluster.Node) bool { return n != leader && n.Reached() }), leader)
	var ends action.Sequence
	for _, n := range servers {
		last := cmp.Or(c.Work[n], &provision.Work{Next: b.Named(n.Host).Record()}).Next
		last.Restore = nil
		ends = append(ends, action.EndRestore{Host: n.Host, Data: rke2.DataDir(n.DataDir), Record: last})
	}
	if wait, needed := c.HealthyTask(); needed {
		wait.Action = action.EndAnyway{Wait: wait.Action, End: ends}
		b.plan.Add(wait)
	}
	for i, n := range servers {
		if i == 0 || n == leader {
			b.plan.Barrier()
		}
		b.plan.Add(plan.NewTask(plan.KindFinish, "note that the restore is over", ends[i]).On(n.Host).Because("converge may run again"))
	}
	if id := b.mark.Snapshot.Identity.ID(); b.Spec.ID != "" && id != identity.Blank && id != b.Spec.ID {
		b.plan.Note("the servers become cluster %s; set rke2_cluster_id to that afterwards", id)
	}
}

// addGate puts whatever is left to do under the gate.
func (b *rebuilder) addGate() {
	b.plan.Tasks[0].Gates = append(b.plan.Tasks[0].Gates, b.gate())
	if b.plan.HoldsUnreachable() {
		b.plan.Note("do not run this again for a host that is left out; docs/outage.md says how it comes back")
	}
}

func (b *rebuilder) sweep() action.SweepNodes {
	sweep := action.SweepNodes{
		Dead: slices.Clone(b.Dead), AllOthers: b.mark.Snapshot.Source != "", Tries: b.Spec.Operations.Removal.DeleteNode,
	}
	sweep.Keep = slices.DeleteFunc(slices.Clone(b.mark.Spared), func(name string) bool { return slices.Contains(b.Dead, name) })
	for _, n := range b.Nodes {
		if b.gone(n) && b.Dead.Has(n) {
			sweep.Dead = append(sweep.Dead, n.Name)
		} else {
			sweep.Keep = append(sweep.Keep, n.Name)
		}
	}
	return sweep
}
