package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// chooseFounder returns the server to found a cluster on, if founding one cannot shadow an earlier cluster.
// A start without etcd data and without a server to join makes a new cluster, so this is the only guard.
func (s *survey) chooseFounder() (*node, []error) {
	if silent := pick.Where(s.servers, func(n *node) bool { return !n.host.Reached() }); len(silent) == len(s.servers) {
		return nil, []error{fmt.Errorf("no server can be reached:\n%w", errorsOf(silent))}
	} else if len(silent) > 0 {
		return nil, []error{fmt.Errorf("no cluster is founded while a server that might hold one does not answer; mend %s first:\n%w",
			words.List(hostsOf(silent)), errorsOf(silent))}
	}
	// An interrupted first run is continued where it began.
	founder := pick.First(s.servers,
		func(n *node) bool { return n.founding() && (n.Role.Etcd || n.Role.ExternalDatastore) },
		func(n *node) bool { return n.Host == s.cluster.BootstrapHost })
	if founder == nil {
		return nil, []error{errors.New("the inventory has no server that could found a cluster")}
	}
	if s.cluster.ExternalDatastore {
		return founder, nil // the datastore decides, by its token, whether a cluster exists
	}

	var errs []error
	var traces []string
	for _, n := range s.nodes {
		if !n.host.Reached() {
			continue
		}
		m := n.host.Membership
		if n == founder && n.founding() {
			m.CAHash, m.NodePassword = "", false
		}
		if m.Any() {
			traces = append(traces, n.Host+" has "+describeTraces(m))
		}
	}
	if len(traces) > 0 {
		errs = append(errs, fmt.Errorf(`no server has etcd data, yet these hosts have been in a cluster, so founding a new one is refused:
%s
If a disk with etcd's data is not mounted, mount it.
To get that cluster back, leave them as they are and run 'drover recover', or 'drover snapshot restore' with a bundle.
Only to give it up and start afresh, run 'drover reset'; that deletes their snapshots too.`, strings.Join(words.Cap(traces, 10), "\n")))
	}
	if count := len(pick.Where(s.servers, func(n *node) bool { return n.Role.Etcd })); count%2 == 0 && !s.cluster.Operations.Preflight.WarnOnly {
		errs = append(errs, fmt.Errorf("a cluster is not founded with %d etcd members: they survive no more failures than %d. Add or remove one", count, count-1))
	}
	if hash, _ := rke2.SplitToken(s.cluster.Token); hash != "" {
		errs = append(errs, errors.New("rke2_token is in the full form, which names an existing cluster's CA, yet no server has a cluster.\nCheck the inventory's hosts; for a new cluster, give only the password after the last colon"))
	}
	return founder, errs
}

func describeTraces(m observe.Membership) string {
	var traces []string
	for _, trace := range []struct {
		present bool
		name    string
	}{
		{m.CAHash != "", "the CA of cluster " + observe.ID(m.CAHash)},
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

// foundingTokens keeps the token of an interrupted first run, which may have been another operator's.
// save says that it is not yet in the credentials folder.
func (s *survey) foundingTokens(founder *node, local Local) (tokens rke2.Tokens, save bool) {
	begun := ""
	if founder.founding() {
		begun = founder.host.Config.Text("token")
	}
	own := local.Token
	if s.isRetired(local, own) {
		own = local.FreshToken
	}
	tokens = passwords(cmp.Or(s.cluster.Token, begun, own), s.cluster.AgentToken)
	return tokens, s.cluster.Token == "" && (!local.TokenStored || own != local.Token)
}
