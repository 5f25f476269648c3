package restore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

func newRebuilder(in plan.Input, outage Options) *rebuilder {
	b := &rebuilder{View: in.View(), Options: outage, in: in}
	if b.begun = b.RestoreUnderWay(); b.begun != nil {
		b.Dead = slices.Concat(b.begun.Dead, b.Dead)
	}
	b.Dead = slices.Compact(slices.Sorted(slices.Values(b.Dead)))
	return b
}

// resume goes on under the note that was found. If a member has been lost since the leader's reset, the new etcd may list it
// and lack a quorum. The leader is then reset once more, with the data that it has by now.
func (b *rebuilder) resume() {
	b.mark, b.leader, b.source = new(*b.begun), b.Named(b.begun.Leader), nil
	b.mark.Dead, b.resumed = b.Dead, true
	lost := b.Servers.Where(func(n *cluster.Node) bool {
		if !n.Reached() {
			return n.Role.Etcd && !cluster.Dead(b.begun.Dead).Has(n)
		}
		dropped := n.Live.Membership.EtcdRemoved || (n.Live.Membership.EtcdData && n.Status == cluster.NeedsReplace)
		return n.Role.Etcd && (n.Live.Record == nil || (n.PastRestore(b.mark) && (dropped || n.Renumbered())))
	})
	b.notes = append(b.notes, "finishing "+cluster.DescribeRestore(b.mark)+", which was interrupted")
	if b.leader.PastRestore(b.mark) && len(lost) > 0 {
		b.mark.ID, b.mark.KeepsData = b.NextRestoreID(b.Now), true
		b.notes = append(b.notes, fmt.Sprintf("%s may have been lost or renumbered after joining, so etcd is reset again from %s's data",
			lost.List(), b.leader.Host))
	}
}

// begin makes a new note.
func (b *rebuilder) begin(leader *cluster.Node, tokens rke2.Tokens) {
	b.leader = leader
	b.mark = &record.Restore{
		ID: b.NextRestoreID(b.Now), Leader: leader.Host, ClusterID: b.ID(), Release: b.in.Version.String(),
		Token: tokens.Server, AgentToken: tokens.Agent, Dead: b.Dead,
	}
}

func (b *rebuilder) beginRestore() []error {
	errs := slices.Concat(checkRestorable(b.source.Release, b.in.Version), b.checkInventoryToken(), b.checkSnapshotFixed())
	able := b.Servers.Etcd().Reached()
	if len(able) == 0 {
		return append(errs, errors.New("no host of the group etcd answers, so there is none to restore on"))
	}
	// The leader holds the snapshot beside the database that is made of it.
	roomy := func(n *cluster.Node) bool {
		return cluster.HasRoom(n, 2*b.source.Size) == nil && !n.Live.Storage.IsMount
	}
	preferred := func(n *cluster.Node) bool { return roomy(n) && n.Role.ControlPlane && !b.Dead.Has(n) }
	leader := cmp.Or(able.First(preferred, roomy), able[0])
	errs = append(errs, leader.CheckCanRestore())
	for _, n := range able {
		need := b.source.Size
		if n == leader {
			need *= 2
		}
		errs = append(errs, cluster.HasRoom(n, need))
	}
	agentToken := b.Spec.AgentToken
	if witness := b.Witness(); witness != nil && agentToken == "" {
		agentToken = witness.Live.Membership.Tokens.Agent
	}
	b.begin(leader, cluster.Passwords(b.source.Token, agentToken))
	b.mark.Snapshot, b.mark.Manifests = b.source.Snapshot, b.source.Manifests
	if b.begun != nil {
		b.mark.Spared = b.begun.Spared
	} else if b.sameCluster() {
		b.mark.Spared = slices.DeleteFunc(b.StrayNodes(), func(name string) bool { return !b.State.Nodes[name].Ready })
	}
	return errs
}

// sameCluster reports whether the hosts get back the CAs that they had.
func (b *rebuilder) sameCluster() bool {
	return b.mark.Snapshot.Source == "" || b.mark.Snapshot.Identity.HasID(b.mark.ClusterID)
}

// checkInventoryToken lets a snapshot from before a rotation pass, and refuses a token that is simply wrong.
func (b *rebuilder) checkInventoryToken() []error {
	_, given := rke2.SplitToken(b.Spec.Token)
	if given == "" || given == b.source.Token {
		return nil
	}
	if !b.Servers.Any(func(n *cluster.Node) bool { return n.Reached() && n.Live.Membership.Tokens.Server == given }) {
		return []error{errors.New("rke2_token does not fit the snapshot, and is not the live token either.\n" +
			"Set it to the token of the snapshot's time, or add -e rke2_token= to use the one that was found.")}
	}
	b.notes = append(b.notes, "the cluster goes back to the snapshot's token, which is not rke2_token; run 'drover token rotate' afterwards")
	return nil
}

func (b *rebuilder) checkSnapshotFixed() (errs []error) {
	if b.source.Args == nil || b.InventoryErr != nil {
		return nil
	}
	for _, key := range rke2.FixedKeys {
		if had, wanted := b.source.Args.FixedValue(key), b.Servers[0].Config.FixedValue(key); had != wanted {
			errs = append(errs, fmt.Errorf("%s is %s in the snapshot and %s in the inventory, and it is fixed for a cluster's life.\n"+
				"Set it to %[2]s.", cluster.FixedSettings[key], had, wanted))
		}
	}
	return errs
}

// checkSilentAreDead refuses while a server that cannot be stopped might go on with the old data.
func (b *rebuilder) checkSilentAreDead() []error {
	silent := b.Servers.Where(func(n *cluster.Node) bool { return !n.Reached() && !b.Dead.Has(n) })
	names, causes := silent.Hosts(), []error{silent.Err()}
	for _, m := range b.StrayMembers() {
		if b.begun == nil && !b.Dead.HasMember(m) {
			names = append(names, cmp.Or(m.NodeName(), m.Address()))
			causes = append(causes, fmt.Errorf("etcd lists %s, which is not in the inventory", m))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []error{fmt.Errorf("%s cannot be stopped, and could go on as a second cluster with the old data:\n%w\n%s",
		words.List(names), errors.Join(causes...), cluster.NameAsDead(names))}
}

// checkHosts refuses hosts that the operator cannot have meant.
func (b *rebuilder) checkHosts() (errs []error) {
	if left := b.Servers.Where(func(n *cluster.Node) bool { return !b.in.Covers(n.Host) && n.Reached() }); len(left) > 0 {
		errs = append(errs, fmt.Errorf("--limit leaves out %s, and every server must take part", left.List()))
	}
	if b.begun != nil || b.mark == nil {
		return errs
	}
	if b.ServersHaveSeveralCAs() {
		return append(errs, b.CheckServersAgree())
	}
	for _, n := range b.Nodes.Reached() {
		if errs = append(errs, n.CheckNodeFixed()...); !n.Renumbered() {
			errs = append(errs, n.CheckEtcdAddress())
		}
		if own := n.Identity(); own.Outside(b.Identity()) && own.Outside(b.mark.Snapshot.Identity) {
			errs = append(errs, fmt.Errorf("%s belongs to cluster %s, which is neither these servers' nor the snapshot's.\n"+
				"Check its address, or leave it out with --limit.", n.Host, own.ID()))
		}
	}
	return errs
}
