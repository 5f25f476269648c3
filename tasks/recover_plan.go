package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
)

// Plan plans the step. source is needed for WayRestore alone. The result has a Mark if etcd is reset.
func (d *Diagnosis) Plan(in Input, source *Source) (*Rebuild, error) {
	v := d.r
	if d.Way != WayRestore {
		if err := v.allow(in.Local, OpRecover); err != nil {
			return nil, err
		}
	}
	var plan *Plan
	var err error
	switch d.Way {
	case WayFinish, WayRestore:
		return Restore{Outage: v.Outage, Source: source}.Plan(in)
	case WayReset:
		return v.planReset(in)
	case WayNothing:
		plan = &Plan{ClusterID: v.id(), Version: in.Version}
		v.addUnpinning(plan, in)
	case WayStart:
		plan, err = v.planStart(in)
	case WayRemove:
		dead, _ := v.toRemove()
		plan, err = Removal{Names: dead, Dead: true}.Plan(in)
	case WayReplace:
		plan, err = v.planReplace(in)
	}
	if err != nil {
		return nil, err
	}
	v.gateAsOne(d.Way, plan)
	return &Rebuild{Plan: plan}, nil
}

// gateAsOne has one phrase stand for all steps, and asks for it in the first if a later one will need it.
func (v recoverer) gateAsOne(way Way, plan *Plan) {
	phrase := v.Verb + ":" + plan.ClusterID
	for _, task := range plan.Tasks {
		for i, gate := range task.Gates {
			if !strings.HasPrefix(gate.Phrase, weakenVerb) {
				task.Gates[i].Phrase = phrase
			}
		}
	}
	var next []string
	if dead, _ := v.toRemove(); way == WayStart && len(dead) > 0 {
		next = append(next, "Then "+words.List(dead)+" is taken out of the cluster.")
	} else if named := pick.Where(v.silent, v.givesUp); way == WayStart && v.state.Members == nil && len(named) > 0 {
		next = append(next, "Then "+words.List(hostsOf(named))+" is taken out of the cluster.")
	}
	if len(v.lost) > 0 && way != WayReplace {
		next = append(next, "Then the cluster forgets what it knew of "+words.List(hostsOf(v.lost))+", which joins anew. Any etcd data there is moved aside.")
	}
	for _, loss := range next {
		if len(plan.Tasks) > 0 {
			plan.Tasks[0].Gates = append(plan.Tasks[0].Gates, engine.Gate{Phrase: phrase, Loss: loss})
		}
	}
}

// planStart carries nothing of the inventory to the hosts. The servers that serve nothing start together, since none comes up
// without a quorum. The others take turns, unless no API is left to keep up.
func (v recoverer) planStart(in Input) (*Plan, error) {
	in.Cluster = v.clusterWithout(func(n *node) bool { return n.standing == unreachable || slices.Contains(v.lost, n) })
	c := newConverger(in, OpRecover)
	c.plan.ClusterID = v.id()
	if err := errors.Join(c.checkAgentsAgree()...); err != nil {
		return nil, err
	}
	// The servers that are left to run are waited for too.
	for _, n := range pick.Where(c.servers, func(n *node) bool { return n.standing == member }) {
		c.work[n] = &work{node: n, record: n.noted(), masker: &secret.Masker{}}
	}
	for _, down := range v.toStart() {
		n := c.named(down.Host)
		if !in.covers(n.Host) {
			c.hold(n, "it needs a start, and --limit leaves it out")
			continue
		}
		// A node without etcd data of its own cannot start through a server that is gone.
		var changes []FileChange
		if target := c.joinHost(n); !n.Role.Etcd && target != "" && target != n.host.Config.JoinHost() {
			changes = pointTask(n, target, "").Files
		}
		reason := ""
		if n.unit().Active() {
			reason = "it runs, and " + cmp.Or(n.host.Etcd.Problem, n.host.API.Problem, "is not healthy")
		}
		c.enrol(n, reason, changes...).turn.together = n.Role.Server() && (!v.serving() || !n.host.Etcd.OK && !n.host.API.OK)
	}
	c.addRoll()
	for i, task := range c.plan.Tasks {
		if up, starts := task.action.(bringUp); starts && up.role.Etcd {
			c.plan.Tasks[i].action = advised{up, "If its etcd data is damaged, run again with --dead " + task.Host + "."}
		}
	}
	return c.plan, nil
}

func (v recoverer) planReplace(in Input) (*Plan, error) {
	if v.Flaws != nil {
		return nil, multierror.Append(fmt.Errorf("%s must be set up from the inventory, so mend that first", words.List(hostsOf(v.lost))), v.Flaws)
	}
	// toRemove has found that the cluster knows none of the silent servers.
	in.Cluster = v.clusterWithout(func(n *node) bool { return slices.Contains(v.silent, n) })
	state, limit := *in.State, map[string]bool{}
	state.Hosts = maps.Clone(state.Hosts)
	for _, n := range v.lost {
		if limit[n.Host] = in.covers(n.Host); n.standing == member {
			damaged := *n.host
			damaged.Membership.EtcdRemoved, state.Hosts[n.Host] = true, &damaged
		}
	}
	in.State, in.Limit = &state, limit
	return Replace(in)
}

// planReset makes the survivor the only member. A voter that is unseen and no majority by itself need not be named:
// should it return, it finds that it has been removed.
func (v recoverer) planReset(in Input) (*Rebuild, error) {
	b := newRebuilder(in, v.Outage)
	for _, m := range v.voters {
		if v.givesUpMember(m) && !slices.Contains(b.Dead, m.NodeName()) {
			b.Dead = append(b.Dead, m.NodeName())
		}
	}
	leader := b.named(v.survivor.Host)
	tokens := leader.host.Membership.Tokens
	var errs []error
	if tokens.Server == "" {
		tokens, errs = b.configuredTokens(leader)
	}
	b.begin(leader, tokens)
	b.mark.KeepsData = true
	if b.begun != nil && leader.through(b.begun) {
		b.mark.Snapshot, b.mark.Spared = b.begun.Snapshot, b.begun.Spared
	}
	if b.tokenRotation() != nil {
		errs = append(errs, errors.New("a rotation of the token was interrupted, so it is not known which token the survivor's data has.\n"+
			"Restore the snapshot that the rotation took first: 'drover snapshot list' shows it as before-token-rotation."))
	}
	if b.Flaws == nil && b.begun == nil {
		errs = append(errs, b.checkClusterFixed()...)
	}
	errs = append(errs, hasRoom(leader, v.Positions[leader.Host].Size))
	if err := multierror.Append(nil, append(errs, b.checkHosts()...)...).ErrorOrNil(); err != nil {
		return nil, err
	}
	return b.rebuild()
}
