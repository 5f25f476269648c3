package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// ErrSplit is an inventory whose servers are not all of one cluster.
var ErrSplit = errors.New("the servers belong to different clusters")

// ClusterID returns the ID that gates ask for. Blank is claimed only when every server has answered.
func ClusterID(cluster *spec.Cluster, state *observe.State) (string, error) {
	s := newSurvey(cluster, state)
	if s.restoreUnderWay() != nil {
		return s.id(), nil
	}
	if err := s.checkServersAgree(); err != nil {
		return "", err
	}
	if s.caHash() == "" {
		if silent := s.silentServers(); len(silent) > 0 {
			return "", fmt.Errorf("no server that answered has a cluster, but %s did not answer:\n%w", words.List(hostsOf(silent)), errorsOf(silent))
		}
	}
	return observe.ID(s.caHash()), nil
}

// checkServersAgree refuses servers of different clusters: other CAs or, after a reset, other etcd clusters under one CA.
func (s *survey) checkServersAgree() error {
	var hashes []string
	hosts := map[string][]string{}
	for _, n := range s.servers {
		if n.host.Reached() && n.host.Membership.CAHash != "" {
			hash := n.host.Membership.CAHash
			if hosts[hash] == nil {
				hashes = append(hashes, hash)
			}
			hosts[hash] = append(hosts[hash], n.Host)
		}
	}
	const advice = "keep one cluster's servers in this inventory; take the others out of it, or wipe them if their cluster is of no value."
	if len(hashes) > 1 {
		var parts []string
		for _, hash := range hashes {
			parts = append(parts, fmt.Sprintf("%s in cluster %s", words.List(hosts[hash]), observe.ID(hash)))
		}
		// This is asked before etcd is read, so a rotation cannot be told from a split.
		return fmt.Errorf("%w: %s.\nIf the CA is being rotated, wipe none: restart %s on those with the old one, one at a time.\nOtherwise, %s",
			ErrSplit, strings.Join(parts, "; "), rke2.ServerUnit, advice)
	}
	listing := pick.Where(s.servers, func(n *node) bool { return n.host.Reached() && n.host.Members != nil })
	for _, n := range listing {
		if !n.sharesEtcd(listing[0]) {
			return fmt.Errorf("%w: %s and %s share a CA, but are not members of one etcd.\nSo %s", ErrSplit, listing[0].Host, n.Host, advice)
		}
	}
	return nil
}

// sharesEtcd compares two hosts that list etcd's members. A reset leaves its server with its old member ID, so a member
// in common is not enough: of two that each have a quorum, each must list the other.
func (n *node) sharesEtcd(other *node) bool {
	lists := func(a, b *node) bool {
		return slices.ContainsFunc(a.host.Members, func(m etcd.Member) bool { return m.Name == "" || m.Name == b.host.Membership.EtcdName })
	}
	bothWork := n != other && n.host.Etcd.OK && other.host.Etcd.OK
	return slices.ContainsFunc(n.host.Members, among(other.host.Members)) && (!bothWork || (lists(n, other) && lists(other, n)))
}

// checkAgentsAgree refuses an agent that belongs to another cluster.
func (s *survey) checkAgentsAgree() []error {
	var errs []error
	ours := s.caHash()
	for _, n := range s.agents {
		if n.host.Reached() && n.host.Membership.CAHash != "" && n.host.Membership.CAHash != ours {
			errs = append(errs, fmt.Errorf("%s %s", n.Host, preflight.OtherCA(n.Node, s.state, ours)))
		}
	}
	return errs
}

// liveTokens returns the running cluster's tokens, and refuses an inventory that names others.
func (s *survey) liveTokens(local Local) (rke2.Tokens, []error) {
	witness := s.witness()
	if witness == nil || witness.host.Membership.Tokens.Server == "" {
		return s.configuredTokens(pick.First(s.servers, (*node).holdsCluster))
	}
	live := witness.host.Membership.Tokens
	var errs []error
	check := func(variable, given, live string) {
		hash, password := rke2.SplitToken(given)
		if given != "" && (password != live || (hash != "" && hash != s.caHash())) {
			errs = append(errs, fmt.Errorf("%s differs from the token of the live cluster on %s, and RKE2 would not start with it.\nSet it to the live one, or leave it unset. To change the token to it, use 'drover token rotate'.", variable, witness.Host))
		}
	}
	if check("rke2_token", s.cluster.Token, live.Server); len(errs) > 0 {
		errs[0] = cmp.Or(s.checkTokenNotRetired(local), errs[0])
	}
	check("rke2_agent_token", s.cluster.AgentToken, cmp.Or(live.Agent, live.Server))
	for _, n := range s.servers {
		if n.standing == member && n.host.Membership.Tokens.Server != "" && n.host.Membership.Tokens.Server != live.Server {
			errs = append(errs, fmt.Errorf("%s and %s hold different tokens, as in the middle of a token rotation. Finish it first", witness.Host, n.Host))
		}
	}
	return live, errs
}

// configuredTokens serves a cluster whose token file is gone.
func (s *survey) configuredTokens(holder *node) (rke2.Tokens, []error) {
	var configured rke2.Config
	if holder != nil {
		configured = holder.host.Config
	}
	tokens := passwords(cmp.Or(configured.Text("token"), s.cluster.Token), cmp.Or(configured.Text("agent-token"), s.cluster.AgentToken))
	if tokens.Server == "" {
		return tokens, []error{errors.New("the cluster's token is on none of its servers; set rke2_token to the token that it was founded with")}
	}
	return tokens, nil
}

func passwords(server, agent string) (tokens rke2.Tokens) {
	_, tokens.Server = rke2.SplitToken(server)
	_, tokens.Agent = rke2.SplitToken(agent)
	if tokens.Agent == tokens.Server {
		tokens.Agent = ""
	}
	return tokens
}

// id is what gates ask for. A restore changes the CAs half-way, and keeps the ID until it is over.
func (s *survey) id() string {
	if mark := s.restoreUnderWay(); mark != nil {
		return mark.ClusterID
	}
	return observe.ID(s.caHash())
}

// checkOneCluster refuses servers that are not one settled cluster. In the middle of a restore some hold the old data and
// some the new, and the leader may have neither: starting any of them could split the cluster, or found an empty one.
func (s *survey) checkOneCluster() error {
	switch mark := s.restoreUnderWay(); {
	case mark == nil:
		return s.checkServersAgree()
	case mark.Copy:
		return copyError(mark)
	default:
		return s.unfinished()
	}
}

// RequireCluster refuses hosts that hold no cluster, or more than one.
func RequireCluster(cluster *spec.Cluster, state *observe.State) error {
	return newSurvey(cluster, state).requireCluster()
}

func (s *survey) requireCluster() error {
	if err := s.checkOneCluster(); err != nil || s.exists() {
		return err
	}
	return errors.Join(errors.New("no server that answered holds a cluster; 'drover converge' builds one"), errorsOf(s.silentServers()))
}
