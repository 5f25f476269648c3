package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// leaver is what the cluster holds under one name, and is to forget.
type leaver struct {
	// label is the name that the operator gave, and nodeName that of the Node.
	label, nodeName string
	// node is nil for a name that the inventory lacks.
	node   *node
	object *kube.Node
	// members has more than one entry after a failed join on top of a lost member.
	members  []etcd.Member
	password bool
}

func (s *survey) leaverOf(n *node) *leaver {
	return &leaver{
		label: n.Host, nodeName: n.Name, node: n, object: n.object, password: s.state.NodePasswords[n.Name],
		// A member at this address that another host holds is not this one's, whatever the inventory says by now.
		members: slices.DeleteFunc(slices.Clone(s.state.Members), func(m etcd.Member) bool {
			holder := s.holderOf(m)
			return !n.answersTo(m) || (holder != nil && holder != n)
		}),
	}
}

func (s *survey) healthyVoter(m etcd.Member) bool {
	holder := s.holderOf(m)
	return !m.Learner && holder != nil && holder.host.Etcd.OK
}

func (l *leaver) reached() bool { return l.node != nil && l.node.host.Reached() }

// known reports whether the cluster has anything to forget.
func (l *leaver) known() bool { return l.object != nil || l.password || len(l.members) > 0 }

// remains lists what the cluster has.
func (l *leaver) remains() []string {
	var parts []string
	for _, m := range l.members {
		parts = append(parts, "etcd's member "+m.String())
	}
	if l.object != nil {
		parts = append(parts, "the Node "+l.nodeName)
	}
	if l.password {
		parts = append(parts, "its node password")
	}
	return parts
}

// among returns a test for being one of those members.
func among(members []etcd.Member) func(etcd.Member) bool {
	return func(m etcd.Member) bool {
		return slices.ContainsFunc(members, func(other etcd.Member) bool { return other.ID == m.ID })
	}
}

// departure takes names out of a working cluster. It holds the quorum rules of every removal.
type departure struct {
	*survey
	// leavers are in the order in which they must go.
	leavers []*leaver
	// voters and apiServers are the healthy ones among the servers that stay.
	voters, apiServers []*node
}

// newDeparture refuses unless the cluster works without the leavers, and after each one of them.
func (s *survey) newDeparture(leavers []*leaver) (*departure, error) {
	d := &departure{survey: s, leavers: slices.Clone(leavers)}
	// Members that are down go first: each one that goes lowers the majority, and costs no healthy vote.
	rank := func(l *leaver) int {
		return len(slices.DeleteFunc(slices.Clone(l.members), func(m etcd.Member) bool { return !s.healthyVoter(m) }))
	}
	slices.SortStableFunc(d.leavers, func(a, b *leaver) int { return cmp.Compare(rank(a), rank(b)) })
	staying := pick.Where(s.servers, func(n *node) bool { return !d.leaves(n) })
	d.voters = pick.Where(staying, func(n *node) bool { return n.voter != nil && n.host.Etcd.OK })
	d.apiServers = pick.Where(staying, func(n *node) bool { return n.standing == member && n.host.API.OK })

	const useReset = "To take the whole cluster down, use 'drover reset'."
	switch could := func(has func(*node) bool) bool {
		return slices.ContainsFunc(staying, func(n *node) bool {
			return has(n) && n.standing != newcomer && (n.standing != outcast || len(s.leaverOf(n).members) > 0)
		})
	}; {
	case !could(func(n *node) bool { return n.Role.Etcd || n.Role.ExternalDatastore }):
		return nil, fmt.Errorf("the cluster cannot lose its last server: add another first.\n%s", useReset)
	case !could(func(n *node) bool { return n.Role.ControlPlane }):
		return nil, fmt.Errorf("the cluster cannot lose its last API server: add another control plane host first.\n%s", useReset)
	}
	if err := d.checkQuorum(); err != nil {
		return nil, err
	}
	if len(d.apiServers) == 0 {
		return nil, errors.New("none of the API servers that would stay is ready; 'drover health' says why")
	}
	return d, nil
}

// checkAnswers refuses a cluster that cannot say what it holds, or change it.
func (s *survey) checkAnswers() error {
	if err := s.requireCluster(); err != nil {
		return err
	}
	switch {
	case !s.cluster.ExternalDatastore && (s.state.Members == nil || !slices.ContainsFunc(s.servers, func(n *node) bool { return n.host.Reached() && n.host.Etcd.OK })):
		return errors.New("etcd has no quorum, or RKE2 runs on none of its members, so nothing can be taken out of the cluster.\nSee 'drover health', and bring the cluster back first.")
	case s.state.Nodes == nil:
		return errors.New("no API server is ready, so nothing can be taken out of the cluster.\nSee 'drover health', and bring the cluster back first.")
	}
	return nil
}

