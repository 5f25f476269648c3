package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Way is a step out of an outage.
type Way string

// The ways, from the least destructive on. After start or remove another may follow.
const (
	WayNothing Way = "nothing"
	WayFinish  Way = "finish"
	WayStart   Way = "start"
	WayRemove  Way = "remove"
	WayReplace Way = "replace"
	WayReset   Way = "reset"
	WayRestore Way = "restore"
)

// Recovery finds the least destructive way out of an outage.
type Recovery struct {
	Outage
	// Survivor is the host to reset etcd from, or empty to have it chosen.
	Survivor string
	// Positions holds those of the hosts that ToMeasure has named. A host whose data is damaged has the zero value.
	Positions map[string]etcd.Position
}

// Diagnosis is the next step, and why.
type Diagnosis struct {
	Way Way
	// Finding says what is wrong, and what will be done.
	Finding string

	r recoverer
}

// SurvivorRelease is the release that has written the data which a reset keeps.
func (d *Diagnosis) SurvivorRelease() rke2.Version { return d.r.survivor.host.Install.Version }

// recoverer sorts the servers. Each is in at most one of silent, holders and lost.
type recoverer struct {
	*survey
	Recovery
	// silent servers do not answer. holders have etcd data that counts. lost ones answer, and must join anew.
	silent, holders, lost []*node
	// voters is nil if no member can tell.
	voters   []etcd.Member
	quorum   bool
	survivor *node
}

func (r Recovery) on(cluster *spec.Cluster, state *observe.State) recoverer {
	v := recoverer{survey: newSurvey(cluster, state), Recovery: r}
	v.quorum = v.hasQuorum()
	for _, n := range v.servers {
		position, measured := r.Positions[n.Host]
		switch {
		case !n.host.Reached():
			v.silent = append(v.silent, n)
		case n.standing != member, n.Role.Etcd && !n.host.Etcd.OK && (r.givesUp(n) || (measured && position.Index == 0)):
			v.lost = append(v.lost, n)
		case n.Role.Etcd:
			v.holders = append(v.holders, n)
		}
	}
	if !v.quorum {
		outdated := pick.Where(v.holders, v.missedAReset)
		v.holders, v.lost = pick.Where(v.holders, func(n *node) bool { return !slices.Contains(outdated, n) }), append(v.lost, outdated...)
	}
	members := state.Members
	if !v.quorum && len(v.holders) > 0 {
		v.survivor = slices.MaxFunc(v.holders, func(a, b *node) int { return cmp.Compare(r.Positions[a.Host].Index, r.Positions[b.Host].Index) })
		if listed := r.Positions[v.survivor.Host].Members; listed != nil {
			members = listed
		}
	}
	if members != nil {
		v.voters = slices.DeleteFunc(slices.Clone(members), func(m etcd.Member) bool { return m.Learner })
		// A learner's data, or that of a member which has been removed, does not count.
		v.holders = pick.Where(v.holders, func(n *node) bool { return slices.ContainsFunc(v.voters, n.answersTo) })
		if !v.quorum && !slices.Contains(v.holders, v.survivor) {
			v.survivor = pick.First(v.holders, func(*node) bool { return true })
		}
	}
	return v
}

// missedAReset reports whether a host has returned with data from before a reset or a restore. Its index may be the
// greatest, but counts in another history. A reset renames every member, so neither history lists the other's.
func (v recoverer) missedAReset(n *node) bool {
	lists := func(a, b *node) bool {
		members := v.Positions[a.Host].Members
		return members == nil || slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Name == b.host.Membership.EtcdName })
	}
	return slices.ContainsFunc(v.holders, func(other *node) bool {
		return other.noted().Restored > n.noted().Restored && !lists(other, n) && !lists(n, other)
	})
}

// ToMeasure names the hosts whose Position is needed. That of a stopped member costs a copy of its database, so it is
// asked for only when starting the members is not plainly the way.
func (r Recovery) ToMeasure(cluster *spec.Cluster, state *observe.State) []string {
	v := r.on(cluster, state)
	if v.quorum || v.restoreUnderWay() != nil {
		return nil
	}
	mixed := slices.ContainsFunc(v.holders, func(n *node) bool { return n.noted().Restored != v.holders[0].noted().Restored })
	return hostsOf(pick.Where(v.holders, func(n *node) bool {
		_, measured := r.Positions[n.Host]
		suspect := len(v.lost) > 0 || n.unit().State != "inactive" // more has happened than a stop
		return !measured && (n.host.Etcd.Running || suspect || r.Survivor != "" || mixed || !v.canReturn())
	}))
}

