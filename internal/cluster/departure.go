package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Registration is what the cluster holds under one name, and is to forget.
type Registration struct {
	// Label is the name that the operator gave, and NodeName that of the Node.
	Label, NodeName string
	// Node is nil for a name that the inventory lacks.
	Node   *Node
	Object *kube.Node
	// Members has more than one entry after a failed join on top of a lost member.
	Members  []etcd.Member
	Password bool
}

func (s *View) RegistrationOf(n *Node) *Registration {
	return &Registration{
		Label: n.Host, NodeName: n.Name, Node: n, Object: n.Object, Password: s.State.NodePasswords[n.Name],
		// A member at this address that another host holds is not this one's, whatever the inventory says by now.
		Members: slices.DeleteFunc(slices.Clone(s.State.Members), func(m etcd.Member) bool {
			holder := s.HolderOf(m)
			return !n.answersTo(m) || (holder != nil && holder != n)
		}),
	}
}

func (s *View) HealthyVoter(m etcd.Member) bool {
	holder := s.HolderOf(m)
	return !m.Learner && holder != nil && holder.Live.Etcd.OK && !holder.InMaintenance()
}

func (l *Registration) Reached() bool { return l.Node != nil && l.Node.Reached() }

// Known reports whether the cluster has anything to forget.
func (l *Registration) Known() bool { return l.Object != nil || l.Password || len(l.Members) > 0 }

// IsServer goes by etcd's list, and by the inventory.
func (l *Registration) IsServer() bool {
	return len(l.Members) > 0 || l.Node != nil && l.Node.Role.Server()
}

// HasRKE2 reports whether there is anything to uninstall on a host that answered.
func (l *Registration) HasRKE2() bool { return l.Reached() && l.Node.HasRKE2() }

// Remains lists what the cluster has.
func (l *Registration) Remains() []string {
	parts := pick.Map(l.Members, func(m etcd.Member) string { return "etcd's member " + m.String() })
	if l.Object != nil {
		parts = append(parts, "the Node "+l.NodeName)
	}
	if l.Password {
		parts = append(parts, "its node password")
	}
	return parts
}

// Departure takes names out of a working cluster. It holds the quorum rules of every removal.
type Departure struct {
	*View
	// Leaving are in the order in which they must go.
	Leaving []*Registration
	// Voters and APIServers are the healthy ones among the servers that stay.
	Voters, APIServers Nodes
}

// NewDeparture refuses unless the cluster works without the leaving nodes, and after each one of them.
func (s *View) NewDeparture(registrations []*Registration) (*Departure, error) {
	d := &Departure{View: s, Leaving: slices.Clone(registrations)}
	// Members that are down go first: each one that goes lowers the majority, and costs no healthy vote.
	rank := func(l *Registration) int { return len(pick.Where(l.Members, s.HealthyVoter)) }
	slices.SortStableFunc(d.Leaving, func(a, b *Registration) int { return cmp.Compare(rank(a), rank(b)) })
	staying := s.Servers.Where(func(n *Node) bool { return !d.Leaves(n) })
	d.Voters = staying.Where(func(n *Node) bool { return n.Voter != nil && n.Live.Etcd.OK })
	d.APIServers = staying.Where(func(n *Node) bool { return n.IsMember() && n.Live.API.OK })

	useReset := "To take the whole cluster down, use 'drover reset'."
	if s.Servers.Any(func(n *Node) bool { return d.Leaves(n) && n.Renumbered() }) {
		useReset = "To move it to its new address, use 'drover recover'."
	}
	counted := staying.Where(func(n *Node) bool {
		return n.Status != NotJoined && (n.Status != NeedsReplace || len(s.RegistrationOf(n).Members) > 0)
	})
	switch {
	case !counted.Any(func(n *Node) bool { return n.Role.Etcd || n.Role.ExternalDatastore }):
		return nil, fmt.Errorf("the cluster cannot lose its last server: add another first.\n%s", useReset)
	case !counted.Any(func(n *Node) bool { return n.Role.ControlPlane }):
		return nil, fmt.Errorf("the cluster cannot lose its last API server: add another control plane host first.\n%s", useReset)
	}
	if err := d.checkQuorum(); err != nil {
		return nil, err
	}
	if len(d.APIServers) == 0 {
		return nil, errors.New("none of the API servers that would stay is ready; 'drover health' says why")
	}
	return d, nil
}

