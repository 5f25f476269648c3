// Package defrag gives etcd's free space back, and ends the alarm of a full database.
package defrag

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/tasks/plan"
)

type defragmenter struct {
	*cluster.View
	cluster.EtcdSpace
	in   plan.Input
	plan *plan.Plan
	// members has the leader last.
	members cluster.Nodes
}

// Plan plans the defragmentation of the members within the limit.
func Plan(in plan.Input, space cluster.EtcdSpace) (*plan.Plan, error) {
	s := in.View()
	d := &defragmenter{View: s, EtcdSpace: space, in: in, plan: plan.New(s.ID(), in.Version)}
	return d.plan.Build(d.checkCluster, d.chooseMembers, d.compact, d.defragmentEach, d.clearAlarm)
}

func (d *defragmenter) checkCluster() {
	if d.Spec.ExternalDatastore {
		d.plan.Refuse(cluster.ErrExternalDatastore)
		return
	}
	// No operation can be finished while etcd is full.
	d.plan.Refuse(cmp.Or(d.Allow(d.in.Local, cluster.OpRecover), d.RequireCluster()))
}

// chooseMembers wants all to answer, since each in turn serves nothing. A full etcd serves no write anyway, so there a quorum will do.
func (d *defragmenter) chooseMembers() {
	if doubt := d.QuorumDoubt(func(*cluster.Node) bool { return false }); doubt != "" && !d.Full() {
		d.plan.Refusef("a member serves nothing while it is defragmented, which could cost quorum while %s", doubt)
	}
	for _, n := range d.Servers.Members().Etcd() {
		switch space, err := d.Spaces[n.Host], d.Failures[n.Host]; {
		case err != nil && d.Full():
			d.plan.Held = append(d.plan.Held, plan.Hold{Host: n.Host, Reason: err.Error()})
		case err != nil:
			d.plan.Refuse(err)
		case space.Leader == space.Member:
			d.members = append(d.members, n)
		default:
			d.members = slices.Insert(d.members, 0, n)
		}
	}
}

func peerOf(n *cluster.Node) action.Peer { return action.Peer{Host: n.Host, Data: n.DataDirInUse()} }

func (d *defragmenter) compact() {
	if d.Full() {
		d.plan.AddBarrier(plan.NewTask(plan.KindDefrag, "compact etcd's history", action.CompactEtcd{Through: peerOf(d.members[0])}).
			Because("the API servers cannot do so while it is full; no object changes"))
	}
}

func (d *defragmenter) defragmentEach() {
	for _, n := range d.in.Covered(d.members) {
		space := d.Spaces[n.Host]
		if !space.Fragmented() && !d.Full() {
			continue
		}
		if !d.Full() { // else it is not known yet how small the copy will be
			d.plan.Refuse(cluster.HasRoom(n, space.InUse))
		}
		chain, defragment := d.plan.ChainOn(n.Host, ""), action.Defragment{Member: peerOf(n), Always: d.Full()}
		if others := d.members.Where(func(other *cluster.Node) bool { return other != n }); len(others) > 0 {
			defragment.Successor = d.Spaces[others[0].Host].Member
			check := action.CheckOthers{ServerHealth: action.ServerHealth{Etcd: others.Hosts()}, Restarting: n.Name}
			if !d.Full() {
				chain.Then(plan.NewTask(plan.KindCheck, "check the other servers", check).Because("etcd must be healthy on " + others.List()))
			}
		} else {
			d.plan.Note("etcd has one member, so the API waits while that is defragmented")
		}
		chain.Then(plan.NewTask(plan.KindDefrag, "defragment its etcd member", defragment).
			Because(fmt.Sprintf("%d of its %d MiB are in use", space.InUse>>20, space.Size>>20)))
		d.plan.Barrier()
	}
}

func (d *defragmenter) clearAlarm() {
	if !d.Full() {
		return
	}
	clearing := action.ClearNoSpace{Members: pick.Map(d.members, peerOf), Quotas: map[string]int64{}}
	for _, n := range d.members {
		clearing.Quotas[n.Host] = n.EtcdQuota(d.Spaces[n.Host])
	}
	d.plan.Add(plan.NewTask(plan.KindDefrag, "clear the alarm NOSPACE", clearing).Because("etcd refuses every write until then"))
}
