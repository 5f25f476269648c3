package tasks

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
)

// newRoll begins a plan that takes members through converge's turns, and carries nothing of the inventory to them.
// So it works whatever the inventory has come to say.
func newRoll(in Input) (*converger, error) {
	c := newConverger(in)
	if err := c.checkOneCluster(); err != nil {
		return nil, err
	}
	if !c.exists() {
		silent := filter(c.servers, func(n *node) bool { return n.standing == unreachable })
		return nil, errors.Join(errors.New("no server that answered holds a cluster"), errorsOf(silent))
	}
	c.plan.ClusterID = observe.ID(c.caHash())
	if errs := c.checkAgentsAgree(); len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return c, nil
}

// enrol gives a member a turn. With no changes and no reason, it moves only if it is down or owed a restart.
func (c *converger) enrol(n *node, reason string, changes ...FileChange) *work {
	w := &work{node: n, masker: &secret.Masker{}, config: fileSet{changes: changes}}
	if n.host.Record != nil {
		w.record = *n.host.Record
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

// holdUnreachable reports the hosts that were asked and did not answer.
func (c *converger) holdUnreachable() {
	for _, n := range c.nodes {
		if n.standing == unreachable {
			c.plan.Held = append(c.plan.Held, n.unreachableHold())
		}
	}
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
		return fmt.Errorf("every server must take part, so mend or remove %s first:\n%w", words.Count(len(errs), "server"), errors.Join(errs...))
	}
	return nil
}

// addNote writes a node's record as it now stands.
func (w *work) addNote(plan *Plan, kind Kind, title, reason string, needs ...string) string {
	return plan.add(Task{
		Kind: kind, Host: w.Host, Title: title, Reasons: []string{reason},
		action: script{w.Host, scriptTimeout, recordScript(w.record)},
	}, needs...)
}

// behind makes all that add plans wait for needs, and returns the IDs of the tasks in which that ends.
func (p *Plan) behind(needs []string, add func()) []string {
	from := len(p.Tasks)
	add()
	added := slices.Clone(p.Tasks[from:])
	p.Tasks = p.Tasks[:from]
	ends := slices.Clone(needs)
	for _, task := range added {
		if len(task.Needs) == 0 {
			task.Needs = slices.Clone(needs)
		}
		ends = append(slices.DeleteFunc(ends, func(id string) bool { return slices.Contains(task.Needs, id) }), task.ID())
		task.Needs = slices.DeleteFunc(task.Needs, func(id string) bool { return id == "" })
		p.add(task)
	}
	return ends
}
