package tasks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// turn is a server's place in the order of a run.
type turn int

const (
	// turnIdle servers are not started or restarted.
	turnIdle turn = iota
	// turnRevive servers serve nothing now, so starting them risks nothing. They start together, as they must
	// when quorum is gone: none signals that it is up without the others.
	turnRevive
	// turnResume servers have their unit down while their etcd or API server still runs, and nothing to change in those.
	turnResume
	// turnRestart servers go one at a time, each behind a check of the others.
	turnRestart
	// turnJoin servers come last, one at a time, as etcd takes one learner and compares their settings with the members'.
	turnJoin
)

func (c *converger) turnOf(n *node) turn {
	switch {
	case !c.moves(n):
		return turnIdle
	case n == c.founder, c.work[n].turn.together:
		return turnRevive
	case n.standing == newcomer:
		return turnJoin
	case !n.unit().Active() && !n.host.Etcd.OK && (n.Role.Etcd || !n.host.API.OK):
		return turnRevive
	case !n.unit().Active() && len(c.work[n].owed) == 0 && c.work[n].turn.whileStopped == "":
		return turnResume
	}
	return turnRestart
}

// serverOrder lists the servers that may be changed, in the order of their turns. Within a turn, one that is already
// unwell or under way goes first, then etcd members before the control plane.
func (c *converger) serverOrder() []*node {
	order := pick.Where(c.servers, func(n *node) bool { return c.work[n] != nil })
	rank := func(n *node) int {
		switch {
		case n.standing == member && !n.sound():
			return -1
		case c.work[n].turn.begun, n.standing == newcomer && n.Role.Etcd && n.unit().Starting():
			return 0
		case n.standing == member && !n.Role.ControlPlane:
			return 1
		case n.Role.Etcd:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(order, func(a, b *node) int {
		return cmp.Or(cmp.Compare(c.turnOf(a), c.turnOf(b)), cmp.Compare(rank(a), rank(b)))
	})
	return order
}

func (c *converger) addServers() {
	// healthy holds the servers that will be, by the time the next turn comes.
	var healthy serverHealth
	for _, n := range c.servers {
		if n.standing == member {
			healthy.include(n.Host, n.Role.Etcd, n.host.API.OK)
		}
	}
	var before []string // what the next turn follows
	resumed := ""
	order := c.serverOrder()
	for _, n := range order {
		switch c.turnOf(n) {
		case turnIdle:
			c.addNode(n, "")
			continue
		case turnRevive:
			before = append(before, c.addNode(n, ""))
			c.plan.Together++
		case turnResume:
			resumed = c.addNode(n, "", resumed)
			before = append(before, resumed)
		case turnRestart:
			before = []string{c.addNode(n, "", c.addCheck(n, healthy, c.work[n].turn.opening.after("", before...)))}
		case turnJoin:
			w := c.work[n]
			w.turn.handsOver = n.Role.Etcd && w.move == KindJoin && w.turn.closing == nil && n != order[len(order)-1]
			before = []string{c.addNode(n, "", c.addCheck(n, serverHealth{etcd: healthy.etcd}, before))}
			if w.turn.handsOver && c.up[n] != "" {
				before = []string{Task{Kind: KindJoin, Host: n.Host}.ID()}
			}
		}
		if c.turnOf(n) == turnRestart || c.work[n].turn.closing != nil {
			c.serversRestarted = slices.Clone(before)
		}
		healthy.include(n.Host, n.Role.Etcd, n.Role.ControlPlane)
	}
	c.addPointers()
	c.announceOutage()
}

// addCheck stands between one server's turn and the next. Where there is no other server, it only keeps the order.
func (c *converger) addCheck(n *node, healthy serverHealth, before []string) string {
	others := func(hosts []string) []string {
		return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == n.Host })
	}
	check := checkOthers{serverHealth: serverHealth{others(healthy.etcd), others(healthy.api)}, joining: c.turnOf(n) == turnJoin}
	if n.Role.Etcd && (n.standing == member || n.unit().Starting()) {
		check.restarting = n.Name
	}
	var reasons []string
	if len(check.etcd) > 0 {
		reasons = append(reasons, "etcd must be healthy on "+words.List(check.etcd))
	}
	if len(check.api) > 0 {
		reasons = append(reasons, "the API must be ready on "+words.List(check.api))
	}
	if len(reasons) == 0 {
		if len(before) <= 1 {
			return cmp.Or(before...)
		}
		reasons = []string{"the servers before it must be up"}
	}
	// The check follows the node's own slow steps, so what it saw is fresh when the turn comes.
	staged := c.stage(c.work[n])
	before = append(slices.Clone(before), staged.prepared, staged.installed)
	return c.plan.add(Task{Kind: KindCheck, Host: n.Host, Title: "check the other servers", Reasons: reasons, action: check}, before...)
}

// announceOutage says when a restart cannot be hidden from the cluster's users.
func (c *converger) announceOutage() {
	restarts := func(has func(*node) bool) (count int, restarted bool) {
		members := pick.Where(c.servers, func(n *node) bool { return n.standing == member && has(n) })
		return len(members), slices.ContainsFunc(members, func(n *node) bool { return c.turnOf(n) == turnRestart && c.work[n].move != KindAwait })
	}
	if voters, restarted := restarts(func(n *node) bool { return n.Role.Etcd }); restarted && voters-1 < etcd.Majority(voters) {
		c.plan.note("etcd has %s, so it can lose quorum during a server's restart, and the API with it; workloads keep running", words.Count(voters, "member"))
	} else if count, restarted := restarts(func(n *node) bool { return n.Role.ControlPlane }); restarted && count == 1 {
		c.plan.note("the only API server restarts, so the API is down meanwhile; workloads keep running")
	}
}

// quorumDoubt says why no server may restart or join now, or nothing.
func (c *converger) quorumDoubt() string {
	for _, n := range c.servers {
		switch {
		case n.standing == unreachable:
			return n.Host + " does not answer"
		case n.standing == outcast && n.Role.Etcd && (c.state.Members == nil || slices.ContainsFunc(c.state.Members, n.answersTo)):
			return n.Host + "'s etcd member is lost"
		case c.mayBeLost(n):
			return n.Host + " may be an etcd member that was wiped"
		case n.standing == member && n.Role.Etcd && !n.host.Etcd.OK && !n.unit().Active() && !c.moves(n):
			return "etcd is down on " + n.Host + ", which this run leaves out"
		}
	}
	if strays := c.strayMembers(); len(strays) > 0 {
		return fmt.Sprintf("etcd lists %s, which is not in the inventory and so cannot be checked", strays[0])
	}
	return ""
}
