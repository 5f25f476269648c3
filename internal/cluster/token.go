package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

// TokenRotation returns the rotation that a server's record says is under way, or nil.
func (s *View) TokenRotation() *record.TokenRotation {
	if n := s.Servers.First(func(n *Node) bool { return n.Record().TokenRotation != nil }); n != nil {
		return n.Record().TokenRotation
	}
	return nil
}

// serversLackToken reports whether a rotation has left a server without the new token, or a server that cannot say.
// Once none has, converge can give it to the agents.
func (s *View) serversLackToken() bool {
	rotation := s.TokenRotation()
	return rotation != nil && s.Servers.Any(func(n *Node) bool {
		return !n.Reached() ||
			(n.IsMember() && (n.Live.Membership.Tokens.Server != rotation.New || n.Live.Config.Text("token") != rotation.New))
	})
}

// hasHadToken reports whether the saved token is or was the cluster's. Another operator may have rotated it since.
func (s *View) hasHadToken(local observe.Local) bool {
	_, saved := rke2.SplitToken(local.Token)
	var known []string
	for _, n := range s.Servers.Reached() {
		_, configured := rke2.SplitToken(n.Live.Config.Text("token"))
		known = append(known, n.Live.Membership.Tokens.Server, configured)
	}
	// A rotation saves the new token, and keeps the old one, before any server learns of it.
	rotating := slices.ContainsFunc(local.OldTokens, func(old string) bool { return slices.Contains(known, old) })
	if rotation := s.TokenRotation(); rotation != nil {
		known = append(known, rotation.Old, rotation.New)
	}
	return rotating || slices.Contains(known, saved) || slices.Contains(s.RetiredTokens(), record.TokenDigest(saved)) ||
		!slices.ContainsFunc(known, func(token string) bool { return token != "" })
}

// RetiredTokens gathers the digests of the tokens that rotations have replaced.
func (s *View) RetiredTokens() (digests []string) {
	for _, n := range s.Servers {
		digests = append(digests, n.Record().RetiredTokens...)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// CheckTokenNotRetired refuses to bring back a token that was given up, perhaps because it had leaked.
func (s *View) CheckTokenNotRetired(local observe.Local) error {
	if _, wanted := rke2.SplitToken(s.Spec.Token); wanted != "" && s.isRetired(local, wanted) {
		return errors.New("rke2_token has been retired by a rotation, so this checkout of the inventory may be out of date.\n" +
			"Update it, or set rke2_token to a token that was never used.")
	}
	return nil
}

func (s *View) isRetired(local observe.Local, token string) bool {
	return slices.Contains(local.OldTokens, token) || slices.Contains(s.RetiredTokens(), record.TokenDigest(token))
}

// LiveTokens returns the running cluster's tokens, and refuses an inventory that names others.
func (s *View) LiveTokens(local observe.Local) (rke2.Tokens, []error) {
	witness := s.Witness()
	if witness == nil || witness.Live.Membership.Tokens.Server == "" {
		return s.ConfiguredTokens(s.Servers.First((*Node).HoldsCluster))
	}
	live := witness.Live.Membership.Tokens
	var errs []error
	check := func(variable, given, live string) {
		if _, password := rke2.SplitToken(given); given != "" && (password != live || !identity.TokenFits(given, witness.CA())) {
			errs = append(errs, fmt.Errorf("%s differs from the token of the live cluster on %s, and RKE2 would not start with it.\n"+
				"Set it to the live one, or leave it unset. To change the token to it, use 'drover token rotate'.", variable, witness.Host))
		}
	}
	if check("rke2_token", s.Spec.Token, live.Server); len(errs) > 0 {
		errs[0] = cmp.Or(s.CheckTokenNotRetired(local), errs[0])
	}
	check("rke2_agent_token", s.Spec.AgentToken, cmp.Or(live.Agent, live.Server))
	for _, n := range s.Servers {
		if n.IsMember() && n.Live.Membership.Tokens.Server != "" && n.Live.Membership.Tokens.Server != live.Server {
			errs = append(errs, fmt.Errorf("%s and %s hold different tokens, as in the middle of a token rotation. Finish it first",
				witness.Host, n.Host))
		}
	}
	return live, errs
}

// ConfiguredTokens serves a cluster whose token file is gone.
func (s *View) ConfiguredTokens(holder *Node) (rke2.Tokens, []error) {
	var configured rke2.Config
	if holder != nil {
		configured = holder.Live.Config
	}
	tokens := Passwords(cmp.Or(configured.Text("token"), s.Spec.Token), cmp.Or(configured.Text("agent-token"), s.Spec.AgentToken))
	if tokens.Server == "" {
		err := errors.New("the cluster's token is on none of its servers; set rke2_token to the token that it was bootstrapped with")
		return tokens, []error{err}
	}
	return tokens, nil
}

func Passwords(server, agent string) (tokens rke2.Tokens) {
	_, tokens.Server = rke2.SplitToken(server)
	_, tokens.Agent = rke2.SplitToken(agent)
	if tokens.Agent == tokens.Server {
		tokens.Agent = ""
	}
	return tokens
}
