package tasks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Reset wipes the hosts within the limit.
type Reset struct {
	// Save first copies a snapshot and the token to the operator's machine.
	Save bool
}

// SaveOffer returns the folder that a reset could save a snapshot and the token to, or nothing if it loses neither.
func SaveOffer(in Input) string {
	s := newSurvey(in.Cluster, in.State)
	if _, possible := s.farewellSnapshot(in); possible {
		return s.snapshotFolder()
	}
	return ""
}

// Plan plans the reset. Agents go before servers, so that until the end a rerun finds the same cluster ID.
func (r Reset) Plan(in Input) (*Plan, error) {
	s := newSurvey(in.Cluster, in.State)
	_, err := ClusterID(in.Cluster, in.State)
	if err != nil && !errors.Is(err, ErrSplit) {
		return nil, err
	}
	if err := s.allow(in.Local, OpReset); err != nil {
		return nil, err
	}
	plan := &Plan{ClusterID: s.id(), Version: in.Version}
	if !in.selects(spec.StepReset) {
		return plan, nil
	}
	var targets []*node
	for _, n := range slices.Concat(s.agents, s.servers) {
		switch {
		case !in.covers(n.Host):
		case n.host.Reached():
			targets = append(targets, n)
		default:
			plan.Held = append(plan.Held, n.unreachableHold())
		}
	}
	if err := s.checkResetTargets(in, targets); err != nil {
		return nil, err
	}
	snapshot, canSave := s.farewellSnapshot(in)
	var saved string
	switch {
	case !r.Save:
	case canSave:
		saved = plan.add(snapshot)
	case s.cluster.ExternalDatastore:
		return nil, errors.New("drover cannot snapshot an external datastore; back it up yourself, with the token, and reset without --save-snapshot")
	case slices.ContainsFunc(targets, (*node).holdsCluster):
		return nil, errors.New("there is no snapshot to save: RKE2 runs on no healthy etcd member, and no server has an earlier one.\nBring the cluster back first, or reset it without --save-snapshot.")
	}

	// A host of another cluster needs that cluster's phrase.
	idOf := func(n *node) string {
		if hash := n.host.Membership.CAHash; hash != "" && s.isForeign(n) {
			return observe.ID(hash)
		}
		return plan.ClusterID
	}
	gates := map[string]engine.Gate{}
	var agents []string
	for _, n := range targets {
		own := idOf(n)
		if _, worded := gates[own]; !worded {
			gates[own] = r.gate(own, pick.Where(targets, func(other *node) bool { return idOf(other) == own }), canSave)
		}
		task := n.uninstallTask(gates[own], "the host is reset")
		if n.Role.Server() {
			plan.add(task, append(agents, saved)...)
		} else {
			agents = append(agents, plan.add(task, saved))
		}
	}
	return plan, nil
}

func (r Reset) gate(id string, nodes []*node, canSave bool) engine.Gate {
	var hosts []string
	for _, n := range nodes {
		if own := observe.ID(n.host.Membership.CAHash); own != id && own != observe.Blank {
			hosts = append(hosts, fmt.Sprintf("%s (of cluster %s)", n.Host, own))
		} else {
			hosts = append(hosts, n.Host)
		}
	}
	loss := fmt.Sprintf("RKE2, its data and drover's files are wiped from %s: %s.", words.Count(len(hosts), "host"), strings.Join(hosts, ", "))
	if slices.ContainsFunc(nodes, func(n *node) bool { return n.Role.Server() }) {
		loss += "\nThe servers' local snapshots and the token go too."
		if canSave && r.Save {
			loss += " A snapshot and the token are saved on this machine first."
		} else if canSave {
			loss += " --save-snapshot first saves a snapshot and the token on this machine."
		}
	}
	return engine.Gate{Phrase: "reset:" + id, Loss: loss}
}

// farewellSnapshot saves a new snapshot or, of a cluster that is down, the newest that a server has.
func (s *survey) farewellSnapshot(in Input) (task Task, possible bool) {
	servers := pick.Where(s.servers, func(n *node) bool { return in.covers(n.Host) && n.host.Reached() })
	const reason = "the reset deletes the servers' snapshots and the token"
	if source := pick.First(servers, (*node).canSnapshot); source != nil {
		return s.snapshotTask(source, "before-reset", reason), true
	}
	source := pick.First(servers, func(n *node) bool { return n.host.Membership.Snapshots && n.host.Membership.Tokens.Server != "" })
	if source == nil {
		return Task{}, false
	}
	return Task{
		Kind: KindSnapshot, Host: source.Host, Title: "find its newest snapshot, and " + s.keeping().title(),
		Reasons: []string{reason, "the cluster is down, so no new one can be taken"}, action: keepNewest{source.snapshotSource(), s.keeping()},
		Gates: s.weakening(s.lostRecipients()...),
	}, true
}
