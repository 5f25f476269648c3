package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// ChooseBootstrapServer returns the server to bootstrap a cluster on, if bootstrapping one cannot shadow an earlier cluster.
// A start without etcd data and without a server to join makes a new cluster, so this is the only guard.
func (s *View) ChooseBootstrapServer() (*Node, []error) {
	if silent := s.Servers.Where(func(n *Node) bool { return !n.Reached() }); len(silent) == len(s.Servers) {
		return nil, []error{fmt.Errorf("no server can be reached:\n%w", silent.Err())}
	} else if len(silent) > 0 {
		return nil, []error{fmt.Errorf("no cluster is bootstrapped while a server that might hold one does not answer; fix %s first:\n%w",
			silent.List(), silent.Err())}
	}
	// An interrupted first run is continued where it began.
	first := s.Servers.First(
		func(n *Node) bool { return n.Bootstrapping() && (n.Role.Etcd || n.Role.ExternalDatastore) },
		func(n *Node) bool { return n.hasPlacedCAs() && n.Host == s.Spec.BootstrapHost },
		func(n *Node) bool { return n.hasPlacedCAs() && (n.Role.Etcd || n.Role.ExternalDatastore) },
		func(n *Node) bool { return n.Host == s.Spec.BootstrapHost })
	if first == nil {
		return nil, []error{errors.New("the inventory has no server that could bootstrap a cluster")}
	}
	if s.Spec.ExternalDatastore {
		return first, nil // the datastore decides, by its token, whether a cluster exists
	}

	var errs []error
	var traces []string
	for _, n := range s.Nodes.Reached() {
		m := n.Live.Membership
		if n == first && n.Bootstrapping() {
			m.Identity, m.NodePassword = identity.Cluster{}, false
		}
		if m.Any() {
			traces = append(traces, n.Host+" has "+describeTraces(m))
		}
	}
	if len(traces) > 0 {
		errs = append(errs, fmt.Errorf(`no server has etcd data, yet these hosts have been in a cluster, so bootstrapping a new one is refused:
%s
If a disk with etcd's data is not mounted, mount it.
To get that cluster back, leave them as they are and run 'drover recover', or 'drover snapshot restore' with a bundle.
Only to give it up and start afresh, run 'drover reset'; that deletes their snapshots too.`, strings.Join(words.Cap(traces, 10), "\n")))
	}
	if count := len(s.Servers.Etcd()); count%2 == 0 && !s.Spec.Operations.Preflight.WarnOnly {
		errs = append(errs, fmt.Errorf("a cluster is not bootstrapped with %d etcd members: they survive no more failures than %d. "+
			"Add or remove one", count, count-1))
	}
	if hash, _ := rke2.SplitToken(s.Spec.Token); hash != "" {
		errs = append(errs, errors.New("rke2_token is in the full form, which names an existing cluster's CA, yet no server has a cluster.\n"+
			"Check the inventory's hosts; for a new cluster, give only the password after the last colon"))
	}
	return first, errs
}

func describeTraces(m observe.Membership) string {
	var traces []string
	for _, trace := range []struct {
		present bool
		name    string
	}{
		{m.Identity.Known(), "the CA of cluster " + m.Identity.ID()},
		{m.NodePassword, "a node password"},
		{m.Snapshots, "etcd snapshots"},
		{m.EtcdData, "the data of a removed etcd member"},
	} {
		if trace.present {
			traces = append(traces, trace.name)
		}
	}
	return words.List(traces)
}

// BootstrapTokens keeps the token of an interrupted first run, which may have been another operator's.
// save says that it is not yet in the credentials folder.
func (s *View) BootstrapTokens(first *Node, local observe.Local) (tokens rke2.Tokens, save bool) {
	begun := ""
	if first.Bootstrapping() {
		begun = first.Live.Config.Text("token")
	}
	own := local.Token
	if s.isRetired(local, own) {
		own = local.FreshToken
	}
	tokens = Passwords(cmp.Or(s.Spec.Token, begun, own), s.Spec.AgentToken)
	return tokens, s.Spec.Token == "" && (!local.TokenStored || own != local.Token)
}
