package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// expectedID is the cluster that an inventory is for, by its pin or else by the kubeconfig beside it. It may be empty.
func expectedID(cluster *spec.Cluster, local observe.Local) string {
	if of := kube.KubeconfigIdentity(local.Kubeconfig); cluster.ID == "" && of.Known() {
		return of.ID()
	}
	return cluster.ID
}

// checkInventoryIsOfCluster refuses servers of another cluster than the inventory's. Blank hosts are of none.
func (s *View) checkInventoryIsOfCluster(local observe.Local) error {
	id, expected := s.ID(), expectedID(s.Spec, local)
	mark := s.RestoreUnderWay()
	if id == identity.Blank || mark != nil && (mark.Copy || expected == mark.Snapshot.Identity.ID()) {
		return nil
	}
	// Of servers that are in several clusters, one is enough. Only a reset gets this far with them.
	if s.CheckServersAgree() != nil && s.Servers.Any(func(n *Node) bool { return n.Identity().HasID(expected) }) {
		return nil
	}
	var evidence string
	switch {
	case s.Spec.ID != "" && s.Spec.ID != id:
		evidence = "rke2_cluster_id is " + s.Spec.ID
	case s.Spec.ID != "":
		return nil
	case expected != "" && expected != id:
		evidence = s.Spec.Local.KubeconfigPath() + " is of cluster " + expected
	case mark == nil && s.Spec.Token == "" && local.TokenStored && !s.hasHadToken(local):
		evidence = s.Spec.Local.TokenPath() + " is no token of that cluster"
	default:
		return nil
	}
	return fmt.Errorf("this inventory's servers are cluster %s, but %s.\n"+
		"Check the hosts' addresses. Only if the inventory is meant for cluster %[1]s, set rke2_cluster_id: \"%[1]s\".", id, evidence)
}

// checkMajorityListed refuses an inventory that has only strayed into a working cluster. A member's name proves nothing:
// two clusters' servers are often called alike.
func (s *View) checkMajorityListed() error {
	if !s.HasQuorum() {
		return nil
	}
	missing := pick.Where(s.State.Members, func(m etcd.Member) bool {
		return !m.Learner && s.HolderOf(m) == nil && !s.Servers.Any(func(n *Node) bool {
			return n.HasAddress(m.Address()) || !n.Reached() && len(n.IPs) == 0 && n.answersTo(m)
		})
	})
	if voters := etcd.Voters(s.State.Members); voters > 0 && voters-len(missing) < etcd.Majority(voters) {
		return fmt.Errorf("etcd of cluster %s is healthy, and this inventory lacks %d of its %d members: %s.\n"+
			"Check the hosts' addresses, or put those servers into the inventory.", s.ID(), len(missing), voters, describeMembers(missing))
	}
	return nil
}

func describeMembers(members []etcd.Member) string {
	return words.List(pick.Map(members, func(m etcd.Member) string { return cmp.Or(m.NodeName(), "one") + " at " + m.Address() }))
}

// RunsAs is the name under which a host that answered has registered, whatever the inventory calls it.
func (n *Node) RunsAs() string {
	if !n.Identity().Known() || n.Live.Config == nil {
		return n.Name
	}
	return n.Live.Config.NodeName(n.Live.Facts.Hostname)
}

// checkAddresses refuses a host whose address leads to another of the cluster's nodes.
func (s *View) checkAddresses() error {
	var errs []error
	for _, n := range s.Nodes {
		if !n.Reached() || n.RunsAs() == n.Name {
			continue
		}
		_, registered := s.State.Nodes[n.RunsAs()]
		if registered && n.Object != nil || s.Nodes.Any(func(other *Node) bool { return other.Name == n.RunsAs() }) {
			errs = append(errs, fmt.Errorf("the host at %s's address runs as the node %s; check its address", n.Host, n.RunsAs()))
		}
	}
	return errors.Join(errs...)
}

// isAt reports whether a Node's address is this host's.
func (n *Node) isAt(object kube.Node) bool {
	return slices.ContainsFunc(object.Addresses, func(address string) bool {
		return n.HasAddress(address) || n.Reached() &&
			slices.ContainsFunc(n.Live.Facts.Addresses, func(own spec.Address) bool { return own.Prefix.Addr().String() == address })
	})
}

// CheckNotElsewhere refuses to take a blank host for a node that runs at another address.
func (n *Node) CheckNotElsewhere() error {
	if !n.Reached() || n.Live.Membership.Any() || n.Object == nil || !n.Object.Ready || n.Object.Addresses == nil || n.isAt(*n.Object) {
		return nil
	}
	return fmt.Errorf("the Node %s is Ready at %s, and the host that the inventory names has never been in the cluster.\n"+
		"Check its address. If the old machine is to go, remove it under its own address, or power it off and wait until it is NotReady.",
		n.Name, words.List(n.Object.Addresses))
}
