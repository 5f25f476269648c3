package node

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type replacement struct {
	addition
	// old takes the hosts' earlier selves out of the cluster as it is now. The addition sees the cluster without them.
	old remover
}

// Replace makes the cluster forget the earlier selves of the hosts within the limit, and then adds them.
// Once a name is forgotten only the addition is left, so that is what a rerun finds.
func Replace(in plan.Input) (*plan.Plan, error) {
	d, err := findEarlierSelves(in)
	if err != nil {
		return nil, err
	}
	in.State = d.StateAfter()
	r := replacement{addition: addition{provision.NewSet(in)}}
	r.old = remover{d, in, r.Plan}
	return r.Plan.Build(
		r.Identify(cluster.OpReplace),
		r.Measure,
		r.spareMembers,
		r.enrolRejected,
		r.refuseHeld,
		r.DownloadAll,
		r.keepHooksPending,
		r.forget(r.old.leaveEtcd, r.clearIdentity, r.old.deleteNode),
		r.AdmitJoiners,
		r.RollNodes(r.Stage, roll.CheckOtherServers, r.Configure, r.deletePassword, r.Start, r.AfterReady),
		r.PointOutsiders,
		r.Finish,
		r.noteVersion,
	)
}

func findEarlierSelves(in plan.Input) (*cluster.Departure, error) {
	s := in.View()
	if err := cmp.Or(s.Allow(in.Local, cluster.OpReplace), s.CheckAnswers()); err != nil {
		return nil, err
	}
	errs := s.CheckAgentsAgree()
	var registrations []*cluster.Registration
	for _, n := range in.Covered(s.Nodes) {
		switch l := s.RegistrationOf(n); {
		case !n.Reached():
			errs = append(errs, fmt.Errorf("%w\nReinstall %s first. To do without it, use 'drover node remove --dead %[2]s'.", n.Live.Err, n.Host))
		// RKE2 started by hand on a reinstalled host makes a new password, which the cluster rejects for ever.
		case n.Status == cluster.NeedsReplace, l.Known() && n.Live.Record == nil && !n.Running():
			registrations, errs = append(registrations, l), append(errs, n.CheckNotElsewhere())
		}
	}
	if err := cluster.Refusal(errs...); err != nil || len(registrations) == 0 {
		return &cluster.Departure{View: s}, err
	}
	return s.NewDeparture(registrations)
}

// keepHooksPending serves a host that was reinstalled while drover had it out of service, and so has lost its note of them.
func (r replacement) keepHooksPending() {
	for _, l := range r.old.Leaving {
		if n := r.Named(l.Node.Host); l.Object != nil && l.Object.CordonedFor != "" && r.Work[n] != nil {
			r.NoteTakenOut(&roll.Visit{Node: n, Chain: r.Plan.ChainOn(n.Host, "")}, l.Object.CordonedFor)
		}
	}
}

// forget frees the names one after another, between the downloads and the joins.
func (r replacement) forget(steps ...leaveStep) func() {
	return func() {
		if len(r.old.Leaving) == 0 {
			return
		}
		r.Plan.Barrier()
		r.old.snapshotFirst("before-replacement")
		for _, l := range r.old.Leaving {
			r.Plan.Barrier()
			r.old.takeOut(l, r.gate(l), nil, steps)
		}
		r.Plan.Barrier()
	}
}

func (r replacement) gate(l *cluster.Registration) engine.Gate {
	loss := []string{l.Label + " joins as a new node."}
	if l.Known() {
		loss = append(loss, fmt.Sprintf("Cluster %s loses %s; the Node's pods, and labels that the inventory lacks, go with it.",
			r.Plan.ClusterID, words.List(l.Remains())))
	}
	if loss = append(loss, r.old.Stakes(l.NodeName, "and are empty if its disk was wiped")...); l.Node.HasIdentity() {
		loss = append(loss,
			"All that RKE2 runs on the host is ended, and its certificates are deleted. Its etcd data is moved aside; its snapshots stay.")
	}
	return engine.Gate{Phrase: "replace:" + l.Label, Loss: strings.Join(loss, "\n")}
}

func (r replacement) clearIdentity(l leaving) {
	if n := l.Node; n.HasIdentity() {
		l.Then(plan.NewTask(plan.KindClear, "clear its old identity",
			action.ClearIdentity{Host: n.Host, Prefix: n.Live.Install.Prefix, Data: n.DataDirInUse()}).
			Because("it cannot join with what it keeps of its old place in the cluster").Behind(l.gates...))
	}
}

// needsNewPassword is true of a member whose node password alone has changed. Its Node and its etcd member are still its own.
func needsNewPassword(s *cluster.View, n *cluster.Node) bool {
	return n.IsMember() && n.Live.PasswordRejected && s.State.NodePasswords[n.Name]
}

func (r replacement) enrolRejected() {
	for _, n := range r.Nodes.Where(func(n *cluster.Node) bool { return r.In.Covers(n.Host) && needsNewPassword(r.View, n) }) {
		r.Enrol(n, "it registers its password at a start")
	}
}

func (r replacement) deletePassword(v *roll.Visit) {
	if n := v.Node; needsNewPassword(r.View, n) {
		loss := fmt.Sprintf("Cluster %s forgets the node password of %s, and takes this host's. Any other host with that name is locked out.",
			r.Plan.ClusterID, n.Name)
		v.Then(plan.NewTask(plan.KindAdmit, "delete the cluster's node password for it", action.AdmitNodes{Names: []string{n.Name}}).
			Because("the cluster rejects the one that the host has").Behind(engine.Gate{Phrase: "replace:" + n.Host, Loss: loss}))
	}
}
