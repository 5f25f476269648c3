package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
)

// converger plans the one roll: it brings nodes to what an operation wants of them, each in its turn.
// An operation says what that is by filling work, from the inventory with assess or by hand with enrol.
type converger struct {
	*survey
	in        Input
	plan      *Plan
	operation Operation
	// founder is nil when the cluster exists.
	founder *node
	// anyVersions lets the nodes' releases differ from each other and from the inventory's.
	anyVersions bool
	// pointsAll gives a server outside the limit a server to join too, if it has none.
	pointsAll bool
	tokens    rke2.Tokens
	// endsTokenRotation takes away the note of a rotation that the servers are through with.
	endsTokenRotation bool
	// inRestore keeps the hosts' notes of a restore. Any other operation finds only a leftover of one that has ended.
	inRestore bool
	// work holds the nodes that may be changed.
	work map[*node]*work

	staged map[*work]staged
	// up holds, for each node that is moved, the ID of the task after which it is up.
	up map[*node]string
	// beforeFounding holds the IDs of the tasks on the operator's machine, and serversRestarted those that end the servers' turns.
	beforeFounding   []string
	serversRestarted []string
}

// newConverger begins a plan.
func newConverger(in Input, operation Operation) *converger {
	return &converger{
		survey: newSurvey(in.Cluster, in.State), in: in, operation: operation, work: map[*node]*work{}, up: map[*node]string{},
		staged: map[*work]staged{},
		plan:   &Plan{Version: in.Version, Groups: map[string]engine.Group{}},
	}
}

// newRoll begins a plan that takes members through converge's turns, and carries nothing of the inventory to them.
// So it works whatever the inventory has come to say.
func newRoll(in Input, operation Operation) (*converger, error) {
	// A server that was removed because it died in the middle of a rotation may still be in the inventory.
	if s := newSurvey(in.Cluster, in.State); s.unfinished() != nil {
		in.Cluster = s.clusterWithout(s.hasLeft)
	}
	c := newConverger(in, operation)
	if err := cmp.Or(c.allow(in.Local, operation), c.requireCluster()); err != nil {
		return nil, err
	}
	c.plan.ClusterID = c.id()
	if errs := c.checkAgentsAgree(); len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return c, nil
}

// hasLeft reports whether a server is gone, and the cluster counts on it no more.
func (s *survey) hasLeft(n *node) bool {
	if !n.Role.Server() || n.standing == member || n.standing == unasked {
		return false
	}
	if n.Role.Etcd {
		return s.state.Members != nil && !slices.ContainsFunc(s.state.Members, n.answersTo)
	}
	return s.state.Nodes != nil && (n.object == nil || n.object.Deleted)
}

// enrol gives a member a turn. With no changes and no reason, it moves only if it is down or owed a restart.
func (c *converger) enrol(n *node, reason string, changes ...FileChange) *work {
	w := &work{node: n, record: n.noted(), masker: &secret.Masker{}, config: fileSet{changes: changes}}
	if n.standing != newcomer {
		w.dropPin()
	}
	w.measureUnit(c.in)
	if reason != "" {
		if w.move == "" || w.move == KindAwait {
			w.move, w.why = KindRestart, nil
		}
		w.why = append([]string{reason}, w.why...)
	}
	c.work[n] = w
	return w
}

// addRoll plans the turns.
func (c *converger) addRoll() {
	c.addServers()
	c.addAgents()
	c.addHealthy()
}

func (c *converger) moves(n *node) bool { return c.work[n] != nil && c.work[n].move != "" }

// apiServer returns a control plane node that serves the API, and the ID of the task after which it does, if any.
// The node is nil if the run will have no API.
func (c *converger) apiServer() (*node, string) {
	serving := func(n *node) bool { return n.standing == member && n.host.API.OK }
	if n := pick.First(c.servers, serving); n != nil {
		return n, ""
	}
	n := pick.First(c.serverOrder(), func(n *node) bool { return n.Role.ControlPlane && c.moves(n) })
	return n, c.up[n]
}

// checkAllServersCanTakePart guards a change that leaves any server behind unable to start, or to read Secrets.
// A change that has begun must go on, so it then asks only that each server be there.
func (c *converger) checkAllServersCanTakePart(begun bool) error {
	var errs []error
	for _, n := range c.servers {
		switch {
		case n.standing == unreachable:
			errs = append(errs, n.host.Err)
		case n.standing != member:
			errs = append(errs, fmt.Errorf("%s is not in the cluster", n.Host))
		case n.host.Record == nil:
			errs = append(errs, fmt.Errorf("%s has not been taken over yet; 'drover converge' does that", n.Host))
		case !begun && !n.sound():
			errs = append(errs, fmt.Errorf("%s is not healthy; 'drover health' says why", n.Host))
		}
	}
	if doubt := c.quorumDoubt(); len(errs) == 0 && !begun && doubt != "" {
		errs = append(errs, errors.New(doubt))
	}
	if len(errs) > 0 {
		return fmt.Errorf("every server must take part, so bring %s back first, or use 'drover node remove --dead':\n%w", words.Count(len(errs), "server"), errors.Join(errs...))
	}
	return nil
}
