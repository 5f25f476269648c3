package tasks

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// standing is how a host relates to the cluster.
type standing int

const (
	// unasked hosts are outside the limit.
	unasked standing = iota
	unreachable
	// newcomers have never joined, or have not finished joining.
	newcomer
	member
	// outcasts cannot take up their name: the cluster holds another identity under it, or has dropped theirs.
	outcast
)

// node puts together what is wanted of a host, what it showed, and what the cluster says of it.
type node struct {
	*spec.Node
	host     *observe.Host
	standing standing
	// outcastBecause is set for an outcast.
	outcastBecause string
	// object and voter are nil where there is none, or none could be seen.
	object *kube.Node
	voter  *etcd.Member
}

func (n *node) unit() observe.Unit { return n.host.Units[n.Role.Unit()] }

func (n *node) founding() bool {
	return n.host.Reached() && n.host.Record != nil && n.host.Record.Founding
}

// holdsCluster reports whether the cluster's state can be had through this host.
func (n *node) holdsCluster() bool {
	if !n.host.Reached() {
		return false
	}
	m := n.host.Membership
	return (m.EtcdData && !m.EtcdRemoved) || (n.Role.ExternalDatastore && m.Server && !n.founding())
}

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

// answersTo reports whether a member has this node's member name, node name or address.
func (n *node) answersTo(member etcd.Member) bool {
	return (n.host.Reached() && member.Name != "" && member.Name == n.host.Membership.EtcdName) ||
		member.NodeName() == n.Name || (len(n.IPs) > 0 && member.Address() == n.IPs[0].String())
}

// exists reports whether there is a cluster to join, running or not.
func (s *survey) exists() bool { return slices.ContainsFunc(s.nodes, (*node).holdsCluster) }

// strayMembers are etcd's members that no etcd host of the inventory accounts for.
func (s *survey) strayMembers() []etcd.Member {
	return slices.DeleteFunc(slices.Clone(s.state.Members), func(m etcd.Member) bool {
		return slices.ContainsFunc(s.servers, func(n *node) bool { return n.Role.Etcd && n.answersTo(m) })
	})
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
	return first(s.servers,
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
	s := newSurvey(cluster, state)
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

// first returns the first node that passes the first test that any passes, or nil.
func first(nodes []*node, tests ...func(*node) bool) *node {
	for _, test := range tests {
		if i := slices.IndexFunc(nodes, test); i >= 0 {
			return nodes[i]
		}
	}
	return nil
}

func filter(nodes []*node, keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !keep(n) })
}

func hostsOf(nodes []*node) []string {
	var hosts []string
	for _, n := range nodes {
		hosts = append(hosts, n.Host)
	}
	return hosts
}
