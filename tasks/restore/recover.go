package restore

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/defrag"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type fixer struct {
	*cluster.Diagnosis
	options Options
}

// Recover plans the step that a diagnosis names. source is needed only to restore. The result has a Mark if etcd is reset.
func Recover(in plan.Input, d *cluster.Diagnosis, options Options, source *Source) (*Rebuild, error) {
	options.Dead = d.Dead
	v := fixer{d, options}
	if d.Fix != cluster.FixRestore {
		if err := v.Allow(in.Local, cluster.OpRecover); err != nil {
			return nil, err
		}
	}
	var p *plan.Plan
	var err error
	switch d.Fix {
	case cluster.FixFinish, cluster.FixRestore:
		return Request{Options: v.options, Source: source}.Plan(in)
	case cluster.FixReset:
		return v.planReset(in)
	case cluster.FixNothing:
		c := provision.NewSet(in)
		p, err = c.Plan.Build(c.AddUnpinning)
	case cluster.FixStart:
		p, err = v.planStart(in)
	case cluster.FixRenumber:
		p, err = v.planRenumber(in)
	case cluster.FixDefrag:
		p, err = defrag.Plan(in, d.Space)
	case cluster.FixRemove:
		dead, _ := v.ToRemove()
		p, err = node.Removal{Names: dead, Dead: true}.Plan(in)
	case cluster.FixReplace:
		p, err = v.planReplace(in)
	}
	if err != nil {
		return nil, err
	}
	v.gateAsOne(d.Fix, p)
	return &Rebuild{Plan: p}, nil
}

// gateAsOne has one phrase stand for all steps, and asks for it in the first if a later one will need it.
func (v fixer) gateAsOne(way cluster.Fix, p *plan.Plan) {
	phrase := v.options.Verb + ":" + p.ClusterID
	for _, task := range p.Tasks {
		for i, gate := range task.Gates {
			if !strings.HasPrefix(gate.Phrase, plan.WeakenVerb) {
				task.Gates[i].Phrase = phrase
			}
		}
	}
	var next []string
	if dead, _ := v.ToRemove(); (way == cluster.FixStart || way == cluster.FixRenumber) && len(dead) > 0 {
		next = append(next, "Then "+words.List(dead)+" is taken out of the cluster.")
	} else if named := v.Silent.Where(v.Dead.Has); way == cluster.FixStart && v.State.Members == nil && len(named) > 0 {
		next = append(next, "Then "+named.List()+" is taken out of the cluster.")
	}
	if len(v.Lost) > 0 && way != cluster.FixReplace {
		next = append(next, "Then the cluster forgets what it knew of "+v.Lost.List()+", which joins anew. "+
			"Any etcd data there is moved aside.")
	}
	later := v.ToRenumber().Where(func(n *cluster.Node) bool {
		return way != cluster.FixRenumber || !slices.Contains(v.NextToRenumber(), n)
	})
	for _, move := range describeMoves(v.View, later) {
		next = append(next, "Then: "+move)
	}
	for _, loss := range next {
		if len(p.Tasks) > 0 {
			p.Tasks[0].Gates = append(p.Tasks[0].Gates, engine.Gate{Phrase: phrase, Loss: loss})
		}
	}
}

func (v fixer) planReplace(in plan.Input) (*plan.Plan, error) {
	if v.options.InventoryErr != nil {
		return nil, cluster.Refusal(needInventory(v.Lost), v.options.InventoryErr)
	}
	// ToRemove has found that the cluster knows none of the silent servers.
	in.Cluster = v.ClusterWithout(func(n *cluster.Node) bool { return slices.Contains(v.Silent, n) })
	state, limit := *in.State, map[string]bool{}
	state.Hosts = maps.Clone(state.Hosts)
	for _, n := range v.Lost {
		if limit[n.Host] = in.Covers(n.Host); n.IsMember() {
			damaged := *n.Live
			damaged.Membership.EtcdRemoved, state.Hosts[n.Host] = true, &damaged
		}
	}
	in.State, in.Limit = &state, limit
	return node.Replace(in)
}