func (v recoverer) size() int {
	if v.voters != nil {
		return len(v.voters)
	}
	return len(pick.Where(v.servers, func(n *node) bool { return n.Role.Etcd }))
}

func (v recoverer) canReturn() bool { return v.quorum || len(v.holders) >= etcd.Majority(v.size()) }

// unseen names the voters that no host which answers accounts for.
func (v recoverer) unseen() (all, unnamed []string) {
	add := func(name string, named bool) {
		if all = append(all, name); !named {
			unnamed = append(unnamed, name)
		}
	}
	for _, n := range v.silent {
		if n.Role.Etcd && (v.voters == nil || slices.ContainsFunc(v.voters, n.answersTo)) {
			add(n.Host, v.givesUp(n))
		}
	}
	for _, m := range v.voters {
		// A host that only has a member's name may be its replacement, while the member still runs at its own address.
		if !slices.ContainsFunc(v.servers, func(n *node) bool {
			return n.Role.Etcd && n.answersTo(m) && (!n.host.Reached() || n.holdsCluster() || n.hasAddress(m.Address()) || v.givesUp(n))
		}) {
			add(cmp.Or(m.NodeName(), m.Address()), v.givesUpMember(m))
		}
	}
	return all, unnamed
}

// Diagnose returns the next step. Its error is a refusal.
func (r Recovery) Diagnose(cluster *spec.Cluster, state *observe.State) (*Diagnosis, error) {
	if cluster.ExternalDatastore {
		return nil, ErrExternalDatastore
	}
	v := r.on(cluster, state)
	found := func(way Way, format string, args ...any) (*Diagnosis, error) {
		return &Diagnosis{Way: way, Finding: fmt.Sprintf(format, args...), r: v}, nil
	}
	switch mark := v.restoreUnderWay(); {
	case mark != nil && mark.Copy:
		return nil, copyError(mark)
	case mark != nil && v.canFinish(mark):
		return found(WayFinish, "%s was interrupted: it is finished", describeRestore(mark))
	case mark != nil:
		return v.diagnoseWithoutLeader(found)
	case len(v.silent) == len(v.servers):
		return nil, fmt.Errorf("no server can be reached:\n%w\nIf they are gone for good, put new hosts into the inventory and run 'drover snapshot restore'.", errorsOf(v.silent))
	}
	if err := cmp.Or(v.checkServersAgree(), v.checkMajorityListed()); err != nil {
		return nil, err
	}
	switch {
	case r.Survivor != "" && v.quorum:
		// The run that made this reset may have been cut off before it could say that it was done.
		d, err := v.diagnoseWithQuorum(found)
		if n := v.named(r.Survivor); err == nil && d.Way == WayNothing && n != nil && n.noted().Restored != 0 {
			return d, nil
		}
		return nil, errors.New("etcd has a quorum, so it is not reset; leave out --survivor")
	case r.Survivor != "":
		if v.survivor = pick.First(v.holders, func(n *node) bool { return n.Host == r.Survivor }); v.survivor == nil {
			return nil, fmt.Errorf("--survivor: %s has no data of a voting etcd member", r.Survivor)
		}
	case v.canReturn():
		return v.diagnoseWithQuorum(found)
	case v.survivor == nil:
		return found(WayRestore, "no server that answers has etcd data: a snapshot is restored")
	}
	if all, unnamed := v.unseen(); len(all) >= etcd.Majority(v.size()) && len(unnamed) > 0 {
		return nil, errors.Join(fmt.Errorf("%s cannot be checked, and with %d of %d votes may still be a working cluster. A reset beside it would make two.",
			words.List(all), len(all), v.size()), errorsOf(v.silent), errors.New(nameAsDead(unnamed)))
	}
	return found(WayReset, "etcd has no quorum, with %d of %d members left: it is reset from the data of %s", len(v.holders), v.size(), v.survivor.Host)
}

type finder func(way Way, format string, args ...any) (*Diagnosis, error)

// diagnoseWithoutLeader serves an interrupted reset or restore whose leader is lost. The servers that have rejoined have the newest data.
func (v *recoverer) diagnoseWithoutLeader(found finder) (*Diagnosis, error) {
	mark := v.restoreUnderWay()
	if leader := v.named(mark.Leader); leader != nil && !leader.host.Reached() && !v.givesUp(leader) {
		return nil, fmt.Errorf("%s was interrupted, and it cannot go on without %s:\n%w\n%s", describeRestore(mark), mark.Leader, leader.host.Err, nameAsDead([]string{mark.Leader}))
	}
	rejoined := func(n *node) bool { return n.through(mark) && n.holdsCluster() }
	survivor := pick.First(v.servers, rejoined, func(n *node) bool { return mark.KeepsData && mark.Snapshot.Source == "" && n.holdsCluster() })
	if survivor == nil {
		return found(WayRestore, "%s was interrupted, and %s has lost its data: a snapshot is restored", describeRestore(mark), mark.Leader)
	}
	d, err := found(WayReset, "%s was interrupted, and %s has lost its data: etcd is reset from the data of %s", describeRestore(mark), mark.Leader, survivor.Host)
	d.r.survivor = survivor
	return d, err
}

