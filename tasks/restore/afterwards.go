package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/provision"
)

// gone reports whether a host is left out of the new cluster.
func (b *rebuilder) gone(n *cluster.Node) bool {
	return n.Status == cluster.Unreachable && (n.Role.Server() || b.Dead.Has(n))
}

// hasOldState reports whether a host has yet to give up its earlier state.
func (b *rebuilder) hasOldState(n *cluster.Node) bool {
	return n.Reached() && !b.Named(n.Host).PastRestore(b.mark)
}

func (b *rebuilder) planForAfterwards() *provision.Set {
	in := b.in
	in.Cluster, in.State = b.ClusterWithout(b.gone), b.stateAfterwards()
	c := provision.NewSet(in)
	c.Plan.ClusterID, c.Plan.Notes, c.Tokens = b.mark.ClusterID, b.notes, rke2.Tokens{Server: b.mark.Token, Agent: b.mark.AgentToken}
	b.afterwards, b.plan = c, c.Plan
	return c
}

// stateAfterwards is what would be observed between the leader's reset and its start, had the others been cleared by then.
// It has no Nodes, since those of the old cluster say nothing of the new one.
func (b *rebuilder) stateAfterwards() *observe.State {
	after := &observe.State{Hosts: maps.Clone(b.State.Hosts)}
	if b.leader.PastRestore(b.mark) {
		after.Members = b.leader.Live.Members
	}
	for _, n := range b.Nodes.Reached() {
		host := *n.Live
		after.Hosts[n.Host], host.Record, host.Files = &host, new(n.Record()), maps.Clone(host.Files)
		if n.Role.Server() {
			host.Record.Restore = b.mark
		}
		if b.mark.Snapshot.Source != "" {
			delete(host.Files, record.DatastorePath)
		}
		if n.PastRestore(b.mark) {
			continue
		}
		host.Record.Bootstrapping, host.Record.TokenRotation, host.Record.KeyRotation, host.Record.CertificateRotation = false, nil, nil, nil
		if b.mark.Snapshot.Source != "" { // a survivor's data is as far through a rotation as it was
			host.Record.CARotation = nil
		}
		// Another cluster's data was never declared disposable.
		host.Record.Disposable = n.Role.Server() && b.sameCluster() &&
			b.Servers.Any(func(n *cluster.Node) bool { return n.Record().Disposable })
		host.Etcd, host.API, host.Members = observe.Health{}, observe.Health{}, nil
		host.Units = map[string]observe.Unit{n.Role.Unit(): {State: "inactive"}}
		delete(host.Files, rke2.KubeconfigPath)
		if n == b.leader {
			host.Membership = observe.Membership{
				Identity: cmp.Or(b.mark.Snapshot.Identity, host.Membership.Identity), Server: true, NodePassword: true, EtcdData: true,
			}
		} else if n.Role.Server() {
			host.Membership = observe.Membership{}
		}
	}
	return after
}

// measure finds what each node needs to be a part of the new cluster.
func (b *rebuilder) measure() {
	c := b.afterwards
	if b.InventoryErr == nil {
		c.Measure()
	} else {
		b.measureKeepingFiles()
	}
	if len(c.ControlPlane()) == 0 {
		b.plan.Refusef("no control plane host is left; put one into the group kube_control_plane")
	}
	c.HoldBack()
	b.plan.HoldUnreachable(b.Servers.Where(func(n *cluster.Node) bool { return !b.Dead.Has(n) })...)
	for n, w := range c.Work {
		// An agent joins too: its servers, and the CA, may be new to it.
		mark := w.Next.Restore
		w.Joins, w.AmendRecord = w.Joins || !n.Role.Server(), func(r *record.Record) { r.Restore = mark }
		switch {
		case !b.hasOldState(n):
		case n.Host == b.leader.Host:
			w.Why = []string{"it has the cluster's data now"}
		case !n.Role.Server():
			b.measureAgent(w)
		}
	}
}

func (b *rebuilder) measureAgent(w *provision.Work) {
	if w.Next.Restored = b.mark.ID; !w.IsMember() {
		return
	}
	if installed := w.Live.Install.Version; !installed.IsZero() && installed != b.in.Version && !b.changesRelease(w.Node) {
		w.Supply = nil
	}
	w.Why = []string{"its kubelet remembers a cluster that is no more"}
	w.Pending = append(slices.Clone(w.Pending), fmt.Sprintf("etcd was reset (%d)", b.mark.ID))
}

// measureKeepingFiles changes only a node's tokens and the server that it joins, since the inventory cannot be trusted.
func (b *rebuilder) measureKeepingFiles() {
	c := b.afterwards
	b.plan.Secrets = []string{c.Tokens.Server, c.Tokens.Agent}
	var bare cluster.Nodes
	for _, n := range c.In.Covered(c.Nodes).Reached() {
		config, err := rke2.ParseConfig(n.Live.Files[rke2.ConfigPath].Content)
		if err != nil || n.Live.Install.Version.IsZero() || b.changesRelease(n) ||
			(len(n.Live.Config) == 0 && !b.Named(n.Host).Live.Membership.Any()) {
			bare = append(bare, n)
			continue
		}
		delete(config, "server")
		delete(config, "token-file") // a reset does not read it
		config["token"] = c.Tokens.For(n.Role)
		// The agents and the pins get this one, so the servers must expect it.
		if _, had := rke2.SplitToken(n.Live.Config.Text("agent-token")); n.Role.Server() && c.Tokens.Agent != "" && had != c.Tokens.Agent {
			config["agent-token"] = c.Tokens.Agent
		}
		if b.Named(n.Host).Renumbered() {
			config["node-ip"] = rke2.JoinCommas(n.IPs)
			b.plan.Refuse(checkAddressDropIns(n)...)
		}
		file, err := config.File()
		b.plan.Refuse(append(checkJoinDropIns(n, config.Text("token")), err)...)
		c.Enrol(n, "", slices.Concat(provision.ChangesTo(n.Live, file), provision.PointTask(n, c.JoinHost(n), "").Files)...)
	}
	if len(bare) > 0 {
		b.plan.Refuse(needInventory(bare), b.InventoryErr)
	}
	b.plan.Note("the nodes keep the files that they have, since 'drover plan' refuses the inventory")
}

func needInventory(nodes cluster.Nodes) error {
	return fmt.Errorf("%s must be set up from the inventory, so fix that first", nodes.List())
}

// checkJoinDropIns refuses someone else's drop-in that would name a server, which stops a reset, or another token.
func checkJoinDropIns(n *cluster.Node, token string) (errs []error) {
	for _, path := range n.Live.ForeignDropIns {
		config, err := rke2.ParseConfig(n.Live.Files[path].Content)
		if _, own := rke2.SplitToken(config.Text("token")); err != nil || config.Text("server") != "" || config.Text("token-file") != "" ||
			(own != "" && own != token) {
			errs = append(errs, fmt.Errorf("%s: %s would override the token or the server to join.\n"+
				"Take server, token and token-file out of it; the running node does not need them.", n.Host, path))
		}
	}
	return errs
}

// changesRelease is false for an agent that an upgrade has not reached, when only the quorum is being brought back.
func (b *rebuilder) changesRelease(n *cluster.Node) bool {
	installed := n.Live.Install.Version
	if b.mark.Snapshot.Source == "" && !n.Role.Server() {
		return installed.Compare(b.in.Version) > 0
	}
	return !installed.IsZero() && installed != b.in.Version
}