// planReset makes the survivor the only member. A voter that is unseen and no majority by itself need not be named:
// should it return, it finds that it has been removed.
func (v fixer) planReset(in plan.Input) (*Rebuild, error) {
	b := newRebuilder(in, v.options)
	for _, m := range v.Voters {
		if v.Dead.HasMember(m) {
			b.Dead = pick.Add(b.Dead, m.NodeName())
		}
	}
	leader := b.Named(v.ResetFrom.Host)
	tokens := leader.Live.Membership.Tokens
	var errs []error
	if tokens.Server == "" {
		tokens, errs = b.ConfiguredTokens(leader)
	}
	b.begin(leader, tokens)
	b.mark.KeepsData = true
	if b.begun != nil && leader.PastRestore(b.begun) {
		b.mark.Snapshot, b.mark.Spared = b.begun.Snapshot, b.begun.Spared
	}
	if b.TokenRotation() != nil {
		errs = append(errs, errors.New("a rotation of the token was interrupted, so it is not known which token the survivor's data has.\n"+
			"Restore the snapshot that the rotation took first: 'drover snapshot list' shows it as before-token-rotation."))
	}
	if b.InventoryErr == nil && b.begun == nil {
		errs = append(errs, b.CheckClusterFixed()...)
	}
	errs = append(errs, cluster.HasRoom(leader, v.Positions[leader.Host].Size))
	if err := cluster.Refusal(append(errs, b.checkHosts()...)...); err != nil {
		return nil, err
	}
	return b.rebuild()
}

// planStart carries nothing of the inventory to the hosts. The servers that serve nothing start together, since none comes up
// without a quorum. The others go one at a time, unless no API is left to keep up.
func (v fixer) planStart(in plan.Input) (*plan.Plan, error) {
	in.Cluster = v.ClusterWithout(func(n *cluster.Node) bool { return v.absent(n) || n.Adrift() })
	c := provision.NewSet(in)
	return c.Plan.Build(
		c.CheckAgents,
		func() { v.enrolStopped(c) },
		c.RollNodes(roll.CheckOtherServers, c.Configure, c.Start, adviseOnDamage(c.Plan)),
		c.AddHealthy,
	)
}

func (v fixer) absent(n *cluster.Node) bool {
	return n.Status == cluster.Unreachable || slices.Contains(v.Lost, n)
}

func (v fixer) enrolStopped(c *provision.Set) {
	// The servers that are left to run are waited for too.
	for _, n := range c.Servers.Members() {
		c.Include(n)
	}
	for _, down := range v.ToStart() {
		n := c.Named(down.Host)
		if !c.In.Covers(n.Host) {
			c.Hold(n, "it needs a start, and --limit leaves it out")
			continue
		}
		// A node without etcd data of its own cannot start through a server that is gone.
		var changes []action.FileChange
		target := c.JoinHost(n)
		tooEarly := v.ToRenumber().Any(func(server *cluster.Node) bool { return server.HasAddress(target) })
		if !n.Role.Etcd && target != "" && target != n.Live.Config.JoinHost() && !tooEarly {
			changes = provision.PointTask(n, target, "").Files
		}
		reason := ""
		if n.Unit().Active() {
			reason = "it runs, and " + cmp.Or(n.Live.Etcd.Problem, n.Live.API.Problem, "is not healthy")
		}
		c.Enrol(n, reason, changes...).Together = n.Role.Server() && (!v.Serving() || !n.Live.Etcd.OK && !n.Live.API.OK)
	}
}

func adviseOnDamage(p *plan.Plan) roll.Step {
	return func(v *roll.Visit) {
		if v.Started != "" && v.Node.Role.Etcd {
			start := &p.Tasks[len(p.Tasks)-1]
			start.Action = action.WithAdvice{Action: start.Action, Advice: "If its etcd data is damaged, run again with --dead " + start.Host + "."}
		}
	}
}
