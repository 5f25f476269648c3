package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// rebuild plans converge's work for hosts that are all stopped, of which the leader has the cluster's data and no other
// server any. It then puts in the steps that make this so. In order:
//
//	stage everything, save the present state, note the restore (leader first), halt all servers,
//	reset and start the leader, clear and join each other server, restart the agents, verify, end the note (leader last).
//
// So until the leader is up with the new data, every other server has its old data in place.
func (b *rebuilder) rebuild() (*Rebuild, error) {
	c, err := b.convergeAfterwards()
	if err != nil {
		return nil, err
	}
	b.addTurnSteps(c)
	if b.mark.Copy {
		c.addServers()
	} else {
		admitted := b.addAdmission(c)
		c.addServers()
		c.serversRestarted = append(c.serversRestarted, admitted)
		c.addAgents()
		b.addProof(c)
	}
	c.plan.afterStaging(func(downloads ...string) string { return b.addOpening(c.plan, downloads) })
	b.guardProtections(c.plan)
	// Whatever is left to do, it is done under the gate.
	c.plan.Tasks[0].Gates = append(c.plan.Tasks[0].Gates, b.gate())
	if slices.ContainsFunc(c.plan.Held, func(hold Hold) bool { return hold.Unreachable }) {
		c.plan.note("do not run this again for a host that is left out; docs/outage.md says how it comes back")
	}
	rebuild := &Rebuild{Plan: c.plan, Mark: *b.mark}
	if b.mark.ClusterID != observe.Blank {
		rebuild.OldData = oldDataDir(rke2.DataDir(b.leader.DataDir), b.mark)
	}
	return rebuild, nil
}

// gone reports whether a host is left out of the new cluster.
func (b *rebuilder) gone(n *node) bool {
	return n.standing == unreachable && (n.Role.Server() || b.givesUp(n))
}

// owes reports whether a host has yet to give up its earlier state.
func (b *rebuilder) owes(n *node) bool { return n.host.Reached() && !n.through(b.mark) }

func (b *rebuilder) convergeAfterwards() (*converger, error) {
	in := b.in
	in.Cluster, in.State = b.clusterWithout(b.gone), b.stateAfterwards()
	c := newConverger(in, OpRestore)
	c.plan.ClusterID, c.plan.Notes, c.inRestore = b.mark.ClusterID, b.notes, true
	c.tokens = rke2.Tokens{Server: b.mark.Token, Agent: b.mark.AgentToken}
	measure := c.measure
	if b.Flaws != nil {
		measure = func() []error { return b.measureKeepingFiles(c) }
	}
	if errs := measure(); len(errs) > 0 {
		return nil, multierror.Append(nil, errs...)
	}
	if !slices.ContainsFunc(c.servers, func(n *node) bool { return n.Role.ControlPlane }) {
		return nil, errors.New("no control plane host is left; put one into the group kube_control_plane")
	}
	c.holdBack()
	for _, n := range pick.Where(b.servers, b.gone) {
		if !b.givesUp(n) {
			c.plan.Held = append(c.plan.Held, n.unreachableHold())
		}
	}
	return c, nil
}

// stateAfterwards is what would be observed between the leader's reset and its start, had the others been cleared by then.
// It has no Nodes, since those of the old cluster say nothing of the new one.
func (b *rebuilder) stateAfterwards() *observe.State {
	after := &observe.State{Hosts: maps.Clone(b.state.Hosts)}
	if b.leader.through(b.mark) {
		after.Members = b.leader.host.Members
	}
	for _, n := range pick.Where(b.nodes, func(n *node) bool { return n.host.Reached() }) {
		host := *n.host
		after.Hosts[n.Host], host.Record = &host, new(n.noted())
		if n.Role.Server() {
			host.Record.Restore = b.mark
		}
		if host.Files = maps.Clone(host.Files); b.mark.Snapshot.Source != "" {
			delete(host.Files, record.DatastorePath)
		}
		if !b.owes(n) {
			continue
		}
		host.Record.Founding, host.Record.TokenRotation, host.Record.KeyRotation, host.Record.CertificateRotation = false, nil, nil, nil
		// Another cluster's data was never declared disposable.
		host.Record.Disposable = n.Role.Server() && b.sameCluster() && slices.ContainsFunc(b.servers, func(n *node) bool { return n.noted().Disposable })
		host.Etcd, host.API, host.Members = observe.Health{}, observe.Health{}, nil
		host.Units = map[string]observe.Unit{n.Role.Unit(): {State: "inactive"}}
		delete(host.Files, rke2.KubeconfigPath)
		if n == b.leader {
			host.Membership = observe.Membership{CAHash: cmp.Or(b.mark.Snapshot.CAHash, host.Membership.CAHash), Server: true, NodePassword: true, EtcdData: true}
		} else if n.Role.Server() {
			host.Membership = observe.Membership{}
		}
	}
	return after
}

