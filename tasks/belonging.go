package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// ExpectedID is the cluster that an inventory is for, by its pin or else by the kubeconfig beside it. It may be empty.
func ExpectedID(cluster *spec.Cluster, local Local) string {
	if hash := kube.KubeconfigCA(local.Kubeconfig); cluster.ID == "" && hash != "" {
		return observe.ID(hash)
	}
	return cluster.ID
}

// checkInventoryIsOfCluster refuses servers of another cluster than the inventory's. Blank hosts are of none.
func (s *survey) checkInventoryIsOfCluster(local Local) error {
	id, expected := s.id(), ExpectedID(s.cluster, local)
	mark := s.restoreUnderWay()
	if id == observe.Blank || mark != nil && (mark.Copy || expected == observe.ID(mark.Snapshot.CAHash)) {
		return nil
	}
	// Of servers that are in several clusters, one is enough. Only a reset gets this far with them.
	if s.checkServersAgree() != nil && slices.ContainsFunc(s.servers, func(n *node) bool {
		return n.host.Reached() && observe.ID(n.host.Membership.CAHash) == expected
	}) {
		return nil
	}
	var evidence string
	switch {
	case s.cluster.ID != "" && s.cluster.ID != id:
		evidence = "rke2_cluster_id is " + s.cluster.ID
	case s.cluster.ID != "":
		return nil
	case expected != "" && expected != id:
		evidence = kubeconfigPath(s.cluster.Local) + " is of cluster " + expected
	case mark == nil && s.cluster.Token == "" && local.TokenStored && !s.hasHadToken(local):
		evidence = tokenPath(s.cluster.Local) + " is no token of that cluster"
	default:
		return nil
	}
	return fmt.Errorf("this inventory's servers are cluster %s, but %s.\n"+
		"Check the hosts' addresses. Only if the inventory is meant for cluster %[1]s, set rke2_cluster_id: \"%[1]s\".", id, evidence)
}

// hasHadToken reports whether the saved token is or was the cluster's. Another operator may have rotated it since.
func (s *survey) hasHadToken(local Local) bool {
	_, saved := rke2.SplitToken(local.Token)
	var known []string
	for _, n := range pick.Where(s.servers, func(n *node) bool { return n.host.Reached() }) {
		_, configured := rke2.SplitToken(n.host.Config.Text("token"))
		known = append(known, n.host.Membership.Tokens.Server, configured)
	}
	// A rotation saves the new token, and keeps the old one, before any server learns of it.
	rotating := slices.ContainsFunc(local.OldTokens, func(old string) bool { return slices.Contains(known, old) })
	if rotation := s.tokenRotation(); rotation != nil {
		known = append(known, rotation.Old, rotation.New)
	}
	return rotating || slices.Contains(known, saved) || slices.Contains(s.retiredTokens(), record.TokenDigest(saved)) ||
		!slices.ContainsFunc(known, func(token string) bool { return token != "" })
}

// retiredTokens gathers the digests of the tokens that rotations have replaced.
func (s *survey) retiredTokens() (digests []string) {
	for _, n := range s.servers {
		digests = append(digests, n.noted().RetiredTokens...)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// checkTokenNotRetired refuses to bring back a token that was given up, perhaps because it had leaked.
func (s *survey) checkTokenNotRetired(local Local) error {
	if _, wanted := rke2.SplitToken(s.cluster.Token); wanted != "" && s.isRetired(local, wanted) {
		return errors.New("rke2_token has been retired by a rotation, so this checkout of the inventory may be out of date.\n" +
			"Update it, or set rke2_token to a token that was never used.")
	}
	return nil
}

func (s *survey) isRetired(local Local, token string) bool {
	return slices.Contains(local.OldTokens, token) || slices.Contains(s.retiredTokens(), record.TokenDigest(token))
}

// checkMajorityListed refuses an inventory that has only strayed into a working cluster. A member's name proves nothing:
// two clusters' servers are often called alike.
func (s *survey) checkMajorityListed() error {
	if !s.hasQuorum() {
		return nil
	}
	missing := pick.Where(s.state.Members, func(m etcd.Member) bool {
		return !m.Learner && s.holderOf(m) == nil && !slices.ContainsFunc(s.servers, func(n *node) bool {
			return n.hasAddress(m.Address()) || !n.host.Reached() && len(n.IPs) == 0 && n.answersTo(m)
		})
	})
	if voters := etcd.Voters(s.state.Members); voters > 0 && voters-len(missing) < etcd.Majority(voters) {
		return fmt.Errorf("etcd of cluster %s is healthy, and this inventory lacks %d of its %d members: %s.\n"+
			"Check the hosts' addresses, or put those servers into the inventory.", s.id(), len(missing), voters, describeMembers(missing))
	}
	return nil
}

func (s *survey) hasQuorum() bool {
	return slices.ContainsFunc(s.servers, func(n *node) bool { return n.host.Reached() && n.host.Etcd.OK })
}

func describeMembers(members []etcd.Member) string {
	var names []string
	for _, m := range members {
		names = append(names, cmp.Or(m.NodeName(), "one")+" at "+m.Address())
	}
	return words.List(names)
}

// runsAs is the name under which a host that answered has registered, whatever the inventory calls it.
func (n *node) runsAs() string {
	if n.host.Membership.CAHash == "" || n.host.Config == nil {
		return n.Name
	}
	return n.host.Config.NodeName(n.host.Facts.Hostname)
}

// checkAddresses refuses a host whose address leads to another of the cluster's nodes.
func (s *survey) checkAddresses() error {
	var errs []error
	for _, n := range s.nodes {
		if !n.host.Reached() || n.runsAs() == n.Name {
			continue
		}
		_, registered := s.state.Nodes[n.runsAs()]
		if registered && n.object != nil || slices.ContainsFunc(s.nodes, func(other *node) bool { return other.Name == n.runsAs() }) {
			errs = append(errs, fmt.Errorf("the host at %s's address runs as the node %s; check its address", n.Host, n.runsAs()))
		}
	}
	return errors.Join(errs...)
}

// isAt reports whether a Node's address is this host's.
func (n *node) isAt(object kube.Node) bool {
	return slices.ContainsFunc(object.Addresses, func(address string) bool {
		return n.hasAddress(address) || n.host.Reached() &&
			slices.ContainsFunc(n.host.Facts.Addresses, func(own spec.Address) bool { return own.Prefix.Addr().String() == address })
	})
}

// checkNotElsewhere refuses to take a blank host for a node that runs at another address.
func (n *node) checkNotElsewhere() error {
	if !n.host.Reached() || n.host.Membership.Any() || n.object == nil || !n.object.Ready || n.object.Addresses == nil || n.isAt(*n.object) {
		return nil
	}
	return fmt.Errorf("the Node %s is Ready at %s, and the host that the inventory names has never been in the cluster.\n"+
		"Check its address. If the old machine is to go, remove it under its own address, or power it off and wait until it is NotReady.",
		n.Name, words.List(n.object.Addresses))
}