// CheckAnswers refuses a cluster that cannot say what it holds, or change it.
func (s *View) CheckAnswers() error {
	if err := s.RequireCluster(); err != nil {
		return err
	}
	useRecover := "See 'drover health', and bring the cluster back first."
	if !s.Spec.ExternalDatastore {
		useRecover += " 'drover recover' does that, also for servers with new addresses."
	}
	switch {
	case !s.Spec.ExternalDatastore && (s.State.Members == nil || !s.HasQuorum()):
		return errors.New("etcd has no quorum, or RKE2 runs on none of its members, so nothing can be taken out of the cluster.\n" + useRecover)
	case s.State.Nodes == nil:
		return errors.New("no API server is ready, so nothing can be taken out of the cluster.\n" + useRecover)
	}
	return nil
}

func (d *Departure) Leaves(n *Node) bool {
	return slices.ContainsFunc(d.Leaving, func(l *Registration) bool { return l.Node == n })
}

func (d *Departure) checkQuorum() error {
	left := slices.DeleteFunc(slices.Clone(d.State.Members), func(m etcd.Member) bool { return m.Learner })
	for _, l := range d.Leaving {
		before := len(left)
		left = slices.DeleteFunc(left, etcd.Among(l.Members))
		down := pick.Map(slices.DeleteFunc(slices.Clone(left), d.HealthyVoter), etcd.Member.String)
		if healthy, needed := len(left)-len(down), etcd.Majority(len(left)); len(left) < before && healthy < needed {
			return fmt.Errorf("without %s, etcd would have %d healthy of %s, and it needs %d for quorum. Not known to be healthy: %s.\n"+
				"Bring that back first, or take it out with 'drover node remove --dead'.", l.Label, healthy, words.Count(len(left), "voter"),
				needed, words.List(down))
		}
	}
	return nil
}

// StateAfter is what would be observed once the nodes are forgotten and their hosts cleared.
func (d *Departure) StateAfter() *observe.State {
	after := *d.State
	after.Hosts, after.Nodes, after.NodePasswords = maps.Clone(after.Hosts), maps.Clone(after.Nodes), maps.Clone(after.NodePasswords)
	after.Members = slices.Clone(after.Members)
	for _, l := range d.Leaving {
		delete(after.Nodes, l.NodeName)
		delete(after.NodePasswords, l.NodeName)
		after.Members = slices.DeleteFunc(after.Members, etcd.Among(l.Members))
		host := *l.Node.Live
		host.Membership, host.Etcd, host.API, host.Members = observe.Membership{}, observe.Health{}, observe.Health{}, nil
		host.Units = map[string]observe.Unit{l.Node.Role.Unit(): {State: "inactive"}}
		after.Hosts[l.Node.Host] = &host
	}
	return &after
}

// Stakes gives a sentence for each kind of thing that no other node takes over from a Node. fate is that of its volumes.
func (s *View) Stakes(nodeName, fate string) (sentences []string) {
	if _, registered := s.State.Nodes[nodeName]; registered && s.State.Stakes == nil {
		return []string{"The local volumes of " + nodeName + ", and its pods without a controller, could not be listed."}
	}
	stakes := s.State.Stakes[nodeName]
	if len(stakes.Volumes) > 0 {
		sentences = append(sentences, fmt.Sprintf("These volumes are on %s itself, %s: %s.", nodeName, fate, strings.Join(stakes.Volumes, ", ")))
	}
	if len(stakes.Pods) > 0 {
		sentences = append(sentences, fmt.Sprintf("These pods of %s have no controller, and will not come back: %s.",
			nodeName, strings.Join(stakes.Pods, ", ")))
	}
	return sentences
}

// IsWhole reports whether a leaving node works, or may hold the only copy of a key. Such a one must wait for an unfinished operation.
func (s *View) IsWhole(l *Registration) bool {
	ready := l.Object != nil && l.Object.Ready
	if l.Node == nil || l.Node.Status == Unasked {
		return ready
	}
	return l.Node.IsMember() && (ready && l.Node.Healthy() || l.Node.KeyRotation() != nil)
}

func (s *View) StrayRegistration(name string) *Registration {
	l := &Registration{Label: name, NodeName: name}
	for _, m := range s.StrayMembers() {
		if m.Name == name || m.Address() == name {
			l.NodeName = cmp.Or(m.NodeName(), name)
		}
	}
	l.Members = slices.DeleteFunc(s.StrayMembers(), func(m etcd.Member) bool { return m.NodeName() != l.NodeName && m.Address() != name })
	if object, exists := s.State.Nodes[l.NodeName]; exists {
		l.Object = &object
	}
	l.Password = s.State.NodePasswords[l.NodeName]
	return l
}
