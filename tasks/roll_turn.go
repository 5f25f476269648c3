package tasks

import (
	"slices"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
)

// step plans some tasks of a node's turn, in that group and after needs. It returns the ID of the last, or nothing.
type step func(group string, needs ...string) string

// after returns what the next task must follow. The step may be nil.
func (s step) after(group string, needs ...string) []string {
	if s != nil {
		if id := s(group, needs...); id != "" {
			return []string{id}
		}
	}
	return slices.Clone(needs)
}

// turnSteps are what an operation adds to the turn of a node that moves. The whole turn is:
// opening, the check of the other servers, configure, install, beforeMove, the move, closing.
type turnSteps struct {
	// opening is left out for a server that is down, which does not wait for a turn.
	opening, beforeMove, closing step
	// installs keeps the install for the turn, since the release is new to the node.
	installs bool
	// begun says that an earlier run stopped in the middle of this turn, so it goes first.
	begun bool
	// together says that the server cannot come up without others that restart too, so it waits for no turn.
	together bool
	// handsOver says that the next server may join as soon as this one's etcd member votes.
	handsOver bool
	// whileStopped is shell text to run between the unit's stop and its start.
	whileStopped string
}

// staged holds the IDs of a node's tasks that need no turn; each is empty if not planned.
type staged struct {
	prepared, guarded, downloaded, installed, manifests string
}

// stage plans, once, what a node can do while others take their turns. It installs only a release
// that the cluster already runs, so an early start of the new binary does no harm.
func (c *converger) stage(w *work) staged {
	if ids, done := c.staged[w]; done {
		return ids
	}
	ids := staged{prepared: w.addPrepare(c.plan), guarded: c.addSafeguards(w)}
	if w.supply != nil {
		// All wait for the founder, so it has the mirror, and any disks and cores that hosts share, to itself.
		// The others fetch theirs while it starts.
		ids.downloaded = w.addDownload(c.plan, c.cluster.Release, c.staged[c.work[c.founder]].installed)
		if c.in.selects(w.configStep()) && !w.turn.installs {
			ids.installed = w.addInstall(c.plan, ids.downloaded)
		}
	} else if c.in.selects(spec.StepDownload) {
		w.addSweep(c.plan)
	}
	ids.manifests = w.addManifests(c.plan)
	c.staged[w] = ids
	return ids
}

// addNode plans one node's tasks, and returns the ID of the one after which it is up, if it moves.
// A member gets its files only in its own turn: a crash before then must not start it with what is untried.
func (c *converger) addNode(n *node, group string, turn ...string) string {
	w := c.work[n]
	staged := c.stage(w)
	if !c.in.selects(w.configStep()) {
		return ""
	}
	next := w.record
	next.Founding = n == c.founder
	if c.endsTokenRotation && next.TokenRotation != nil {
		next.RetiredTokens, next.TokenRotation = append(c.retiredTokens(), record.TokenDigest(next.TokenRotation.Old)), nil
	}
	if !c.inRestore {
		next.Restore = nil
	}
	next.Disposable = n.Role.Server() && c.disposable()
	if n.Role.Server() && n.standing == newcomer {
		next.RetiredTokens = c.retiredTokens()
	}
	ready := append([]string{staged.prepared, staged.guarded, staged.installed, staged.manifests}, turn...)
	var configured string
	if w.move == "" || n.standing == newcomer {
		configured = w.addConfigure(c.plan, "", next, append([]string{staged.manifests}, c.beforeFounding...)...)
	} else if configured = w.addConfigure(c.plan, group, next, ready...); configured != "" {
		ready = nil
	}
	if (w.move == "" || w.move == KindAwait) && !n.unit().Enabled {
		w.addEnable(c.plan, configured, staged.installed)
	}
	if w.move != "" {
		ready = append(ready, configured)
		if w.turn.installs {
			ready = []string{c.plan.inGroup(group, w.addInstall(c.plan, append(ready, staged.downloaded)...))}
		}
		moved := w.addMove(c.plan, group, c.pin(n), w.turn.beforeMove.after(group, ready...)...)
		c.up[n] = w.turn.closing.after(group, moved)[0]
	}
	return c.up[n]
}

// disposable is decided at the founding, and copied to the servers that join later.
func (c *converger) disposable() bool {
	if c.founder != nil {
		return c.cluster.Disposable
	}
	return slices.ContainsFunc(c.servers, func(n *node) bool { return n.holdsCluster() && n.noted().Disposable })
}
