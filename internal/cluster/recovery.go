package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Fix is a step out of an outage.
type Fix string

// The ways, from the least destructive on. After start, renumber, remove or replace another may follow.
const (
	FixNothing  Fix = "nothing"
	FixFinish   Fix = "finish"
	FixStart    Fix = "start"
	FixRenumber Fix = "renumber"
	FixDefrag   Fix = "defrag"
	FixRemove   Fix = "remove"
	FixReplace  Fix = "replace"
	FixReset    Fix = "reset"
	FixRestore  Fix = "restore"
)

// Recovery is what the operator and the members' data add to the state, to find the least destructive way out of an outage.
type Recovery struct {
	Dead Dead
	// Survivor is the host to reset etcd from, or empty to have it chosen.
	Survivor string
	// Positions holds those of the hosts that ToMeasure has named. A host whose data is damaged has the zero value.
	Positions map[string]etcd.Position
}

// Diagnosis is the next step, and why.
type Diagnosis struct {
	Fix Fix
	// Finding says what is wrong, and what will be done.
	Finding string
	// Space is for the caller to read, where the fix is FixDefrag.
	Space EtcdSpace
	outage
}

// outage sorts the servers. Each is in at most one of silent, holders and lost.
type outage struct {
	*View
	Recovery
	// Silent servers do not answer. holders have etcd data that counts. Lost ones answer, and must join anew.
	Silent, holders, Lost Nodes
	// Voters is nil if no member can tell.
	Voters             []etcd.Member
	quorum, movesAlone bool
	ResetFrom          *Node
}

func (r Recovery) on(s *View) outage {
	v := outage{View: s, Recovery: r}
	v.quorum = v.HasQuorum()
	if v.State.Members == nil {
		v.placeByPositions()
	}
	// Only a reset moves the only member: it has no peer to hold the quorum meanwhile.
	if v.movesAlone = v.Servers.Any(v.onlyMemberMoves); v.movesAlone {
		v.quorum = false
	}
	for _, n := range v.Servers {
		position, measured := r.Positions[n.Host]
		switch {
		case !n.Reached():
			v.Silent = append(v.Silent, n)
		case !n.IsMember(), n.Role.Etcd && !n.Live.Etcd.OK && (r.Dead.Has(n) || (measured && position.Index == 0) || v.takesAnothers(n)):
			v.Lost = append(v.Lost, n)
		case n.Role.Etcd:
			v.holders = append(v.holders, n)
		}
	}
	if !v.quorum {
		outdated := v.holders.Where(v.missedAReset)
		v.holders, v.Lost = v.holders.Where(func(n *Node) bool { return !slices.Contains(outdated, n) }), append(v.Lost, outdated...)
	}
	members := s.State.Members
	if !v.quorum && len(v.holders) > 0 {
		v.ResetFrom = slices.MaxFunc(v.holders, func(a, b *Node) int { return cmp.Compare(r.Positions[a.Host].Index, r.Positions[b.Host].Index) })
		if listed := r.Positions[v.ResetFrom.Host].Members; listed != nil {
			members = listed
		}
	}
	if members != nil {
		v.Voters = slices.DeleteFunc(slices.Clone(members), func(m etcd.Member) bool { return m.Learner })
		// A learner's data, or that of a member which has been removed, does not count.
		v.holders = v.holders.Where(func(n *Node) bool { return slices.ContainsFunc(v.Voters, n.answersTo) })
		if !v.quorum && !slices.Contains(v.holders, v.ResetFrom) {
			v.ResetFrom = v.holders.First(func(*Node) bool { return true })
		}
	}
	return v
}

// placeByPositions gives each member its address by its own data, where etcd cannot be asked.
func (v outage) placeByPositions() {
	for _, n := range v.Servers.Members() {
		for _, m := range v.Positions[n.Host].Members {
			if m.Name != "" && m.Name == n.Live.Membership.EtcdName && !m.Learner {
				n.Voter = &m
			}
		}
	}
}

// onlyMemberMoves goes by the inventory only until the member's own list has been read.
func (v outage) onlyMemberMoves(n *Node) bool {
	return n.Renumbered() && n.changesEtcdAddress() && cmp.Or(etcd.Voters(v.Positions[n.Host].Members), v.EtcdVoters()) == 1
}

