package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Replace makes the cluster forget the earlier selves of the hosts within the limit, and then adds them.
// Once a name is forgotten only the addition is left, so that is what a rerun finds.
func Replace(in Input) (*Plan, error) {
	s := newSurvey(in.Cluster, in.State)
	if err := cmp.Or(s.allow(in.Local, OpReplace), s.checkAnswers()); err != nil {
		return nil, err
	}
	errs := multierror.Append(nil, s.checkAgentsAgree()...)
	var leavers []*leaver
	var rejected []string
	for _, n := range pick.Where(s.nodes, func(n *node) bool { return in.covers(n.Host) }) {
		switch l := s.leaverOf(n); {
		case !n.host.Reached():
			errs = multierror.Append(errs, fmt.Errorf("%w\nReinstall %s first. To do without it, use 'drover node remove --dead %[2]s'.", n.host.Err, n.Host))
		// RKE2 started by hand on a reinstalled host makes a new password, which the cluster rejects for ever.
		case n.standing == outcast, l.known() && n.host.Record == nil && !n.running():
			leavers, errs = append(leavers, l), multierror.Append(errs, n.checkNotElsewhere())
		case n.standing == member && n.host.PasswordRejected && l.password:
			rejected = append(rejected, n.Host)
		}
	}
	if err := errs.ErrorOrNil(); err != nil {
		return nil, err
	}
	if len(leavers) == 0 {
		return add(in, OpReplace, rejected)
	}
	d, err := s.newDeparture(leavers)
	if err != nil {
		return nil, err
	}
	in.State = d.stateAfter()
	plan, err := add(in, OpReplace, rejected)
	if err != nil {
		return nil, err
	}
	plan.afterStaging(func(downloads ...string) (last string) {
		last, err = d.addForgetting(plan, downloads)
		return last
	})
	return plan, err
}

// enrolWithPassword serves a member whose node password alone has changed. Its Node and its etcd member are still its own.
func (c *converger) enrolWithPassword(n *node) {
	c.enrol(n, "it registers its password at a start").turn.beforeMove = func(group string, needs ...string) string {
		return c.plan.add(Task{
			Kind: KindAdmit, Host: n.Host, Group: group, Title: "delete the cluster's node password for it",
			Reasons: []string{"the cluster rejects the one that the host has"}, action: admitNodes{names: []string{n.Name}},
			Gates: []engine.Gate{{
				Phrase: "replace:" + n.Host,
				Loss:   fmt.Sprintf("Cluster %s forgets the node password of %s, and takes this host's. Any other host with that name is locked out.", c.plan.ClusterID, n.Name),
			}},
		}, needs...)
	}
}

// addForgetting plans, one leaver after another, all that frees their names. It returns the ID of the last task.
func (d *departure) addForgetting(plan *Plan, needs []string) (string, error) {
	steps := chain{needs: needs}
	snapshot, err := d.addSnapshot(plan, "before-replacement", steps.needs...)
	steps.then(snapshot)
	for _, l := range d.leavers {
		n := l.node
		gate := engine.Gate{Phrase: "replace:" + l.label, Loss: l.label + " joins as a new node."}
		if l.known() {
			gate.Loss += fmt.Sprintf("\nCluster %s loses %s; the Node's pods, and labels that the inventory lacks, go with it.", plan.ClusterID, words.List(l.remains()))
		}
		for _, stake := range d.stakes(l.nodeName, "and are empty if its disk was wiped") {
			gate.Loss += "\n" + stake
		}
		hasIdentity := n.host.Membership.Any() || n.running() || n.unit().Starting()
		if hasIdentity {
			gate.Loss += "\nAll that RKE2 runs on the host is ended, and its certificates are deleted. Its etcd data is moved aside; its snapshots stay."
		}
		steps.then(d.addLeave(plan, l, gate, steps.needs...))
		if hasIdentity {
			steps.then(plan.add(Task{
				Kind: KindClear, Host: n.Host, Title: "clear its old identity", Gates: []engine.Gate{gate},
				Reasons: []string{"it cannot join with what it keeps of its old place in the cluster"},
				action:  script{n.Host, scriptTimeout, install.Uncut("clear", install.ClearIdentityScript(n.host.Install.Prefix, n.dataOnHost()))},
			}, steps.needs...))
		}
		steps.then(d.addDeleteNode(plan, l, gate, steps.needs...))
	}
	return steps.last, err
}

// stateAfter is what would be observed once the leavers are forgotten and their hosts cleared.
func (d *departure) stateAfter() *observe.State {
	after := *d.state
	after.Hosts, after.Nodes, after.NodePasswords = maps.Clone(after.Hosts), maps.Clone(after.Nodes), maps.Clone(after.NodePasswords)
	after.Members = slices.Clone(after.Members)
	for _, l := range d.leavers {
		delete(after.Nodes, l.nodeName)
		delete(after.NodePasswords, l.nodeName)
		after.Members = slices.DeleteFunc(after.Members, among(l.members))
		host := *l.node.host
		host.Membership, host.Etcd, host.API, host.Members = observe.Membership{}, observe.Health{}, observe.Health{}, nil
		host.Units = map[string]observe.Unit{l.node.Role.Unit(): {State: "inactive"}}
		after.Hosts[l.node.Host] = &host
	}
	return &after
}
