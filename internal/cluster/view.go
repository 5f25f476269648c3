// Package cluster says what the inventory and the observed state mean together: identity, membership, quorum, health,
// and the operation in progress. It plans nothing.
package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// View is the reading of the state that all planners share.
type View struct {
	Spec  *spec.Cluster
	State *observe.State
	// Nodes, Servers and Agents are in inventory order.
	Nodes, Servers, Agents Nodes
}

func NewView(cluster *spec.Cluster, state *observe.State) *View {
	s := &View{Spec: cluster, State: state}
	for _, wanted := range cluster.Nodes {
		n := &Node{Node: wanted, Live: state.Hosts[wanted.Host]}
		if object, exists := state.Nodes[n.Name]; exists {
			n.Object = &object
		}
		s.place(n)
		s.Nodes = append(s.Nodes, n)
		if n.Role.Server() {
			s.Servers = append(s.Servers, n)
		} else {
			s.Agents = append(s.Agents, n)
		}
	}
	if first := s.Announcer(); first != nil {
		for _, n := range s.Nodes.Members().Where(func(n *Node) bool { return slices.Contains(first.Record().Unnoted, n.Host) }) {
			n.announced = first.Record()
		}
	}
	return s
}

// Announcer returns the node that lists the hosts on which an interrupted run had yet to note its operation, or nil.
func (s *View) Announcer() *Node {
	return s.Nodes.First(func(n *Node) bool { return len(n.Record().Unnoted) > 0 })
}

func (s *View) place(n *Node) {
	switch {
	case n.Live == nil:
		n.Status = Unasked
		return
	case n.Live.Err != nil:
		n.Status = Unreachable
		return
	}
	m := n.Live.Membership
	n.Status = NotJoined
	if n.Role.Etcd {
		s.placeInEtcd(n)
	} else if m.NodePassword && m.Identity.Known() && !n.Bootstrapping() {
		n.Status = Member
	}
	if n.Status != NeedsReplace && !m.NodePassword && (n.Object != nil || s.State.NodePasswords[n.Name]) {
		n.Status, n.ReplaceReason = NeedsReplace, fmt.Sprintf("the cluster still knows an earlier %s, and this host has lost its node password",
			n.Name)
	}
}

func (s *View) placeInEtcd(n *Node) {
	m := n.Live.Membership
	hasData := m.EtcdData && !m.EtcdRemoved
	// Its own name goes first: the host may have been given the address that another member had.
	i := slices.IndexFunc(s.State.Members, func(listed etcd.Member) bool { return listed.Name != "" && listed.Name == m.EtcdName })
	if i < 0 {
		i = slices.IndexFunc(s.State.Members, n.answersTo)
	}
	if i < 0 {
		switch {
		case hasData && s.droppedWhileJoining(n):
		case hasData && s.State.Members != nil:
			n.Status, n.ReplaceReason = NeedsReplace, "it has etcd data, but etcd has removed its member"
		case hasData:
			n.Status = Member
		}
		return
	}
	listed := s.State.Members[i]
	switch own := listed.Name == m.EtcdName || listed.Name == ""; {
	case own && listed.Learner:
	case own && hasData:
		n.Status, n.Voter = Member, &listed
	default:
		n.Status, n.ReplaceReason = NeedsReplace, fmt.Sprintf("etcd still lists the member %s, and this host has lost its data", listed)
	}
}

// droppedWhileJoining tells a learner that etcd has given up from a voter that was removed: its join never took the pin away,
// and it has no Node.
func (s *View) droppedWhileJoining(n *Node) bool {
	_, pinned := n.Live.Files[rke2.PinDropInPath]
	return pinned && n.Object == nil && !n.Live.Etcd.OK && slices.ContainsFunc(s.Spec.Nodes, func(other *spec.Node) bool {
		host := s.State.Hosts[other.Host]
		return host.Reached() && host.Etcd.OK && host.Members != nil
	})
}

// Refusal makes one error of all the causes that are not nil, in which each stays apart.
func Refusal(causes ...error) error { return multierror.Append(nil, causes...).ErrorOrNil() }