// takesAnothers reports whether a working etcd would refuse a server's new address, as it is still another member's.
func (v outage) takesAnothers(n *Node) bool {
	return v.quorum && n.Renumbered() && n.changesEtcdAddress() &&
		slices.ContainsFunc(v.State.Members, func(m etcd.Member) bool { return m.Address() == n.IPs[0].String() })
}

// ToRenumber lists the servers that keep their data, and get a new address.
func (v outage) ToRenumber() Nodes {
	return v.Servers.Where(func(n *Node) bool { return n.Renumbered() && !slices.Contains(v.Lost, n) })
}

// able lists the holders that can vote once they run.
func (v outage) able() Nodes {
	return v.holders.Where(func(n *Node) bool { return !n.Adrift() && !v.movesAlone })
}

// missedAReset reports whether a host has returned with data from before a reset or a restore. Its index may be the
// greatest, but counts in another history. A reset renames every member, so neither history lists the other's.
func (v outage) missedAReset(n *Node) bool {
	lists := func(a, b *Node) bool {
		members := v.Positions[a.Host].Members
		return members == nil || slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Name == b.Live.Membership.EtcdName })
	}
	return v.holders.Any(func(other *Node) bool {
		return other.Record().Restored > n.Record().Restored && !lists(other, n) && !lists(n, other)
	})
}

// ToMeasure names the hosts whose Position is needed. That of a stopped member costs a copy of its database, so it is
// asked for only when starting the members is not plainly the way.
func (r Recovery) ToMeasure(s *View) []string {
	v := r.on(s)
	if v.quorum || v.RestoreUnderWay() != nil {
		return nil
	}
	mixed := v.holders.Any(func(n *Node) bool { return n.Record().Restored != v.holders[0].Record().Restored })
	return v.holders.Where(func(n *Node) bool {
		_, measured := r.Positions[n.Host]
		suspect := len(v.Lost)+len(v.ToRenumber()) > 0 || n.Unit().State != "inactive" // more has happened than a stop
		return !measured && (n.Live.Etcd.Running || suspect || r.Survivor != "" || mixed || !v.canReturn())
	}).Hosts()
}

func (v outage) size() int {
	if v.Voters != nil {
		return len(v.Voters)
	}
	return len(v.Servers.Etcd())
}

func (v outage) canReturn() bool { return v.quorum || len(v.able()) >= etcd.Majority(v.size()) }

// unseen names the voters that no host which answers accounts for.
func (v outage) unseen() (all, unnamed []string) {
	add := func(name string, named bool) {
		if all = append(all, name); !named {
			unnamed = append(unnamed, name)
		}
	}
	for _, n := range v.Silent {
		if n.Role.Etcd && (v.Voters == nil || slices.ContainsFunc(v.Voters, n.answersTo)) {
			add(n.Host, v.Dead.Has(n))
		}
	}
	for _, m := range v.Voters {
		// A host that only has a member's name may be its replacement, while the member still runs at its own address.
		if !v.Servers.Any(func(n *Node) bool {
			return n.Role.Etcd && n.answersTo(m) && (!n.Reached() || n.HoldsCluster() || n.HasAddress(m.Address()) || v.Dead.Has(n))
		}) {
			add(cmp.Or(m.NodeName(), m.Address()), v.Dead.HasMember(m))
		}
	}
	return all, unnamed
}

