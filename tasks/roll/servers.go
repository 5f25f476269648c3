package roll

import (
	"cmp"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// phase is a server's place in the order of a roll.
type phase int

const (
	phaseIdle phase = iota
	// phaseRevive servers serve nothing now, so starting them risks nothing. Without a quorum none comes up alone.
	phaseRevive
	// phaseResume servers have their unit down while their etcd or API server still runs, and nothing to change in those.
	phaseResume
	phaseRestart
	// PhaseJoin comes last, as etcd takes one learner and compares its settings with the members'.
	PhaseJoin
)

func (r *Roll) PhaseOf(n *cluster.Node) phase {
	switch m := r.moveOf(n); {
	case !r.Moves(n):
		return phaseIdle
	case m.Together:
		return phaseRevive
	case n.Status == cluster.NotJoined:
		return PhaseJoin
	case !n.Unit().Active() && !n.Live.Etcd.OK && (n.Role.Etcd || !n.Live.API.OK):
		return phaseRevive
	case !n.Unit().Active() && !m.Changed:
		return phaseResume
	}
	return phaseRestart
}

// NeedsQuorum reports whether a server's move is safe only while the others are known to be well.
func (r *Roll) NeedsQuorum(n *cluster.Node) bool { return r.PhaseOf(n) >= phaseRestart }

// ServerOrder lists the servers that take part. Within a phase, one that is already unwell or under way goes first,
// then etcd members before the control plane.
func (r *Roll) ServerOrder() cluster.Nodes {
	order := r.view.Servers.Where(func(n *cluster.Node) bool { return r.moveOf(n) != nil })
	rank := func(n *cluster.Node) int {
		switch {
		case n.Unwell():
			return -1
		case r.moveOf(n).Urgent, n.Status == cluster.NotJoined && n.Role.Etcd && n.Unit().Starting():
			return 0
		case n.IsMember() && !n.Role.ControlPlane:
			return 1
		case n.Role.Etcd:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(order, func(a, b *cluster.Node) int {
		return cmp.Or(cmp.Compare(r.PhaseOf(a), r.PhaseOf(b)), cmp.Compare(rank(a), rank(b)))
	})
	return order
}

// RollServers takes each server through the steps.
func (r *Roll) RollServers(steps ...Step) {
	// healthy holds the servers that will be, by the time that the next one goes.
	var healthy action.ServerHealth
	for _, n := range r.view.Servers.Members() {
		healthy.Include(n.Host, n.Role.Etcd, n.Live.API.OK)
	}
	var before []string
	resumed, order := "", r.ServerOrder()
	for i, n := range order {
		v, now := &Visit{Node: n, Chain: r.plan.ChainOn(n.Host, "")}, r.PhaseOf(n)
		switch now {
		case phaseIdle:
			r.take(v, steps)
			continue
		case phaseRevive:
			before = append(before, r.take(v, steps))
			r.plan.Together++
		case phaseResume:
			v.Chain = r.plan.ChainOn(n.Host, "", resumed)
			resumed = r.take(v, steps)
			before = append(before, resumed)
		default:
			v.Chain, v.others, v.InLine = r.plan.ChainOn(n.Host, "", before...), othersOf(n, healthy, now), now == phaseRestart
			v.MayHandOver = n.Role.Etcd && r.moveOf(n).Kind == plan.KindJoin && i < len(order)-1
			if before = []string{r.take(v, steps)}; v.HandOver != "" && v.Last == v.Started {
				before = []string{v.HandOver}
			}
		}
		if now == phaseRestart || v.Last != v.Started {
			r.serversDone = slices.Clone(before)
		}
		healthy.Include(n.Host, n.Role.Etcd, n.Role.ControlPlane)
	}
	r.announceOutage()
}

func othersOf(n *cluster.Node, healthy action.ServerHealth, now phase) *action.CheckOthers {
	without := func(hosts []string) []string {
		return pick.Where(hosts, func(host string) bool { return host != n.Host })
	}
	check := &action.CheckOthers{ServerHealth: action.ServerHealth{Etcd: without(healthy.Etcd)}, Joining: now == PhaseJoin}
	if !check.Joining {
		check.API = without(healthy.API)
	}
	if n.Role.Etcd && (n.IsMember() || n.Unit().Starting()) {
		check.Restarting = n.Name
	}
	return check
}

// announceOutage says when a restart cannot be hidden from the cluster's users.
func (r *Roll) announceOutage() {
	restarts := func(n *cluster.Node) bool { return r.PhaseOf(n) == phaseRestart && r.moveOf(n).Kind != plan.KindAwait }
	if voters := r.view.Servers.Members().Etcd(); voters.Any(restarts) && !r.view.SurvivesRestart() {
		r.plan.Note("etcd has %s, so it can lose quorum during a server's restart, and the API with it; workloads keep running",
			words.Count(len(voters), "member"))
	} else if apis := r.view.ControlPlane().Members(); len(apis) == 1 && restarts(apis[0]) {
		r.plan.Note("the only API server restarts, so the API is down meanwhile; workloads keep running")
	}
}