func (d *departure) leaves(n *node) bool {
	return slices.ContainsFunc(d.leavers, func(l *leaver) bool { return l.node == n })
}

func (d *departure) checkQuorum() error {
	left := slices.DeleteFunc(slices.Clone(d.state.Members), func(m etcd.Member) bool { return m.Learner })
	for _, l := range d.leavers {
		before := len(left)
		left = slices.DeleteFunc(left, among(l.members))
		var down []string
		for _, m := range slices.DeleteFunc(slices.Clone(left), d.healthyVoter) {
			down = append(down, m.String())
		}
		if healthy, needed := len(left)-len(down), etcd.Majority(len(left)); len(left) < before && healthy < needed {
			return fmt.Errorf("without %s, etcd would have %d healthy of %s, and it needs %d for quorum. Not known to be healthy: %s.\n"+
				"Bring that back first, or take it out with 'drover node remove --dead'.", l.label, healthy, words.Count(len(left), "voter"), needed, words.List(down))
		}
	}
	return nil
}

// addSnapshot stands before the first voter's removal, and is taken on a server that stays.
func (d *departure) addSnapshot(plan *Plan, name string, needs ...string) (string, error) {
	if !slices.ContainsFunc(d.leavers, func(l *leaver) bool { return etcd.Voters(l.members) > 0 }) {
		return "", nil
	}
	source := pick.First(d.voters, (*node).canSnapshot)
	if source == nil {
		return "", errors.New("RKE2 runs on none of the etcd members that would stay, so no snapshot can be taken first; start it with 'drover converge'")
	}
	return plan.add(d.snapshotTask(source, name, "etcd is about to lose a member"), needs...), nil
}

// addLeave plans the removal of a leaver's etcd members, if it has any.
func (d *departure) addLeave(plan *Plan, l *leaver, gate engine.Gate, needs ...string) string {
	if len(l.members) == 0 {
		return ""
	}
	leave := leaveEtcd{nodeName: l.nodeName, members: l.members, api: hostsOf(d.apiServers), retries: d.cluster.Operations.Removal.EtcdRetries}
	// The voters that leave later still count for this one.
	for _, m := range d.state.Members {
		gone := slices.ContainsFunc(d.leavers[:slices.Index(d.leavers, l)+1], func(other *leaver) bool { return among(other.members)(m) })
		if holder := d.holderOf(m); d.healthyVoter(m) && !gone {
			leave.peers = append(leave.peers, peer{holder.Host, holder.dataOnHost(), m.ID, !d.leaves(holder) && holder.unit().Active()})
		}
	}
	if l.reached() {
		leave.self = &peer{host: l.node.Host, data: l.node.dataOnHost(), serves: l.node.unit().Active()}
	}
	return plan.add(Task{
		Kind: KindLeave, Host: l.label, Title: "remove its etcd member", Reasons: l.remains()[:len(l.members)], Gates: []engine.Gate{gate}, action: leave,
	}, needs...)
}

// addDeleteNode plans the end of a leaver's Node and password. It follows the host's halt: a kubelet that runs registers again.
func (d *departure) addDeleteNode(plan *Plan, l *leaver, gate engine.Gate, needs ...string) string {
	if !l.known() && (!l.reached() || !l.node.host.Membership.Any()) {
		return ""
	}
	forget := deleteNode{nodeName: l.nodeName, api: hostsOf(d.apiServers), tries: d.cluster.Operations.Removal.DeleteNode}
	forget.leavesPassword = slices.ContainsFunc(d.servers, func(n *node) bool { return n.keyRotation() != nil })
	if forget.leavesPassword {
		plan.note("Secrets may be unreadable, so the node password of %s may stay; remove it again after 'drover secrets rotate'", l.label)
	}
	if l.reached() && l.node.Role.Server() {
		forget.hostname = l.node.host.Facts.Hostname
	}
	if l.node == nil || l.node.Role.Etcd || len(l.members) > 0 {
		forget.etcd = hostsOf(d.voters)
	}
	return plan.add(Task{
		Kind: KindDeleteNode, Host: l.label, Title: "delete the Node and its password", Gates: []engine.Gate{gate},
		Reasons: []string{"the name is free only when etcd's list, the Nodes and the password Secrets all lack it"}, action: forget,
	}, needs...)
}
