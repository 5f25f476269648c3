package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// ErrSplit is an inventory whose servers are not all of one cluster.
var ErrSplit = errors.New("the servers belong to different clusters")

// Identity is the cluster that the host is in, if it has answered.
func (n *Node) Identity() identity.Cluster {
	if !n.Reached() {
		return identity.Cluster{}
	}
	return n.Live.Membership.Identity
}

// Identity is the cluster that the servers hold.
func (s *View) Identity() identity.Cluster {
	if witness := s.Witness(); witness != nil {
		return witness.Identity()
	}
	return identity.Cluster{}
}

// serversByCluster groups the servers that are in one, in inventory order.
func (s *View) serversByCluster() (groups []Nodes) {
	for _, n := range s.Servers.Where(func(n *Node) bool { return n.Identity().Known() }) {
		if i := slices.IndexFunc(groups, func(group Nodes) bool { return group[0].Identity().Is(n.Identity()) }); i >= 0 {
			groups[i] = append(groups[i], n)
		} else {
			groups = append(groups, Nodes{n})
		}
	}
	return groups
}

// ServersHaveSeveralCAs is the one kind of split that a restore cannot end.
func (s *View) ServersHaveSeveralCAs() bool { return len(s.serversByCluster()) > 1 }

// CommonIdentity is the cluster that most servers are in.
func (s *View) CommonIdentity() identity.Cluster {
	if groups := s.serversByCluster(); groups != nil {
		return slices.MaxFunc(groups, func(a, b Nodes) int { return len(a) - len(b) })[0].Identity()
	}
	return identity.Cluster{}
}

// CheckAllOfOneCluster refuses servers, agents or a pin that are of different clusters.
func (s *View) CheckAllOfOneCluster() error {
	if err := s.CheckServersAgree(); err != nil || !s.Exists() {
		return err
	}
	return errors.Join(append(s.CheckAgentsAgree(), s.checkInventoryIsOfCluster(observe.Local{}))...)
}

// ConfirmedID returns the ID that gates ask for. Blank is claimed only when every server has answered.
func (s *View) ConfirmedID() (string, error) {
	if s.RestoreUnderWay() != nil {
		return s.ID(), nil
	}
	if err := s.CheckServersAgree(); err != nil {
		return "", err
	}
	if silent := s.Servers.With(Unreachable); len(silent) > 0 && !s.Identity().Known() {
		return "", fmt.Errorf("no server that answered has a cluster, but %s did not answer:\n%w", silent.List(), silent.Err())
	}
	return s.Identity().ID(), nil
}

// CheckServersAgree refuses servers of different clusters: other CAs or, after a reset, other etcd clusters under one CA.
func (s *View) CheckServersAgree() error {
	const advice = "keep one cluster's servers in this inventory; take the others out of it, or wipe them if their cluster is of no value."
	if s.ServersHaveSeveralCAs() {
		parts := pick.Map(s.serversByCluster(), func(in Nodes) string { return in.List() + " in cluster " + in[0].Identity().ID() })
		// This is asked before etcd is read, so a rotation by hand cannot be told from a split.
		return fmt.Errorf("%w: %s.\nIf the CA is being rotated, wipe none: restart %s on those with the old one, one at a time.\nOtherwise, %s",
			ErrSplit, strings.Join(parts, "; "), rke2.ServerUnit, advice)
	}
	listing := s.Servers.Where(func(n *Node) bool { return n.Reached() && n.Live.Members != nil })
	for _, n := range listing {
		if !n.sharesEtcd(listing[0]) {
			return fmt.Errorf("%w: %s and %s share a CA, but are not members of one etcd.\nSo %s", ErrSplit, listing[0].Host, n.Host, advice)
		}
	}
	return nil
}

// sharesEtcd compares two hosts that list etcd's members. A reset leaves its server with its old member ID, so a member
// in common is not enough: of two that each have a quorum, each must list the other.
func (n *Node) sharesEtcd(other *Node) bool {
	lists := func(a, b *Node) bool {
		return slices.ContainsFunc(a.Live.Members, func(m etcd.Member) bool { return m.Name == "" || m.Name == b.Live.Membership.EtcdName })
	}
	bothWork := n != other && n.Live.Etcd.OK && other.Live.Etcd.OK
	return slices.ContainsFunc(n.Live.Members, etcd.Among(other.Live.Members)) && (!bothWork || (lists(n, other) && lists(other, n)))
}

// CheckAgentsAgree refuses an agent that belongs to another cluster.
func (s *View) CheckAgentsAgree() (errs []error) {
	ours := s.Identity()
	for _, n := range s.Agents {
		if n.Identity().Outside(ours) {
			errs = append(errs, fmt.Errorf("%s %s", n.Host, OtherCA(n.Node, s.State, ours)))
		}
	}
	return errs
}

// ID is what gates ask for. A restore changes the CAs half-way, and keeps the ID until it is over.
func (s *View) ID() string {
	if mark := s.RestoreUnderWay(); mark != nil {
		return mark.ClusterID
	}
	return s.Identity().ID()
}

// CheckOneCluster refuses servers that are not one settled cluster. In the middle of a restore some hold the old data and
// some the new, and the leader may have neither: starting any of them could split the cluster, or bootstrap an empty one.
func (s *View) CheckOneCluster() error {
	switch mark := s.RestoreUnderWay(); {
	case mark == nil:
		return s.CheckServersAgree()
	case mark.Copy:
		return copyError(mark)
	default:
		return s.Unfinished()
	}
}

// RequireCluster refuses hosts that hold no cluster, or more than one.
func (s *View) RequireCluster() error {
	if err := s.CheckOneCluster(); err != nil || s.Exists() {
		return err
	}
	return errors.Join(errors.New("no server that answered holds a cluster; 'drover converge' builds one"), s.Servers.With(Unreachable).Err())
}

// OtherCA says what it means that a host's CA is not the servers', and what to do. ours is empty if no server has one.
//
// Another CA alone does not show that a host is of no use: the servers may be the ones that were lost, and a rotation or a
// restore reaches a node only at its next start. So a wipe is named only for an agent that the live cluster does not know.
func OtherCA(node *spec.Node, state *observe.State, ours identity.Cluster) string {
	own := state.Hosts[node.Host].Membership.Identity.ID()
	if !ours.Known() {
		return fmt.Sprintf("belongs to cluster %s, which no server that answered holds.\n"+
			"If that is this inventory's cluster, leave the host as it is: bring the servers back, or run 'drover recover'. "+
			"Otherwise check its address.", own)
	}
	advice := "Check its address. If the CA was rotated or restored since its last start, restart " + node.Role.Unit() + " on it."
	if _, known := state.Nodes[node.Name]; state.Nodes != nil && !known && !node.Role.Server() {
		advice = "Check its address. If its cluster is the one to keep, restore that cluster's snapshot with the host as it is.\n" +
			"Only if it has left that cluster for good, run rke2-uninstall.sh on it."
	}
	return fmt.Sprintf("belongs to cluster %s, and these servers are cluster %s.\n%s", own, ours.ID(), advice)
}
