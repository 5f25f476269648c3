package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

type maintainer struct{ *provision.Set }

// Drain takes the nodes within the limit into maintenance, after which they may be switched off.
func Drain(in plan.Input) (*plan.Plan, error) {
	m := maintainer{provision.NewSet(in)}
	return m.Plan.Build(m.Running(cluster.OpMaintain), m.checkRestCanCarryOn, m.drainEach)
}

func (m maintainer) checkRestCanCarryOn() {
	chosen := m.In.Covered(m.Nodes)
	for _, n := range chosen {
		if m.State.Nodes == nil {
			m.Plan.Refusef("no API server is ready, so no Node can be drained; see 'drover health'")
			return
		} else if n.Object == nil {
			m.Plan.Refusef("%s has no Node", n.Host)
		}
	}
	staying := m.Servers.Members().Where(func(n *cluster.Node) bool { return n.Healthy() && !n.InMaintenance() && !m.In.Covers(n.Host) })
	if voters := m.EtcdVoters(); len(chosen.Etcd()) > 0 && len(staying.Etcd()) < etcd.Majority(voters) {
		m.Plan.Refusef("etcd needs %d of its %s, and without %s only %d would be healthy and in service",
			etcd.Majority(voters), words.Count(voters, "voter"), chosen.Etcd().List(), len(staying.Etcd()))
	} else if !staying.Any(func(n *cluster.Node) bool { return n.Role.ControlPlane }) && chosen.Any(func(n *cluster.Node) bool {
		return n.Role.ControlPlane
	}) {
		m.Plan.Refusef("no other API server would be healthy and in service")
	}
}

// drainEach also runs the before_restart hooks, since the operator is about to do just that.
func (m maintainer) drainEach() {
	for _, n := range m.In.Covered(m.Nodes) {
		v := &roll.Visit{Node: n, Chain: m.Plan.ChainOn(n.Host, "")}
		m.Include(n)
		m.DrainWhole(v, kube.ForMaintenance, "it goes into maintenance")
		m.TakeOut(v, spec.BeforeRestart, kube.ForMaintenance)
		m.Plan.Barrier()
	}
}

// Resume brings the nodes within the limit up to date, as converge or upgrade would, and then lets pods back on.
func Resume(in plan.Input) (*plan.Plan, error) {
	s := in.View()
	if s.State.Nodes == nil {
		return nil, errors.New("no API server is ready; see 'drover health'")
	}
	state, planner := *in.State, converge.Plan
	state.Nodes, state.Hosts, in.State = maps.Clone(state.Nodes), maps.Clone(state.Hosts), &state
	var errs []error
	for _, n := range in.Covered(s.Nodes) {
		switch {
		case !n.InMaintenance():
			continue
		case n.Status == cluster.Unreachable:
			errs = append(errs, fmt.Errorf("%w\nSwitch it on first.", n.Live.Err))
		case !n.IsMember():
			errs = append(errs, fmt.Errorf("%[1]s is no longer the host that was drained; bring it back with 'drover node replace %[1]s'", n.Host))
		case n.Live.Install.Version != in.Version || n.Object.Version.Kubernetes() != in.Version.Kubernetes():
			planner = upgrade.Request{InPlace: true}.Plan
		}
		object := *n.Object
		object.Maintenance = false
		state.Nodes[n.Name], state.Hosts[n.Host] = object, withHooksPending(n)
	}
	if err := cluster.Refusal(errs...); err != nil {
		return nil, err
	}
	p, err := planner(in)
	if err != nil {
		return nil, err
	}
	letPodsBack(p, s, in)
	return p, nil
}

// withHooksPending serves a host that was off when it was drained, and so has no note of them.
func withHooksPending(n *cluster.Node) *observe.Host {
	if !n.Reached() || n.Live.AfterReady() != "" || len(n.Site.HooksAt(spec.AfterReady)) == 0 {
		return n.Live
	}
	host := *n.Live
	host.Files = maps.Clone(host.Files)
	host.Files[record.AfterReadyPath] = observe.File{Content: []byte(kube.ForMaintenance)}
	return &host
}

func letPodsBack(p *plan.Plan, s *cluster.View, in plan.Input) {
	// The other servers' manifests wait for this one, so it cannot wait for theirs.
	held := len(p.Held)
	if p.Held = slices.DeleteFunc(p.Held, func(hold plan.Hold) bool { return hold.OnlyManifests }); len(p.Held) < held {
		p.Note("manifests change on all servers at once, so run 'drover converge' afterwards")
	}
	p.Barrier()
	for _, n := range in.Covered(s.Nodes) {
		if !n.InMaintenance() {
			p.Note("%s is not in maintenance", n.Host)
		} else if !slices.ContainsFunc(p.Held, func(hold plan.Hold) bool { return hold.Host == n.Host }) {
			chain := p.ChainOn(n.Host, "")
			chain.Then(provision.SettleTask(s, n, in.Version))
			chain.Then(provision.UncordonTask(n, kube.ForMaintenance))
		}
	}
}
