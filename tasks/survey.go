package tasks

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// survey is the reading of the state that all planners share.
type survey struct {
	cluster *spec.Cluster
	state   *observe.State
	// nodes, servers and agents are in inventory order.
	nodes, servers, agents []*node
}

func newSurvey(cluster *spec.Cluster, state *observe.State) *survey {
	s := &survey{cluster: cluster, state: state}
	for _, wanted := range cluster.Nodes {
		n := &node{Node: wanted, host: state.Hosts[wanted.Host]}
		if object, exists := state.Nodes[n.Name]; exists {
			n.object = &object
		}
		s.place(n)
		s.nodes = append(s.nodes, n)
		if n.Role.Server() {
			s.servers = append(s.servers, n)
		} else {
			s.agents = append(s.agents, n)
		}
	}
	return s
}

func (s *survey) place(n *node) {
	switch {
	case n.host == nil:
		n.standing = unasked
		return
	case n.host.Err != nil:
		n.standing = unreachable
		return
	}
	m := n.host.Membership
	n.standing = newcomer
	if n.Role.Etcd {
		s.placeInEtcd(n)
	} else if m.NodePassword && m.CAHash != "" && !n.founding() {
		n.standing = member
	}
	if n.standing != outcast && !m.NodePassword && (n.object != nil || s.state.NodePasswords[n.Name]) {
		n.standing, n.outcastBecause = outcast, fmt.Sprintf("the cluster still knows an earlier %s, and this host has lost its node password", n.Name)
	}
}

func (s *survey) placeInEtcd(n *node) {
	m := n.host.Membership
	hasData := m.EtcdData && !m.EtcdRemoved
	i := slices.IndexFunc(s.state.Members, func(other etcd.Member) bool { return n.answersTo(other) })
	if i < 0 {
		switch {
		case hasData && s.state.Members != nil:
			n.standing, n.outcastBecause = outcast, "it has etcd data, but etcd has removed its member"
		case hasData:
			n.standing = member
		}
		return
	}
	listed := s.state.Members[i]
	switch own := listed.Name == m.EtcdName || listed.Name == ""; {
	case own && listed.Learner:
	case own && hasData:
		n.standing, n.voter = member, &listed
	default:
		n.standing, n.outcastBecause = outcast, fmt.Sprintf("etcd still lists the member %s, and this host has lost its data", listed)
	}
}

// exists reports whether there is a cluster to join, running or not.
func (s *survey) exists() bool { return slices.ContainsFunc(s.nodes, (*node).holdsCluster) }

// strayMembers are etcd's members that no etcd host of the inventory accounts for.
func (s *survey) strayMembers() []etcd.Member {
	return slices.DeleteFunc(slices.Clone(s.state.Members), func(m etcd.Member) bool { return s.hostOfMember(m) != nil })
}

// strayNodes are the Nodes that the inventory does not list, sorted.
func (s *survey) strayNodes() []string {
	listed := map[string]bool{}
	for _, n := range s.nodes {
		listed[n.Name] = true
	}
	var names []string
	for name := range s.state.Nodes {
		if !listed[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// witness is the server whose word counts for the cluster's identity and token, or nil.
func (s *survey) witness() *node {
	return pick.First(s.servers,
		func(n *node) bool { return n.holdsCluster() && n.host.Membership.Server && n.unit().Active() },
		func(n *node) bool { return n.holdsCluster() && n.host.Membership.Server },
		func(n *node) bool { return n.host.Reached() && n.host.Membership.Server })
}

func (s *survey) caHash() string {
	if witness := s.witness(); witness != nil {
		return witness.host.Membership.CAHash
	}
	return ""
}

// Exists reports whether any host that answered holds a cluster.
func Exists(cluster *spec.Cluster, state *observe.State) bool {
	return newSurvey(cluster, state).exists()
}

// LiveVersion is the oldest release on the servers that belong to a cluster, or zero.
func LiveVersion(cluster *spec.Cluster, state *observe.State) rke2.Version {
	return newSurvey(cluster, state).liveVersion()
}

func (s *survey) liveVersion() rke2.Version {
	var oldest rke2.Version
	for _, n := range s.servers {
		if !s.exists() || !n.host.Reached() || (n.standing != member && !n.holdsCluster()) {
			continue
		}
		if version := n.host.Install.Version; !version.IsZero() && (oldest.IsZero() || version.Compare(oldest) < 0) {
			oldest = version
		}
	}
	return oldest
}

func (s *survey) named(host string) *node {
	return pick.First(s.nodes, func(n *node) bool { return n.Host == host })
}

func (s *survey) controlPlane() []*node {
	return pick.Where(s.servers, func(n *node) bool { return n.Role.ControlPlane })
}

// holderOf returns the host that has a member's data, or nil.
func (s *survey) holderOf(m etcd.Member) *node {
	return pick.First(s.nodes, func(n *node) bool { return n.holdsCluster() && m.Name != "" && n.host.Membership.EtcdName == m.Name })
}

func (s *survey) hostOfMember(m etcd.Member) *node {
	return pick.First(s.servers, func(n *node) bool { return n.Role.Etcd && n.answersTo(m) })
}

func (s *survey) clusterWithout(gone func(*node) bool) *spec.Cluster {
	rest := *s.cluster
	rest.Nodes = nil
	for _, n := range pick.Where(s.nodes, func(n *node) bool { return !gone(n) }) {
		rest.Nodes = append(rest.Nodes, n.Node)
	}
	return &rest
}

// silentServers were asked, and did not answer.
func (s *survey) silentServers() []*node {
	return pick.Where(s.servers, func(n *node) bool { return n.standing == unreachable })
}
