package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Removal names the nodes to take out of the cluster.
type Removal struct {
	// Names are hosts of the inventory or, for what it lacks, a Node's name or an etcd member's name or address.
	Names []string
	// Dead allows the removal of what cannot be reached.
	Dead bool
}

// remover is the state of one call of Removal.Plan.
type remover struct {
	*departure
	in   Input
	plan *Plan
}

// Plan plans the removal. A host that was not asked is taken out of the cluster and otherwise left as it is.
func (r Removal) Plan(in Input) (*Plan, error) {
	s := newSurvey(in.Cluster, in.State)
	if err := s.checkAnswers(); err != nil {
		return nil, err
	}
	var leavers []*leaver
	var errs *multierror.Error
	for _, name := range r.Names {
		l, err := r.find(s, name)
		if errs = multierror.Append(errs, err); err == nil && !slices.ContainsFunc(leavers, func(other *leaver) bool { return other.nodeName == l.nodeName }) {
			leavers = append(leavers, l)
		}
	}
	if err := errs.ErrorOrNil(); err != nil {
		return nil, err
	}
	operation := OpRemoveBroken
	if slices.ContainsFunc(leavers, s.isWhole) || s.unfinished() != nil && s.unfinished().Operation == OpRemove {
		operation = OpRemove
	}
	if err := s.allow(in.Local, operation); err != nil {
		return nil, err
	}
	d, err := s.newDeparture(leavers)
	if err != nil {
		return nil, err
	}
	rm := remover{d, in, &Plan{ClusterID: s.id(), Version: in.Version, Groups: map[string]engine.Group{}}}
	return rm.plan, rm.addAll()
}

// isWhole reports whether a leaver works, or may hold the only copy of a key. Such a one must wait for an unfinished operation.
func (s *survey) isWhole(l *leaver) bool {
	ready := l.object != nil && l.object.Ready
	if l.node == nil || l.node.standing == unasked {
		return ready
	}
	return l.node.standing == member && (ready && l.node.sound() || l.node.keyRotation() != nil)
}

func (r Removal) find(s *survey, name string) (*leaver, error) {
	n := pick.First(s.nodes, func(n *node) bool { return n.Host == name }, func(n *node) bool { return n.Name == name })
	if n == nil {
		l := s.strayLeaver(name)
		switch {
		case !l.known():
			return nil, fmt.Errorf("neither the inventory's role groups nor the cluster have %s; 'drover health' lists what they have", name)
		case !r.Dead:
			return nil, fmt.Errorf("%s is in the cluster but in none of the inventory's role groups, so it cannot be drained and wiped.\n"+
				"Put it back for its removal, or add --dead if the host is gone.", name)
		}
		return l, nil
	}
	switch {
	case n.standing == unreachable && !r.Dead:
		return nil, fmt.Errorf("%w\nIf %s is gone for good, add --dead (for a playbook, -e reset_nodes=false).", n.host.Err, n.Host)
	case !n.host.Reached():
	case n.host.Membership.CAHash != "" && n.host.Membership.CAHash != s.caHash():
		return nil, fmt.Errorf("%s belongs to cluster %s, and these servers are cluster %s; check its address", n.Host, observe.ID(n.host.Membership.CAHash), observe.ID(s.caHash()))
	case n.host.Membership.CAHash != "" && n.host.Config != nil:
		// The host knows best what it is called.
		running := n.runsAs()
		if _, registered := s.state.Nodes[running]; registered && running != n.Name {
			l := s.leaverOf(n)
			l.nodeName, l.object, l.password = running, new(s.state.Nodes[running]), s.state.NodePasswords[running]
			return l, nil
		}
	}
	return s.leaverOf(n), n.checkNotElsewhere()
}

func (s *survey) strayLeaver(name string) *leaver {
	l := &leaver{label: name, nodeName: name}
	for _, m := range s.strayMembers() {
		if m.Name == name || m.Address() == name {
			l.nodeName = cmp.Or(m.NodeName(), name)
		}
	}
	l.members = slices.DeleteFunc(s.strayMembers(), func(m etcd.Member) bool { return m.NodeName() != l.nodeName && m.Address() != name })
	if object, exists := s.state.Nodes[l.nodeName]; exists {
		l.object = &object
	}
	l.password = s.state.NodePasswords[l.nodeName]
	return l
}

func (r remover) addAll() error {
	var turn []string
	if r.in.selects(spec.StepReset) || r.in.selects(spec.StepDeleteNode) {
		snapshot, err := r.addSnapshot(r.plan, "before-removal")
		if err != nil {
			return err
		}
		turn = append(r.addRepointing(snapshot), snapshot)
	}
	for _, l := range r.leavers {
		switch {
		case !l.known() && (!l.reached() || !l.node.hasRKE2()):
			r.plan.note("%s is not in the cluster", l.label)
		case len(l.members) > 0 || (l.node != nil && l.node.Role.Server()):
			if last := r.addLeaver(l, turn...); last != "" {
				turn = []string{last}
			}
		default:
			r.addLeaver(l)
		}
	}
	r.advise()
	return nil
}

