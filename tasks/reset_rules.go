package tasks

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// checkResetTargets refuses to wipe a part of a cluster, which would go on counting on it. A host counts as what it runs as.
func (s *survey) checkResetTargets(in Input, targets []*node) error {
	own, foreign := s.splitByCluster(targets)
	var errs []error
	for _, n := range foreign {
		if lacking := pick.Where(n.host.Members, func(m etcd.Member) bool { return !slices.Contains(targets, s.holderOf(m)) }); len(lacking) > 0 ||
			n.host.ClusterAnswers && !slices.ContainsFunc(targets, func(other *node) bool { return other.holdsCluster() && n.sharesCluster(other) }) {
			errs = append(errs, fmt.Errorf("%s belongs to cluster %s, which is running and counts on it.\n"+
				"Check its address, or take it out with 'drover node remove' and that cluster's inventory.", n.Host, observe.ID(n.host.Membership.CAHash)))
		}
	}
	counted := pick.Where(own, s.countsOn)
	if len(counted) == 0 {
		return errors.Join(errs...)
	}
	// Where the servers are split, there is no telling which of them an agent is with.
	others := s.nodes
	if s.checkServersAgree() != nil {
		others = pick.Where(s.servers, (*node).holdsCluster)
	}
	if slices.ContainsFunc(others, func(n *node) bool { return !in.covers(n.Host) && !s.isForeign(n) }) {
		return errors.Join(append(errs, fmt.Errorf("the cluster would go on counting on %s, since a reset only wipes hosts.\n"+
			"Use 'drover node remove %s', or reset without --limit.", words.List(hostsOf(counted)), strings.Join(hostsOf(counted), " ")))...)
	}
	if rest := s.unlistedParts(); len(rest) > 0 {
		errs = append(errs, fmt.Errorf("this inventory is not the whole of cluster %s, which also has %s.\n"+
			"Check the hosts' addresses. Put those into the inventory or, if they are gone, run 'drover node remove --dead'.", s.id(), words.List(rest)))
	}
	return errors.Join(errs...)
}

// splitByCluster leaves out the hosts that are in no cluster, and a drill's copy.
func (s *survey) splitByCluster(nodes []*node) (own, foreign []*node) {
	for _, n := range nodes {
		switch mark := n.noted().Restore; {
		case n.host.Membership.CAHash == "", mark != nil && mark.Copy:
		case s.isForeign(n):
			foreign = append(foreign, n)
		default:
			own = append(own, n)
		}
	}
	return own, foreign
}

// isForeign reports whether a host has answered, and is in another cluster than the servers.
func (s *survey) isForeign(n *node) bool {
	if !n.host.Reached() || n.host.Membership.CAHash == "" || s.restoreUnderWay() != nil && n.host.Record != nil && !n.host.ClusterAnswers {
		return false
	}
	witness := s.witness()
	return witness == nil || !n.sharesCluster(witness)
}

// ForeignHosts names those whose own cluster a reset must ask whether it runs.
func ForeignHosts(cluster *spec.Cluster, state *observe.State) []string {
	s := newSurvey(cluster, state)
	hash := s.caHash()
	return hostsOf(pick.Where(s.nodes, func(n *node) bool {
		return n.host.Reached() && n.host.Membership.CAHash != "" && n.host.Membership.CAHash != hash
	}))
}

func (s *survey) countsOn(n *node) bool {
	_, registered := s.state.Nodes[n.runsAs()]
	isMember := slices.ContainsFunc(s.state.Members, func(m etcd.Member) bool { return s.holderOf(m) == n })
	return s.exists() && (registered || isMember || s.state.Nodes == nil && n.standing == member)
}

// unlistedParts names the cluster's etcd members and Ready Nodes that no host of the inventory is, or was.
func (s *survey) unlistedParts() (parts []string) {
	for _, m := range s.witness().host.Members {
		if s.holderOf(m) == nil && !slices.ContainsFunc(s.nodes, func(n *node) bool {
			return n.hasAddress(m.Address()) || !n.host.Reached() && n.answersTo(m)
		}) {
			parts = append(parts, "etcd's member "+describeMembers([]etcd.Member{m}))
		}
	}
	listed := map[string]bool{}
	for _, n := range s.nodes {
		if !n.host.Reached() {
			listed[n.Name] = true
		} else if n.host.Membership.Any() {
			listed[n.runsAs()] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.state.Nodes)) {
		// A Node outlives the wipe of its host by most of a minute.
		if object := s.state.Nodes[name]; object.Ready && !listed[name] && !slices.ContainsFunc(s.nodes, func(n *node) bool { return n.isAt(object) }) {
			parts = append(parts, "the Node "+name)
		}
	}
	return parts
}

// sharesCluster reports whether two hosts that answered have one CA and, where both can tell, one etcd.
func (n *node) sharesCluster(other *node) bool {
	if n.host.Membership.CAHash != other.host.Membership.CAHash {
		return false
	}
	return n.host.Members == nil || other.host.Members == nil || n.sharesEtcd(other)
}
