package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/words"
)

// CheckResetTargets refuses to wipe a part of a cluster, which would go on counting on it. A host counts as what it runs as.
func (s *View) CheckResetTargets(covers func(host string) bool, targets Nodes) error {
	own, foreign := s.splitByCluster(targets)
	var errs []error
	for _, n := range foreign {
		spared := func(m etcd.Member) bool { return !slices.Contains(targets, s.HolderOf(m)) }
		itsServer := func(other *Node) bool { return other.HoldsCluster() && n.sharesCluster(other) }
		if slices.ContainsFunc(n.Live.Members, spared) || n.Live.ClusterAnswers && !slices.ContainsFunc(targets, itsServer) {
			errs = append(errs, fmt.Errorf("%s belongs to cluster %s, which is running and counts on it.\n"+
				"Check its address, or take it out with 'drover node remove' and that cluster's inventory.", n.Host, n.Identity().ID()))
		}
	}
	counted := own.Where(s.countsOn)
	if len(counted) == 0 {
		return errors.Join(errs...)
	}
	// Where the servers are split, there is no telling which of them an agent is with.
	others := s.Nodes
	if s.CheckServersAgree() != nil {
		others = s.Servers.Where((*Node).HoldsCluster)
	}
	if others.Any(func(n *Node) bool { return !covers(n.Host) && !s.IsForeign(n) }) {
		return errors.Join(append(errs, fmt.Errorf("the cluster would go on counting on %s, since a reset only wipes hosts.\n"+
			"Use 'drover node remove %s', or reset without --limit.", counted.List(), strings.Join(counted.Hosts(), " ")))...)
	}
	if rest := s.unlistedParts(); len(rest) > 0 {
		errs = append(errs, fmt.Errorf("this inventory is not the whole of cluster %s, which also has %s.\n"+
			"Check the hosts' addresses. Put those into the inventory or, if they are gone, run 'drover node remove --dead'.",
			s.ID(), words.List(rest)))
	}
	return errors.Join(errs...)
}

// splitByCluster leaves out the hosts that are in no cluster, and a drill's copy.
func (s *View) splitByCluster(nodes Nodes) (own, foreign Nodes) {
	for _, n := range nodes {
		switch mark := n.Record().Restore; {
		case !n.Identity().Known(), mark != nil && mark.Copy:
		case s.IsForeign(n):
			foreign = append(foreign, n)
		default:
			own = append(own, n)
		}
	}
	return own, foreign
}

// IsForeign reports whether a host has answered, and is in another cluster than the servers.
func (s *View) IsForeign(n *Node) bool {
	if !n.Identity().Known() || s.RestoreUnderWay() != nil && n.Live.Record != nil && !n.Live.ClusterAnswers {
		return false
	}
	witness := s.Witness()
	return witness == nil || !n.sharesCluster(witness)
}

// ForeignHosts names those whose own cluster a reset must ask whether it runs.
func (s *View) ForeignHosts() []string {
	ours := s.Identity()
	return s.Nodes.Where(func(n *Node) bool { return n.Identity().Outside(ours) }).Hosts()
}

func (s *View) countsOn(n *Node) bool {
	_, registered := s.State.Nodes[n.RunsAs()]
	isMember := slices.ContainsFunc(s.State.Members, func(m etcd.Member) bool { return s.HolderOf(m) == n })
	return s.Exists() && (registered || isMember || s.State.Nodes == nil && n.IsMember())
}

// unlistedParts names the cluster's etcd members and Ready Nodes that no host of the inventory is, or was.
func (s *View) unlistedParts() (parts []string) {
	for _, m := range s.Witness().Live.Members {
		accountsFor := func(n *Node) bool { return n.HasAddress(m.Address()) || !n.Reached() && n.answersTo(m) }
		if s.HolderOf(m) == nil && !s.Nodes.Any(accountsFor) {
			parts = append(parts, "etcd's member "+describeMembers([]etcd.Member{m}))
		}
	}
	listed := map[string]bool{}
	for _, n := range s.Nodes {
		if !n.Reached() {
			listed[n.Name] = true
		} else if n.Live.Membership.Any() {
			listed[n.RunsAs()] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.State.Nodes)) {
		// A Node outlives the wipe of its host by most of a minute.
		if object := s.State.Nodes[name]; object.Ready && !listed[name] &&
			!s.Nodes.Any(func(n *Node) bool { return n.isAt(object) }) {
			parts = append(parts, "the Node "+name)
		}
	}
	return parts
}

// sharesCluster reports whether two hosts that answered have one CA and, where both can tell, one etcd.
func (n *Node) sharesCluster(other *Node) bool {
	if !n.Identity().Is(other.Identity()) {
		return false
	}
	return n.Live.Members == nil || other.Live.Members == nil || n.sharesEtcd(other)
}
