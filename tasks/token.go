package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// tokenRotation returns the rotation that a server's record says is under way, or nil.
func (s *survey) tokenRotation() *record.TokenRotation {
	for _, n := range s.servers {
		if rotation := n.noted().TokenRotation; rotation != nil {
			return rotation
		}
	}
	return nil
}

// serversOweToken reports whether a rotation has left a server without the new token, or a server that cannot say.
// Once none has, converge can give it to the agents.
func (s *survey) serversOweToken() bool {
	rotation := s.tokenRotation()
	return rotation != nil && slices.ContainsFunc(s.servers, func(n *node) bool {
		return !n.host.Reached() || (n.standing == member && (n.host.Membership.Tokens.Server != rotation.New || n.host.Config.Text("token") != rotation.New))
	})
}

// RotateToken plans the change to the inventory's token or, where it names none, to fresh.
func RotateToken(in Input, fresh string) (*Plan, error) {
	c, err := newRoll(in, OpRotateToken)
	if err != nil {
		return nil, err
	}
	begun := c.tokenRotation()
	if err := c.checkAllServersCanTakePart(begun != nil); err != nil {
		return nil, err
	}
	if _, wanted := rke2.SplitToken(c.cluster.Token); begun == nil && wanted != "" && wanted == c.witness().host.Membership.Tokens.Server {
		return c.catchUpAgents(wanted)
	}
	rotation, err := c.chooseTokens(begun, fresh)
	if err != nil {
		return nil, err
	}
	c.plan.Secrets = []string{rotation.Old, rotation.New}
	// Any server can ask the datastore, and give it the token if the one that began has not.
	leader := cmp.Or(pick.First(c.servers, func(n *node) bool { return n.Host == rotation.Leader }), c.witness())
	for _, n := range pick.Where(c.nodes, func(n *node) bool { return n.standing == member }) {
		if err := c.enrolWithToken(n, rotation); err != nil {
			return nil, err
		}
	}
	c.work[leader].turn.begun = true
	c.holdUnreachable()
	if len(c.plan.Held) > 0 {
		c.plan.note("an agent that is left out cannot start with the old token; once it is back, 'drover converge' gives it the new one")
	}

	rotated := c.addTokenChange(leader, rotation, begun == nil)
	// No server can start with the old token any more, so each gets the new one at once, ahead of its turn.
	var configured []string
	for _, n := range c.servers {
		w := c.work[n]
		configured = append(configured, w.addConfigure(c.plan, "", w.record, rotated))
		w.config = fileSet{}
	}
	turns := c.plan.behind(append(configured, rotated), c.addRoll)
	for _, n := range c.servers {
		c.work[n].record.TokenRotation = nil
		c.work[n].record.RetiredTokens = append(c.retiredTokens(), record.TokenDigest(rotation.Old))
		c.work[n].addNote(c.plan, KindFinish, "note that the rotation is over", "converge may run again", turns...)
	}
	return c.plan, nil
}