// Diagnose returns the next step. Its error is a refusal.
func (r Recovery) Diagnose(s *View) (*Diagnosis, error) {
	if s.Spec.ExternalDatastore {
		return nil, ErrExternalDatastore
	}
	v := r.on(s)
	found := func(way Fix, format string, args ...any) (*Diagnosis, error) {
		return &Diagnosis{Fix: way, Finding: fmt.Sprintf(format, args...), outage: v}, nil
	}
	switch mark := v.RestoreUnderWay(); {
	case mark != nil && mark.Copy:
		return nil, copyError(mark)
	case mark != nil && v.CanFinish(mark):
		return found(FixFinish, "%s was interrupted: it is finished", DescribeRestore(mark))
	case mark != nil:
		return v.diagnoseWithoutLeader(found)
	case len(v.Silent) == len(v.Servers):
		return nil, fmt.Errorf("no server can be reached:\n%w\n"+
			"If they are gone for good, put new hosts into the inventory and run 'drover snapshot restore'.", v.Silent.Err())
	}
	if err := cmp.Or(v.CheckServersAgree(), v.checkMajorityListed()); err != nil {
		return nil, err
	}
	switch {
	case r.Survivor != "" && v.quorum:
		// The run that made this reset may have been cut off before it could say that it was done.
		d, err := v.diagnoseWithQuorum(found)
		if n := v.Named(r.Survivor); err == nil && d.Fix == FixNothing && n != nil && n.Record().Restored != 0 {
			return d, nil
		}
		return nil, errors.New("etcd has a quorum, so it is not reset; leave out --survivor")
	case r.Survivor != "":
		if v.ResetFrom = v.holders.First(func(n *Node) bool { return n.Host == r.Survivor }); v.ResetFrom == nil {
			return nil, fmt.Errorf("--survivor: %s has no data of a voting etcd member", r.Survivor)
		}
	case v.canReturn():
		return v.diagnoseWithQuorum(found)
	case v.ResetFrom == nil:
		return found(FixRestore, "no server that answers has etcd data: a snapshot is restored")
	}
	if all, unnamed := v.unseen(); len(all) >= etcd.Majority(v.size()) && len(unnamed) > 0 {
		return nil, errors.Join(fmt.Errorf("%s cannot be checked, and with %d of %d votes may still be a working cluster. "+
			"A reset beside it would make two.",
			words.List(all), len(all), v.size()), v.Silent.Err(), errors.New(NameAsDead(unnamed)))
	}
	if err := checkAddressesKnown(v.holders); err != nil {
		return nil, err
	}
	if moved := v.ToRenumber(); len(moved) > 0 {
		return found(FixReset, "the address of %s has changed, and too few other members are left for a quorum: "+
			"etcd is reset from the data of %s", moved.List(), v.ResetFrom.Host)
	}
	return found(FixReset, "etcd has no quorum, with %d of %d members left: it is reset from the data of %s",
		len(v.holders), v.size(), v.ResetFrom.Host)
}

type finder func(way Fix, format string, args ...any) (*Diagnosis, error)

// diagnoseWithoutLeader serves an interrupted reset or restore whose leader is lost. The servers that have rejoined have the newest data.
func (v *outage) diagnoseWithoutLeader(found finder) (*Diagnosis, error) {
	mark := v.RestoreUnderWay()
	if leader := v.Named(mark.Leader); leader != nil && !leader.Reached() && !v.Dead.Has(leader) {
		return nil, fmt.Errorf("%s was interrupted, and it cannot go on without %s:\n%w\n%s",
			DescribeRestore(mark), mark.Leader, leader.Live.Err, NameAsDead([]string{mark.Leader}))
	}
	rejoined := func(n *Node) bool { return n.PastRestore(mark) && n.HoldsCluster() }
	survivor := v.Servers.First(rejoined, func(n *Node) bool { return mark.KeepsData && mark.Snapshot.Source == "" && n.HoldsCluster() })
	if survivor == nil {
		return found(FixRestore, "%s was interrupted, and %s has lost its data: a snapshot is restored", DescribeRestore(mark), mark.Leader)
	}
	d, err := found(FixReset, "%s was interrupted, and %s has lost its data: etcd is reset from the data of %s",
		DescribeRestore(mark), mark.Leader, survivor.Host)
	d.ResetFrom = survivor
	return d, err
}

func (v outage) diagnoseWithQuorum(found finder) (*Diagnosis, error) {
	if down := v.ToStart(); len(down) > 0 {
		return found(FixStart, "etcd's data is on a majority of its members, so nothing is lost: RKE2 is started on %s",
			down.List())
	}
	dead, unnamed := v.ToRemove()
	// A member that is adrift gives a vote back. One that still votes moves last, when the others can spare it.
	switch moved := v.ToRenumber(); {
	case moved.Any((*Node).Adrift), len(moved) > 0 && len(dead)+len(unnamed)+len(v.Lost) == 0:
		return found(FixRenumber, "etcd has a quorum, so nothing is lost: the cluster is told the new address of %s", v.NextToRenumber().List())
	case len(unnamed) > 0 && len(dead) == 0:
		return nil, errors.Join(fmt.Errorf("etcd has a quorum, and goes on without %s.", words.List(unnamed)),
			v.Silent.Where(func(n *Node) bool { return !v.Dead.Has(n) }).Err(), errors.New(NameAsDead(unnamed)))
	case len(dead) > 0:
		return found(FixRemove, "etcd has a quorum: %s is taken out of the cluster", words.List(dead))
	case len(v.Lost) > 0:
		return found(FixReplace, "etcd has a quorum: %s joins anew", v.Lost.List())
	}
	if err := checkAddressesKnown(v.Servers); err != nil {
		return nil, err
	}
	if v.Servers.Any((*Node).etcdFull) {
		return found(FixDefrag, "etcd has a quorum, and is full: its history is compacted, and each member defragmented")
	}
	return found(FixNothing, "etcd has a quorum, and RKE2 runs on all of its members: there is nothing to recover")
}