// measureKeepingFiles changes only a node's tokens and the server that it joins, since the inventory cannot be trusted.
func (b *rebuilder) measureKeepingFiles(c *converger) (errs []error) {
	c.plan.Secrets = []string{c.tokens.Server, c.tokens.Agent}
	var bare []*node
	for _, n := range pick.Where(c.nodes, func(n *node) bool { return c.in.covers(n.Host) && n.host.Reached() }) {
		config, err := rke2.ParseConfig(n.host.Files[rke2.ConfigPath].Content)
		if err != nil || n.host.Install.Version.IsZero() || b.changesRelease(n) || (len(n.host.Config) == 0 && !b.named(n.Host).host.Membership.Any()) {
			bare = append(bare, n)
			continue
		}
		delete(config, "server")
		delete(config, "token-file") // a reset does not read it
		config["token"] = c.tokens.For(n.Role)
		// The agents and the pins get this one, so the servers must expect it.
		if _, had := rke2.SplitToken(n.host.Config.Text("agent-token")); n.Role.Server() && c.tokens.Agent != "" && had != c.tokens.Agent {
			config["agent-token"] = c.tokens.Agent
		}
		file, err := config.File()
		if err != nil {
			return []error{err}
		}
		errs = append(errs, n.checkJoinDropIns(config.Text("token"))...)
		c.enrol(n, "", slices.Concat(changesTo(n.host, file), pointTask(n, c.joinHost(n), "").Files)...)
	}
	if len(bare) > 0 {
		return append(errs, fmt.Errorf("%s must be set up from the inventory, so mend that first", words.List(hostsOf(bare))), b.Flaws)
	}
	c.plan.note("the nodes keep the files that they have, since 'drover plan' refuses the inventory")
	return errs
}

// checkJoinDropIns refuses someone else's drop-in that would name a server, which stops a reset, or another token.
func (n *node) checkJoinDropIns(token string) (errs []error) {
	for _, path := range n.host.ForeignDropIns {
		config, err := rke2.ParseConfig(n.host.Files[path].Content)
		if _, own := rke2.SplitToken(config.Text("token")); err != nil || config.Text("server") != "" || config.Text("token-file") != "" || (own != "" && own != token) {
			errs = append(errs, fmt.Errorf("%s: %s would override the token or the server to join.\nTake server, token and token-file out of it; the running node does not need them.", n.Host, path))
		}
	}
	return errs
}

func (b *rebuilder) addTurnSteps(c *converger) {
	for _, n := range c.nodes {
		w := c.work[n]
		if w == nil || !b.owes(b.named(n.Host)) {
			continue
		}
		switch {
		case n.Host == b.leader.Host:
			w.why, w.turn.beforeMove = []string{"it has the cluster's data now"}, b.resetStep(c.plan, w)
		case n.Role.Server():
			w.turn.beforeMove = b.clearStep(c.plan, w)
		case n.standing == member:
			if !n.host.Install.Version.IsZero() && n.host.Install.Version != b.in.Version && !b.changesRelease(n) {
				w.supply = nil
			}
			w.why = []string{"its kubelet remembers a cluster that is no more"}
			w.owed = append(slices.Clone(w.owed), fmt.Sprintf("etcd was reset (%d)", b.mark.ID))
			fallthrough
		default:
			w.record.Restored = b.mark.ID
		}
	}
}

func (b *rebuilder) resetStep(plan *Plan, w *work) step {
	return func(_ string, needs ...string) string {
		w.record.Restored = b.mark.ID
		title := "restore the snapshot into a new etcd cluster"
		if b.mark.KeepsData {
			title = "make its etcd the only member"
		}
		return plan.add(Task{
			Kind: KindReset, Host: w.Host, Title: title, Reasons: []string{"its present data is kept in " + oldDataDir(rke2.DataDir(w.DataDir), b.mark)},
			action: resetEtcd{host: w.Host, prefix: b.prefixAfterwards(w), data: rke2.DataDir(w.DataDir), fence: b.fence, record: w.record,
				manifests: b.ownManifests(w)},
		}, needs...)
	}
}

// ownManifests are the files that a server has from the inventory, and keeps whatever the snapshot has.
func (b *rebuilder) ownManifests(w *work) (paths []string) {
	for _, file := range w.manifests.wanted {
		paths = append(paths, file.Path)
	}
	return paths
}

func (b *rebuilder) prefixAfterwards(w *work) string {
	if w.supply != nil && w.supply.rpms != nil {
		return rke2.RPMPrefix
	}
	return w.host.Install.Prefix
}

func (b *rebuilder) clearStep(plan *Plan, w *work) step {
	return func(_ string, needs ...string) string {
		w.record.Restored = b.mark.ID
		data := rke2.DataDir(w.DataDir)
		return plan.add(Task{
			Kind: KindClear, Host: w.Host, Title: "move its old data aside", Reasons: []string{"to " + oldDataDir(data, b.mark) + "; its snapshots stay where they are"},
			action: script{w.Host, slowScriptTimeout, clearScript(data, w.record, b.ownManifests(w))},
		}, needs...)
	}
}
