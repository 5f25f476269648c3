package restart

import (
	"cmp"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

// Reboot is a rolling reboot of the members within the limit.
type Reboot struct {
	// Patch installs the system's updates first. IfRequired reboots only a host that asks for it.
	Patch, IfRequired bool
	// Reasons holds, by host, why it asks for a reboot now.
	Reasons map[string]string
}

type rebooter struct {
	roller
	request Reboot
}

// Plan plans the reboot, or what an interrupted one has left.
func (request Reboot) Plan(in plan.Input) (*plan.Plan, error) {
	r := rebooter{newRoller(in, cluster.OpReboot), request}
	return r.Plan.Build(
		r.Running(r.op),
		r.CheckAgents,
		r.checkFlags,
		r.chooseHosts,
		r.checkServers,
		r.checkHealthAndBudgets,
		r.holdUndrainable,
		r.noteBegin,
		r.RollNodes(
			r.drain, r.patch, roll.CheckOtherServers, r.Hooks(spec.BeforeRestart, string(r.op)),
			r.reboot, r.awaitSettled, r.uncordon, r.AfterReady, r.noteDone,
		),
		r.AddHealthy,
	)
}

// checkFlags refuses a run that would end well with no host patched.
func (r rebooter) checkFlags() {
	patches := func(n *cluster.Node) bool { return n.Roll() != nil && (n.Roll().Patch || n.Roll().Patched) }
	if left := r.left(); r.request.Patch && len(left) > 0 && !left.Any(patches) {
		r.Plan.Refusef("a reboot that was begun without --patch is not through with %s; finish it with 'drover reboot', and then run this",
			left.List())
	}
}

func (r rebooter) chooseHosts() {
	for _, n := range r.candidates() {
		mark, noted := r.mark(n, n.Live.BootID()), n.Roll()
		mark.Patch, mark.IfRequired = r.request.Patch, r.request.IfRequired
		switch {
		case noted == nil && mark.IfRequired && !mark.Patch && r.request.Reasons[n.Host] == "" && !r.cordoned(n):
			continue
		case noted != nil && noted.Patch: // a boot before its updates does not count
			mark.Patch, mark.IfRequired = true, noted.IfRequired
		case noted != nil:
			mark = *noted
		}
		w := r.Include(n)
		r.marks[n], w.Gradual, w.Urgent = mark, true, r.cordoned(n)
		w.Kind, w.Why = plan.KindRestart, []string{cmp.Or(r.request.Reasons[n.Host], "a reboot was asked for")}
		if mark.Before != n.Live.BootID() {
			w.Kind, w.Why, w.Urgent = plan.KindAwait, []string{"it has rebooted since the interrupted run began"}, true
		}
		w.Changed = r.goesDown(n) // a reboot ends the pods that outlive a stopped unit
	}
}

func (r rebooter) cordoned(n *cluster.Node) bool {
	return n.Object != nil && n.Object.CordonedFor == string(r.op)
}

func (r rebooter) goesDown(n *cluster.Node) bool {
	return r.Work[n] != nil && r.Work[n].Kind == plan.KindRestart
}

// drains is false for the only Node, whose pods have nowhere to go.
func (r rebooter) drains(n *cluster.Node) bool {
	return r.goesDown(n) && n.Object != nil && len(r.State.Nodes) > 1
}

// checkHealthAndBudgets comes before the first cordon. A budget that an interrupted run has used up may yet recover.
func (r rebooter) checkHealthAndBudgets() {
	if !r.Nodes.Any(r.goesDown) {
		return
	}
	for _, n := range r.Servers {
		if w := r.Work[n]; n.Unwell() && !n.InMaintenance() && (w == nil || !w.Urgent) {
			r.Plan.Refusef("%s is not healthy, and a reboot begins only on healthy servers; see 'drover health', and fix it first", n.Host)
		}
	}
	if len(r.left()) > 0 {
		return
	}
	for _, n := range r.Nodes.Where(r.drains) {
		for _, block := range r.State.Blocks[n.Name] {
			r.Plan.Refusef("the drain of %s would block: %s.\nMake room for those pods, loosen the budget, or leave the host out.", n.Host, block)
		}
	}
}

// holdUndrainable serves a rerun that finds the only API server still coming up.
func (r rebooter) holdUndrainable() {
	if r.State.Nodes == nil && len(r.Nodes) > 1 {
		for _, n := range r.Nodes.Where(r.goesDown) {
			r.Hold(n, "no API server is ready to drain it; run again once one is")
		}
	}
}

func (r rebooter) drain(v *roll.Visit) {
	if r.drains(v.Node) {
		r.DrainWhole(v, string(r.op), "it is about to reboot")
	}
}

func (r rebooter) patch(v *roll.Visit) {
	if w := r.Work[v.Node]; w.Next.Roll.Patch {
		patched := *w.Next.Roll
		patched.Patch, patched.Patched, w.Next.Roll = false, true, &patched
		v.Then(plan.NewTask(plan.KindPatch, "install the system's updates", action.Sequence{
			action.Patch{Host: w.Host, Proxy: w.Proxy}, action.WriteRecord{Host: w.Host, Record: w.Next},
		}).Because("--patch asks for it; RKE2's own packages stay as they are"))
	}
}

func (r rebooter) reboot(v *roll.Visit) {
	w, mark := r.Work[v.Node], r.marks[v.Node]
	if !r.goesDown(v.Node) {
		return
	}
	reboot := action.Reboot{Host: w.Host, Unit: w.Role.Unit(), Before: mark.Before, IfRequired: mark.IfRequired}
	if successor := r.Servers.First(func(n *cluster.Node) bool { return n != v.Node && n.Voter != nil }); successor != nil && w.Role.Etcd {
		reboot.Member, reboot.Successor = &action.Peer{Host: w.Host, Data: w.DataDirInUse()}, successor.Voter.ID
	}
	v.Then(plan.NewTask(plan.KindReboot, map[bool]string{false: "reboot", true: "reboot, if it asks for that"}[mark.IfRequired], reboot).
		Because(w.Why...))
}

func (r rebooter) awaitSettled(v *roll.Visit) {
	v.Then(provision.SettleTask(r.View, v.Node, v.Node.Live.Install.Version))
}

func (r rebooter) uncordon(v *roll.Visit) {
	if n := v.Node; r.drains(n) || r.cordoned(n) || r.State.Nodes == nil {
		v.Then(provision.UncordonTask(n, string(r.op)))
	}
}
