package tasks

import (
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Scale is Add for whichever agents within the limit are not in the cluster. It says which servers it leaves out.
func Scale(in Input) (*Plan, error) {
	s := newSurvey(in.Cluster, in.State)
	limit := map[string]bool{}
	for _, n := range s.agents {
		// An agent that is down is no concern of this run if the cluster has it.
		limit[n.Host] = in.covers(n.Host) && (n.standing != unreachable || n.object == nil)
	}
	in.Limit = limit
	plan, err := Add(in)
	if fresh := pick.Where(s.servers, func(n *node) bool { return n.standing == newcomer }); err == nil && len(fresh) > 0 {
		plan.note("scale.yml adds only agents; use cluster.yml or 'drover node add' for %s", words.List(hostsOf(fresh)))
	}
	return plan, err
}

// Add joins the hosts within the limit at the running cluster's version, and restarts nothing that is in it.
// It refuses unless it can join them all.
func Add(in Input) (*Plan, error) { return add(in, OpOther, nil) }

// add also admits the hosts in readmit again: they are members, but for their node passwords.
func add(in Input, operation Operation, readmit []string) (*Plan, error) {
	c := newConverger(in, operation)
	c.anyVersions, c.pointsAll = true, true
	if err := c.requireCluster(); err != nil {
		return nil, err
	}
	if err := c.assess(); err != nil {
		return nil, err
	}
	var settled []*node
	for _, n := range c.nodes {
		if w := c.work[n]; slices.Contains(readmit, n.Host) {
			c.enrolWithPassword(n)
		} else if w != nil && n.standing == member && n.object != nil {
			// All that an interrupted run can owe it is the wait and its labels.
			c.work[n] = &work{node: n, record: w.record, masker: w.masker}
			c.work[n].dropPin()
			if n.unit().Starting() {
				c.work[n] = w
			}
			settled = append(settled, n)
		}
	}
	c.holdBack()
	if err := c.refuseHolds(func(n *node) bool { return in.covers(n.Host) }); err != nil {
		return nil, err
	}
	c.addWork()

	if len(settled) > 0 {
		c.plan.note("already in the cluster: %s", words.List(hostsOf(settled)))
	}
	if wanted := c.cluster.Release; len(c.up) > 0 && wanted.Differs(in.Version) {
		c.plan.note("the inventory asks for another version than the cluster runs; new nodes get %s, and 'drover upgrade' changes them all", in.Version)
	}
	return c.plan, nil
}
