// Package host works on hosts without asking the cluster: it wipes them, breaks their leases, and waits for cloud-init.
package host

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// Reset wipes the hosts within the limit.
type Reset struct {
	// Save first copies a snapshot and the token to the operator's machine.
	Save bool
}

type resetter struct {
	Reset
	*cluster.View
	in      plan.Input
	plan    *plan.Plan
	targets cluster.Nodes
}

// Plan plans the reset. Agents go before servers, so that until the end a rerun finds the same cluster ID.
func (request Reset) Plan(in plan.Input) (*plan.Plan, error) {
	s := in.View()
	r := &resetter{Reset: request, View: s, in: in, plan: plan.New(s.ID(), in.Version)}
	return r.plan.Build(r.checkCluster, r.chooseTargets, r.saveSnapshot, r.wipe(s.Agents), r.wipe(s.Servers))
}

func (r *resetter) checkCluster() {
	if _, err := r.ConfirmedID(); !errors.Is(err, cluster.ErrSplit) {
		r.plan.Refuse(err)
	}
	r.plan.Refuse(r.Allow(r.in.Local, cluster.OpReset))
}

func (r *resetter) chooseTargets() {
	if !r.in.Selects(spec.StepReset) {
		return
	}
	chosen := r.in.Covered(slices.Concat(r.Agents, r.Servers))
	r.targets = chosen.Reached()
	r.plan.HoldUnreachable(chosen...)
	r.plan.Refuse(r.CheckResetTargets(r.in.Covers, r.targets))
}

func (r *resetter) saveSnapshot() {
	switch task, canSave := snapshots.BeforeReset(r.View, r.in); {
	case !r.Save || len(r.targets) == 0:
	case canSave:
		r.plan.Add(task)
	case r.Spec.ExternalDatastore:
		r.plan.Refusef("drover cannot snapshot an external datastore; back it up yourself, with the token, and reset without --save-snapshot")
	case r.targets.Any((*cluster.Node).HoldsCluster):
		r.plan.Refusef("there is no snapshot to save: RKE2 runs on no healthy etcd member, and no server has an earlier one.\n" +
			"Bring the cluster back first, or reset it without --save-snapshot.")
	}
}

func (r *resetter) wipe(nodes cluster.Nodes) func() {
	return func() {
		r.plan.Barrier()
		_, canSave := snapshots.BeforeReset(r.View, r.in)
		gates := map[string]engine.Gate{}
		for _, n := range nodes.Where(func(n *cluster.Node) bool { return slices.Contains(r.targets, n) }) {
			id := r.idOf(n)
			if _, worded := gates[id]; !worded {
				gates[id] = r.gate(id, r.targets.Where(func(other *cluster.Node) bool { return r.idOf(other) == id }), canSave)
			}
			r.plan.Add(UninstallTask(n, gates[id], "the host is reset"))
		}
	}
}

// idOf gives a host of another cluster that cluster's phrase.
func (r *resetter) idOf(n *cluster.Node) string {
	if r.IsForeign(n) {
		return n.Identity().ID()
	}
	return r.plan.ClusterID
}

// SaveOffer returns the folder that a reset could save a snapshot and the token to, or nothing if it loses neither.
func SaveOffer(in plan.Input) string {
	s := in.View()
	if _, possible := snapshots.BeforeReset(s, in); possible {
		return snapshots.Folder(s)
	}
	return ""
}

func (r *resetter) gate(id string, nodes cluster.Nodes, canSave bool) engine.Gate {
	var hosts []string
	for _, n := range nodes {
		if own := n.Identity().ID(); own != id && own != identity.Blank {
			hosts = append(hosts, fmt.Sprintf("%s (of cluster %s)", n.Host, own))
		} else {
			hosts = append(hosts, n.Host)
		}
	}
	loss := fmt.Sprintf("RKE2, its data and drover's files are wiped from %s: %s.", words.Count(len(hosts), "host"), strings.Join(hosts, ", "))
	if nodes.Any(func(n *cluster.Node) bool { return n.Role.Server() }) {
		loss += "\nThe servers' local snapshots and the token go too."
		if canSave && r.Save {
			loss += " A snapshot and the token are saved on this machine first."
		} else if canSave {
			loss += " --save-snapshot first saves a snapshot and the token on this machine."
		}
	}
	return engine.Gate{Phrase: "reset:" + id, Loss: loss}
}

// UninstallTask wipes RKE2, its data and drover's files from a host that answered. It does not tell the cluster.
func UninstallTask(n *cluster.Node, gate engine.Gate, reason string) plan.Task {
	wipe := action.Uninstall{Node: n.Node, Prefix: n.Live.Install.Prefix, Files: slices.Sorted(maps.Keys(n.Record().Files))}
	// Where RKE2 never was, the data folder that the inventory names is someone else's.
	if n.HasRKE2() {
		wipe.Data = n.DataDirInUse()
	}
	return plan.NewTask(plan.KindUninstall, "uninstall RKE2 and delete its data", wipe).On(n.Host).Because(reason).Behind(gate)
}