// NextToRenumber is those of ToRenumber that are adrift, if any is.
func (v outage) NextToRenumber() Nodes {
	if adrift := v.ToRenumber().Where((*Node).Adrift); len(adrift) > 0 {
		return adrift
	}
	return v.ToRenumber()
}

// ToStart lists the nodes that are stopped, or run and serve nothing. Members that only lack their peers are left to run.
func (v outage) ToStart() Nodes {
	able := v.Nodes.Where(func(n *Node) bool { return n.IsMember() && !n.Adrift() && !slices.Contains(v.Lost, n) })
	if !v.Serving() && !able.Any((*Node).ControlPlaneMember) && v.ToRenumber().Any((*Node).ControlPlaneMember) {
		able = able.Where(func(n *Node) bool { return n.Role.Server() }) // an agent needs an API server
	}
	stopped := func(n *Node) bool { return !n.Unit().Active() || (n.Role.Etcd && !n.Live.Etcd.Running) }
	peersWillDo := !v.quorum && v.able().Any(func(n *Node) bool { return !n.Live.Etcd.Running })
	// While the API is served, a restart could cost the quorum until the lost members are out.
	shaky := v.Serving() && (len(v.Silent)+len(v.Lost) > 0 || v.Servers.Any((*Node).Adrift))
	return able.Where(func(n *Node) bool {
		rewritesSecrets := n.KeyRotation() != nil && n.KeyRotation().Leader == n.Host
		return stopped(n) || !n.Healthy() && !peersWillDo && !n.etcdFull() && !rewritesSecrets && (!shaky || !n.Live.Etcd.OK)
	})
}

// ToRemove names what the cluster counts on in vain.
func (v outage) ToRemove() (dead, unnamed []string) {
	for _, n := range v.Nodes.Where(func(n *Node) bool { return n.Status == Unreachable && v.RegistrationOf(n).Known() }) {
		if v.Dead.Has(n) {
			dead = append(dead, n.Host)
		} else if n.Role.Server() {
			unnamed = append(unnamed, n.Host)
		}
	}
	for _, m := range v.StrayMembers() {
		if name := cmp.Or(m.NodeName(), m.Address()); v.Dead.HasMember(m) {
			dead = append(dead, name)
		} else {
			unnamed = append(unnamed, name)
		}
	}
	for _, name := range v.StrayNodes() {
		if slices.Contains(v.Dead, name) {
			dead = pick.Add(dead, name)
		}
	}
	return dead, unnamed
}

// CheckDead refuses a name that is nowhere to be found, unless the cluster cannot say what it has.
func CheckDead(names []string, hasHost func(string) bool, state *observe.State) error {
	var errs []error
	for _, name := range names {
		_, isNode := state.Nodes[name]
		if name == "" || (state.Nodes != nil && !hasHost(name) && !isNode && !slices.ContainsFunc(state.Members, Dead{name}.HasMember)) {
			errs = append(errs, fmt.Errorf("--dead: neither the inventory nor the cluster has %q", name))
		}
	}
	return Refusal(errs...)
}

// Dead names what the operator has given up: hosts, or Nodes and etcd members that the inventory lacks.
type Dead []string

func (d Dead) Has(n *Node) bool { return slices.Contains(d, n.Host) || slices.Contains(d, n.Name) }

func (d Dead) HasMember(m etcd.Member) bool {
	return slices.ContainsFunc(d, func(name string) bool { return name == m.Name || name == m.NodeName() || name == m.Address() })
}

func NameAsDead(names []string) string {
	return "Fix that; or make sure that it is powered off and stays so, and add --dead " + strings.Join(names, ",")
}