// Exists reports whether there is a cluster to join, running or not.
func (s *View) Exists() bool { return s.Nodes.Any((*Node).HoldsCluster) }

// StrayMembers are etcd's members that no etcd host of the inventory accounts for.
func (s *View) StrayMembers() []etcd.Member {
	return slices.DeleteFunc(slices.Clone(s.State.Members), func(m etcd.Member) bool { return s.hostOfMember(m) != nil })
}

// StrayNodes are the Nodes that the inventory does not list, sorted.
func (s *View) StrayNodes() []string {
	listed := map[string]bool{}
	for _, n := range s.Nodes {
		listed[n.Name] = true
	}
	return pick.Where(slices.Sorted(maps.Keys(s.State.Nodes)), func(name string) bool { return !listed[name] })
}

// Witness is the server whose word counts for the cluster's identity and token, or nil.
func (s *View) Witness() *Node {
	return s.Servers.First(
		func(n *Node) bool { return n.HoldsCluster() && n.Live.Membership.Server && n.Unit().Active() },
		func(n *Node) bool { return n.HoldsCluster() && n.Live.Membership.Server },
		func(n *Node) bool { return n.Reached() && n.Live.Membership.Server })
}

func (s *View) Named(host string) *Node {
	return s.Nodes.First(func(n *Node) bool { return n.Host == host })
}

func (s *View) ControlPlane() Nodes {
	return s.Servers.Where(func(n *Node) bool { return n.Role.ControlPlane })
}

// HolderOf returns the host that has a member's data, or nil.
func (s *View) HolderOf(m etcd.Member) *Node {
	return s.Nodes.First(func(n *Node) bool { return n.HoldsCluster() && m.Name != "" && n.Live.Membership.EtcdName == m.Name })
}

func (s *View) hostOfMember(m etcd.Member) *Node {
	return s.Servers.First(func(n *Node) bool { return n.Role.Etcd && n.answersTo(m) })
}

func (s *View) ClusterWithout(gone func(*Node) bool) *spec.Cluster {
	rest := *s.Spec
	rest.Nodes = pick.Map(s.Nodes.Where(func(n *Node) bool { return !gone(n) }), func(n *Node) *spec.Node { return n.Node })
	return &rest
}

// DeliveredAddons gives, by add-on, the first copy of its file that a member has.
func (s *View) DeliveredAddons() map[string]observe.File {
	delivered := map[string]observe.File{}
	for _, n := range slices.Backward(s.ControlPlane().Members()) {
		for file, content := range n.Live.Files {
			if name, is := addon.NameOf(path.Base(file)); is && file == n.ManifestPath(path.Base(file)) && addon.Managed(content.Content) {
				delivered[name] = content
			}
		}
	}
	return delivered
}

// AddonNames lists, sorted, the add-ons that the members have a file of or the ledger has an entry for.
func (s *View) AddonNames() []string {
	names := slices.Collect(maps.Keys(s.DeliveredAddons()))
	if s.State.Addons != nil {
		names = slices.AppendSeq(names, maps.Keys(s.State.Addons.Ledger.Addons))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *View) KubeconfigExport() kube.Export {
	fresh := func(n *Node) bool { return n.Status == NotJoined }
	return s.ExportThrough(s.ControlPlane().First((*Node).IsMember, fresh, func(*Node) bool { return true }))
}

// ExportThrough points at that server, unless there is a shared endpoint.
func (s *View) ExportThrough(n *Node) kube.Export {
	export := kube.Export{ClusterName: s.Spec.Name, Endpoint: s.Spec.Endpoint.API}
	if export.Endpoint != "" {
		return export
	}
	address := n.AccessAddress.String()
	if s.Spec.Local.KubeconfigUsesSSHAddress || !n.AccessAddress.IsValid() {
		address = cmp.Or(n.Access.Address, n.Host)
	}
	export.Endpoint = net.JoinHostPort(address, strconv.Itoa(rke2.APIPort))
	return export
}

// Serving reports whether any API server is ready.
func (s *View) Serving() bool {
	return s.Servers.Any(func(n *Node) bool { return n.Reached() && n.Live.API.OK })
}