func (v recoverer) diagnoseWithQuorum(found finder) (*Diagnosis, error) {
	if down := v.toStart(); len(down) > 0 {
		return found(WayStart, "etcd's data is on a majority of its members, so nothing is lost: RKE2 is started on %s", words.List(hostsOf(down)))
	}
	dead, unnamed := v.toRemove()
	switch {
	case len(unnamed) > 0 && len(dead) == 0:
		return nil, errors.Join(fmt.Errorf("etcd has a quorum, and goes on without %s.", words.List(unnamed)), errorsOf(pick.Where(v.silent, func(n *node) bool { return !v.givesUp(n) })),
			errors.New(nameAsDead(unnamed)))
	case len(dead) > 0:
		return found(WayRemove, "etcd has a quorum: %s is taken out of the cluster", words.List(dead))
	case len(v.lost) > 0:
		return found(WayReplace, "etcd has a quorum: %s joins anew", words.List(hostsOf(v.lost)))
	}
	if n := pick.First(v.servers, (*node).etcdFull); n != nil {
		return nil, fmt.Errorf("%s: %s, which no restart cures.\n'drover doctor' says how to make room.", n.Host, n.host.Etcd.Problem)
	}
	return found(WayNothing, "etcd has a quorum, and RKE2 runs on all of its members: there is nothing to recover")
}

// toStart lists the nodes that are stopped, or run and serve nothing. Members that only lack their peers are left to run.
func (v recoverer) toStart() []*node {
	able := pick.Where(v.nodes, func(n *node) bool { return n.standing == member && !slices.Contains(v.lost, n) })
	stopped := func(n *node) bool { return !n.unit().Active() || (n.Role.Etcd && !n.host.Etcd.Running) }
	peersWillDo := !v.quorum && slices.ContainsFunc(v.holders, func(n *node) bool { return !n.host.Etcd.Running })
	// While the API is served, a restart could cost the quorum until the lost members are out.
	shaky := v.serving() && len(v.silent)+len(v.lost) > 0
	return pick.Where(able, func(n *node) bool {
		rewritesSecrets := n.keyRotation() != nil && n.keyRotation().Leader == n.Host
		return stopped(n) || !n.sound() && !peersWillDo && !n.etcdFull() && !rewritesSecrets && (!shaky || !n.host.Etcd.OK)
	})
}

// serving reports whether any API server is ready.
func (s *survey) serving() bool {
	return slices.ContainsFunc(s.servers, func(n *node) bool { return n.host.Reached() && n.host.API.OK })
}

// toRemove names what the cluster counts on in vain.
func (v recoverer) toRemove() (dead, unnamed []string) {
	for _, n := range pick.Where(v.nodes, func(n *node) bool { return n.standing == unreachable && v.leaverOf(n).known() }) {
		if v.givesUp(n) {
			dead = append(dead, n.Host)
		} else if n.Role.Server() {
			unnamed = append(unnamed, n.Host)
		}
	}
	for _, m := range v.strayMembers() {
		if name := cmp.Or(m.NodeName(), m.Address()); v.givesUpMember(m) {
			dead = append(dead, name)
		} else {
			unnamed = append(unnamed, name)
		}
	}
	for _, name := range v.strayNodes() {
		if slices.Contains(v.Dead, name) && !slices.Contains(dead, name) {
			dead = append(dead, name)
		}
	}
	return dead, unnamed
}

// CheckDead refuses a name that is nowhere to be found, unless the cluster cannot say what it has.
func CheckDead(names []string, hasHost func(string) bool, state *observe.State) error {
	var errs *multierror.Error
	for _, name := range names {
		_, isNode := state.Nodes[name]
		if name == "" || (state.Nodes != nil && !hasHost(name) && !isNode && !slices.ContainsFunc(state.Members, Outage{Dead: []string{name}}.givesUpMember)) {
			errs = multierror.Append(errs, fmt.Errorf("--dead: neither the inventory nor the cluster has %q", name))
		}
	}
	return errs.ErrorOrNil()
}
