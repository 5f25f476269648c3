package node

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/words"
)

func (request Removal) find(s *cluster.View, name string) (*cluster.Registration, error) {
	n := s.Nodes.First(func(n *cluster.Node) bool { return n.Host == name }, func(n *cluster.Node) bool { return n.Name == name })
	if n == nil {
		l := s.StrayRegistration(name)
		switch {
		case !l.Known():
			return nil, fmt.Errorf("neither the inventory's role groups nor the cluster have %s; 'drover health' lists what they have", name)
		case !request.Dead:
			return nil, fmt.Errorf("%s is in the cluster but in none of the inventory's role groups, so it cannot be drained and wiped.\n"+
				"Put it back for its removal, or add --dead if the host is gone.", name)
		}
		return l, nil
	}
	switch {
	case n.Status == cluster.Unreachable && !request.Dead:
		return nil, fmt.Errorf("%w\nIf %s is gone for good, add --dead (for a playbook, -e reset_nodes=false).", n.Live.Err, n.Host)
	case !n.Reached():
	case n.Identity().Outside(s.Identity()):
		return nil, fmt.Errorf("%s belongs to cluster %s, and these servers are cluster %s; check its address",
			n.Host, n.Identity().ID(), s.Identity().ID())
	case n.Identity().Known() && n.Live.Config != nil:
		// The host knows best what it is called.
		running := n.RunsAs()
		if _, registered := s.State.Nodes[running]; registered && running != n.Name {
			l := s.RegistrationOf(n)
			l.NodeName, l.Object, l.Password = running, new(s.State.Nodes[running]), s.State.NodePasswords[running]
			return l, nil
		}
	}
	return s.RegistrationOf(n), n.CheckNotElsewhere()
}

// drains is true where pods may still run.
func (r remover) drains(l *cluster.Registration) bool {
	if l.Object == nil || l.Node == nil {
		return false
	}
	return (l.Reached() && l.Node.Live.Membership.Any()) || (l.Node.Status == cluster.Unasked && l.Object.Ready)
}

func (r remover) gate(l *cluster.Registration) engine.Gate {
	var loss []string
	if l.Known() {
		loss = append(loss, fmt.Sprintf("Cluster %s loses %s.", r.plan.ClusterID, words.List(l.Remains())))
	}
	switch {
	case l.HasRKE2() && l.Node.Role.Etcd:
		loss = append(loss, "RKE2 is uninstalled from "+l.Label+", with its local snapshots and its pods' local data.")
	case l.HasRKE2():
		loss = append(loss, "RKE2 is uninstalled from "+l.Label+", with its pods' local data.")
	case !l.Reached():
		loss = append(loss, l.Label+" itself is not touched, and keeps the cluster's token. "+
			"If RKE2 runs there, now or later, it may come back: power it off or wipe it.")
	}
	if l.Object != nil && !r.drains(l) {
		loss = append(loss, "It is not drained: its pods are deleted with the Node, whatever their disruption budgets say.")
	}
	loss = append(loss, r.Stakes(l.NodeName, "and are lost to the cluster")...)
	if endpoint := r.Spec.Endpoint; endpoint.ExternalBalancer && l.IsServer() {
		loss = append(loss, fmt.Sprintf("Take %s out of the balancer at %s first.", l.Label, cmp.Or(endpoint.API, endpoint.Registration)))
	}
	return engine.Gate{Phrase: "remove:" + l.Label, Loss: strings.Join(loss, "\n")}
}

func (r remover) advise() {
	var listed []string
	voters := etcd.Voters(r.State.Members)
	for _, l := range r.Leaving {
		voters -= etcd.Voters(l.Members)
		if l.Node != nil {
			listed = append(listed, l.Label)
		}
	}
	if voters != etcd.Voters(r.State.Members) && voters%2 == 0 {
		r.plan.Note("etcd will have %d voters, which survive no more failures than %d would", voters, voters-1)
	}
	if len(listed) > 0 {
		r.plan.Note("take %s out of the inventory's role groups afterwards, or converge will join it again", words.List(listed))
	}
}