// addLeaver plans one node's way out, and returns the ID of its last task.
func (r remover) addLeaver(l *leaver, needs ...string) string {
	gate := r.gate(l)
	steps := chain{needs: needs}
	removal := r.cluster.Operations.Removal
	if r.drains(l) && r.in.selects(spec.StepRemovalDrain) {
		d := drainNode{nodeName: l.nodeName, operation: forRemoval, settings: r.cluster.Operations.Drain, tolerant: removal.Ungraceful}
		// These steer only an upgrade: every pod must go before the host does.
		d.settings.Enabled, d.settings.PodSelector, d.settings.Fallback = true, "", nil
		d.noKubelet = !l.object.Ready || (l.reached() && !l.node.running())
		steps.then(r.addDrain(r.plan, Task{Host: l.label, Reasons: []string{"it is leaving"}, Gates: []engine.Gate{gate}}, d, steps.needs...))
		if !removal.Ungraceful && !d.noKubelet {
			steps.then(r.plan.add(Task{
				Kind: KindVolumes, Host: l.label, Title: "wait for its volumes to detach",
				Reasons: []string{"their pods cannot start elsewhere until then"}, action: awaitVolumes{l.nodeName},
			}, steps.needs...))
		}
	}
	if r.in.selects(spec.StepReset) || r.in.selects(spec.StepDeleteNode) {
		steps.then(r.addLeave(r.plan, l, gate, steps.needs...))
	}
	if l.reached() && l.node.hasRKE2() && r.in.selects(spec.StepReset) {
		steps.then(r.plan.add(l.node.uninstallTask(gate, "it is leaving"), steps.needs...))
	}
	if r.in.selects(spec.StepDeleteNode) {
		steps.then(r.addDeleteNode(r.plan, l, gate, steps.needs...))
	}
	return steps.last
}

// drains is true where pods may still run.
func (r remover) drains(l *leaver) bool {
	if l.object == nil || l.node == nil {
		return false
	}
	return (l.reached() && l.node.host.Membership.Any()) || (l.node.standing == unasked && l.object.Ready)
}

func (r remover) gate(l *leaver) engine.Gate {
	var loss []string
	if l.known() {
		loss = append(loss, fmt.Sprintf("Cluster %s loses %s.", r.plan.ClusterID, words.List(l.remains())))
	}
	switch {
	case l.reached() && l.node.hasRKE2() && l.node.Role.Etcd:
		loss = append(loss, "RKE2 is uninstalled from "+l.label+", with its local snapshots and its pods' local data.")
	case l.reached() && l.node.hasRKE2():
		loss = append(loss, "RKE2 is uninstalled from "+l.label+", with its pods' local data.")
	case !l.reached():
		loss = append(loss, l.label+" itself is not touched, and keeps the cluster's token. If RKE2 runs there, now or later, it may come back: power it off or wipe it.")
	}
	if l.object != nil && !r.drains(l) {
		loss = append(loss, "It is not drained: its pods are deleted with the Node, whatever their disruption budgets say.")
	}
	loss = append(loss, r.stakes(l.nodeName, volumesLost)...)
	if endpoint := r.cluster.Endpoint; endpoint.ExternalBalancer && (len(l.members) > 0 || (l.node != nil && l.node.Role.Server())) {
		loss = append(loss, fmt.Sprintf("Take %s out of the balancer at %s first.", l.label, cmp.Or(endpoint.API, endpoint.Registration)))
	}
	return engine.Gate{Phrase: "remove:" + l.label, Loss: strings.Join(loss, "\n")}
}

// addRepointing turns the nodes that stay, and the exported kubeconfig, away from the leavers. It returns the tasks' IDs.
func (r remover) addRepointing(needs ...string) []string {
	if !slices.ContainsFunc(r.leavers, func(l *leaver) bool { return l.node == nil || l.node.Role.Server() }) {
		return nil
	}
	in := r.in
	in.Cluster = new(*r.cluster)
	in.Cluster.Nodes = slices.DeleteFunc(slices.Clone(in.Cluster.Nodes), func(n *spec.Node) bool {
		return slices.ContainsFunc(r.leavers, func(l *leaver) bool { return l.node != nil && l.node.Node == n })
	})
	rest := newConverger(in, OpRemove)
	rest.plan = r.plan
	var ids []string
	for _, n := range pick.Where(rest.nodes, func(n *node) bool { return n.standing == member }) {
		if target := rest.joinHost(n); target != n.host.Config.JoinHost() {
			ids = append(ids, r.plan.add(pointTask(n, target, "the server that it names is leaving, or is not up"), needs...))
		}
	}
	if silent := pick.Where(rest.nodes, func(n *node) bool { return n.standing == unreachable }); len(silent) > 0 {
		r.plan.note("%s did not answer, and may go on naming a server that has left; run 'drover converge' once it is back", words.List(hostsOf(silent)))
	}
	if in.Local.Kubeconfig != nil {
		rest.addExports()
	}
	return ids
}

func (r remover) advise() {
	var listed []string
	voters := etcd.Voters(r.state.Members)
	for _, l := range r.leavers {
		voters -= etcd.Voters(l.members)
		if l.node != nil {
			listed = append(listed, l.label)
		}
	}
	if voters != etcd.Voters(r.state.Members) && voters%2 == 0 {
		r.plan.note("etcd will have %d voters, which survive no more failures than %d would", voters, voters-1)
	}
	if len(listed) > 0 {
		r.plan.note("take %s out of the inventory's role groups afterwards, or converge will join it again", words.List(listed))
	}
}