// catchUpAgents gives the live token to the agents that were away when the servers got it.
func (c *converger) catchUpAgents(live string) (*Plan, error) {
	c.plan.Secrets = []string{live}
	for _, n := range pick.Where(c.agents, func(n *node) bool { return n.standing == member }) {
		if err := c.enrolWithToken(n, &record.TokenRotation{Old: live, New: live}); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(c.agents, c.moves) {
		return nil, errors.New("rke2_token is the live token, so there is nothing to rotate to.\nPut the new token into the inventory, and run this again.")
	}
	c.holdUnreachable()
	c.addRoll()
	return c.plan, nil
}

func (c *converger) chooseTokens(begun *record.TokenRotation, fresh string) (*record.TokenRotation, error) {
	_, wanted := rke2.SplitToken(c.cluster.Token)
	if begun != nil {
		if wanted != "" && wanted != begun.New {
			return nil, errors.New("rke2_token is not the token that the interrupted rotation was changing to; set it back, or unset it, and finish that one first")
		}
		return begun, nil
	}
	if err := c.checkTokenNotRetired(c.in.Local); err != nil {
		return nil, err
	}
	leader := c.witness()
	live := leader.host.Membership.Tokens.Server
	others := pick.Where(c.servers, func(n *node) bool { return n.host.Membership.Tokens.Server != live })
	switch {
	case live == "":
		return nil, fmt.Errorf("%s has no token file; restart it to have one written", leader.Host)
	case len(others) > 0:
		return nil, fmt.Errorf("%s and %s hold different tokens, as in a rotation that was begun by hand; finish that first", leader.Host, words.List(hostsOf(others)))
	case wanted != "" && !rke2.PlainPassword(wanted):
		return nil, errors.New("RKE2 would take the new rke2_token for another kind of token; choose one such as 'openssl rand -hex 32' prints")
	case !leader.host.Install.HasCurl:
		return nil, fmt.Errorf("%s has no curl to give RKE2 the new token with; install it", leader.Host)
	}
	return &record.TokenRotation{Leader: leader.Host, Old: live, New: cmp.Or(wanted, fresh)}, nil
}

// enrolWithToken changes only the token in the file that the node has. An agent that has a token of its own is left alone.
func (c *converger) enrolWithToken(n *node, rotation *record.TokenRotation) error {
	_, have := rke2.SplitToken(n.host.Config.Text("token"))
	// Without an agent token, drover gives an agent the server's. Any other is from before a rotation that it has missed.
	missed := c.witness().host.Membership.Tokens.Agent == "" && !n.host.ConfiguredByOthers()
	if !n.Role.Server() && have != rotation.Old && have != rotation.New && !missed {
		return nil
	}
	config, err := rke2.ParseConfig(n.host.Files[rke2.ConfigPath].Content)
	if _, own := rke2.SplitToken(config.Text("token")); err != nil || own != have || n.host.Record == nil || n.host.Config.Text("token-file") != "" {
		return fmt.Errorf("%s does not take its token from a %s of drover's; run 'drover converge' first, with the live token", n.Host, rke2.ConfigPath)
	}
	config["token"] = rotation.New
	file, err := config.File()
	if err != nil {
		return err
	}
	c.enrol(n, "", changesTo(n.host, file)...)
	return nil
}

// addTokenChange makes sure that neither token can be lost before the datastore gets the new one.
func (c *converger) addTokenChange(leader *node, rotation *record.TokenRotation, fresh bool) string {
	var snapshot string
	if source := pick.First(c.servers, (*node).canSnapshot); fresh && source != nil {
		snapshot = c.plan.add(c.snapshotTask(source, "before-token-rotation", "the rotation encrypts the cluster's keys anew"))
	}
	keep := keepTokens{oldPath: oldTokensPath(c.cluster.Local), old: rotation.Old}
	title := "add the old token to " + keep.oldPath
	if c.cluster.Token == "" {
		keep.saveToken = saveToken{tokenPath(c.cluster.Local), rotation.New}
		title += ", and save the new one as " + keep.path
	}
	saved := c.plan.add(Task{Kind: KindSaveToken, Title: title, Reasons: []string{"a snapshot opens only with the token of its time"}, action: keep}, snapshot)

	// A server gets its new file only after the datastore has changed.
	if slices.ContainsFunc(c.servers, func(n *node) bool { return len(c.work[n].config.changes) == 0 }) {
		return saved
	}
	noted := []string{saved}
	for _, n := range c.servers {
		if w := c.work[n]; w.record.TokenRotation == nil {
			w.record.TokenRotation = rotation
			noted = append(noted, w.addNote(c.plan, KindBegin, "note that a rotation is under way", "so that it can be finished after an interruption", saved))
		}
	}
	change := changeToken{host: leader.Host, data: leader.dataOnHost(), old: rotation.Old, new: rotation.New}
	for _, n := range pick.Where(c.servers, func(n *node) bool { return n.Role.Etcd }) {
		change.members = append(change.members, tokenWitness{n.Host, n.dataOnHost()})
	}
	task := Task{
		Kind: KindRotate, Host: leader.Host, Title: "give the datastore the new token", Reasons: []string{"the token encrypts the cluster's keys there"},
		action: change,
	}
	task.Gates = []engine.Gate{{
		Phrase: "rotate:" + c.plan.ClusterID,
		Loss:   "The old token will no longer join nodes, and every node that has it restarts. Snapshots from before now will still need it.",
	}}
	return c.plan.add(task, noted...)
}
