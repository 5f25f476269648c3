package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// ErrExternalDatastore says why restores, recoveries and drills do not apply.
var ErrExternalDatastore = errors.New(`this cluster keeps its state in an external datastore (rke2_external_datastore), so RKE2 has no etcd to reset and no snapshots.
Restore the datastore with its own tools, keep the token of that time, and run 'drover converge'.`)

// Source is what a planner knows of a snapshot that has been verified.
type Source struct {
	record.Snapshot
	Size int64
	// Token is a password that fits.
	Token string
	// Release is zero, and Args nil, where the snapshot does not tell.
	Release   rke2.Version
	Args      rke2.Config
	Manifests []string
	Nodes     []snapshot.Node
	Database  func() *io.SectionReader
}

// NewSource describes an open snapshot. label is what the operator calls it.
func NewSource(label string, s *snapshot.Snapshot, token string) *Source {
	tokenHash, password := rke2.SplitToken(token)
	return &Source{
		Snapshot: record.Snapshot{Source: label, SHA256: s.SHA256, Revision: s.Revision, Keys: len(s.Keys(snapshot.APIKeys)), CAHash: cmp.Or(s.CAHash, tokenHash)},
		Size:     s.Size, Token: password, Release: s.Release(), Args: s.ServerArgs(), Nodes: s.Nodes, Database: s.Database, Manifests: s.Manifests,
	}
}

// Outage is what every way out of an outage is told.
type Outage struct {
	// Dead names what the operator has given up: hosts, or Nodes and etcd members that the inventory lacks.
	Dead []string
	// Verb begins the gate's phrase.
	Verb string
	// Flaws say why the inventory cannot be carried to the hosts, or are nil. With any, the nodes keep the files that they have.
	Flaws error
	// NoUndo does without the snapshot of the present state.
	NoUndo bool
	Now    time.Time
}

// Restore takes the whole cluster back to a snapshot.
type Restore struct {
	Outage
	// Source is nil to finish the restore that is under way.
	Source *Source
	// Destroys deletes etcd's data on every server first, as a drill does.
	Destroys bool
}

// Rebuild is a plan that resets etcd on one server and joins all others to it.
type Rebuild struct {
	*Plan
	Mark record.Restore
	// OldData is the folder that gets the leader's earlier data. The other servers have one of that name too. It is empty for blank hosts.
	OldData string
}

// RestoreRelease returns the release that a restore brings the hosts to, or zero if that must be looked up. source may be nil.
func RestoreRelease(cluster *spec.Cluster, state *observe.State, source *Source) rke2.Version {
	candidates := []rke2.Version{cluster.Release.Version}
	if mark := RestoreUnderWay(cluster, state); mark != nil && (source == nil || source.SHA256 == mark.Snapshot.SHA256) {
		begun, _ := rke2.ParseVersion(mark.Release)
		if source == nil {
			return begun
		}
		candidates = append(candidates, begun)
	}
	if candidates = append(candidates, LiveVersion(cluster, state)); source != nil {
		candidates = append(candidates, source.Release)
	}
	return cmp.Or(slices.DeleteFunc(candidates, cluster.Release.Differs)...)
}

// Plan refuses, with every cause, or plans the restore. It continues an interrupted one of the same snapshot and release.
func (r Restore) Plan(in Input) (*Rebuild, error) {
	if in.Cluster.ExternalDatastore {
		return nil, ErrExternalDatastore
	}
	b := newRebuilder(in, r.Outage)
	b.source, b.destroys = r.Source, r.Destroys
	var errs []error
	if err := b.allow(in.Local, OpRestore); err != nil {
		return nil, err
	}
	switch begun := b.begun; {
	case begun != nil && b.canFinish(begun) && (r.Source == nil || (r.Source.SHA256 == begun.Snapshot.SHA256 && begun.Release == in.Version.String())):
		b.resume()
	case r.Source == nil:
		return nil, errors.New("no restore is under way that the hosts could finish; name the snapshot again")
	default:
		errs = b.beginRestore()
	}
	if err := multierror.Append(nil, slices.Concat(b.checkSilentAreDead(), b.checkHosts(), errs)...).ErrorOrNil(); err != nil {
		return nil, err
	}
	return b.rebuild()
}

// rebuilder is the state of the planning of one Rebuild. Its survey is of the hosts as they are.
type rebuilder struct {
	*survey
	Outage
	in Input
	// begun is the note that was found, or nil; mark is the one that this run works under.
	begun, mark *record.Restore
	// resumed says that the run only finishes begun.
	resumed bool
	leader  *node
	// source is nil if the snapshot is on the leader already, or there is none.
	source   *Source
	destroys bool
	// fence is shell text that must have run on the leader before it sees the snapshot's data, or empty.
	fence string
	notes []string
}

func newRebuilder(in Input, outage Outage) *rebuilder {
	b := &rebuilder{survey: newSurvey(in.Cluster, in.State), Outage: outage, in: in}
	if b.begun = b.restoreUnderWay(); b.begun != nil {
		b.Dead = slices.Concat(b.begun.Dead, b.Dead)
	}
	b.Dead = slices.Compact(slices.Sorted(slices.Values(b.Dead)))
	return b
}

func (o Outage) givesUp(n *node) bool {
	return slices.Contains(o.Dead, n.Host) || slices.Contains(o.Dead, n.Name)
}

func (o Outage) givesUpMember(m etcd.Member) bool {
	return slices.ContainsFunc(o.Dead, func(name string) bool { return name == m.Name || name == m.NodeName() || name == m.Address() })
}

// resume goes on under the note that was found. If a member has been lost since the leader's reset, the new etcd may list it
// and lack a quorum. The leader is then reset once more, with the data that it has by now.
func (b *rebuilder) resume() {
	b.mark, b.leader, b.source = new(*b.begun), b.named(b.begun.Leader), nil
	b.mark.Dead, b.resumed = b.Dead, true
	lost := pick.Where(b.servers, func(n *node) bool {
		if !n.host.Reached() {
			return n.Role.Etcd && !(Outage{Dead: b.begun.Dead}).givesUp(n)
		}
		dropped := n.host.Membership.EtcdRemoved || (n.host.Membership.EtcdData && n.standing == outcast)
		return n.Role.Etcd && (n.host.Record == nil || (n.through(b.mark) && dropped))
	})
	b.notes = append(b.notes, "finishing "+describeRestore(b.mark)+", which was interrupted")
	if b.leader.through(b.mark) && len(lost) > 0 {
		b.mark.ID, b.mark.KeepsData = b.nextRestoreID(b.Now), true
		b.notes = append(b.notes, fmt.Sprintf("%s may have been lost after joining, so etcd is reset again from %s's data", words.List(hostsOf(lost)), b.leader.Host))
	}
}

// begin makes a new note.
func (b *rebuilder) begin(leader *node, tokens rke2.Tokens) {
	b.leader = leader
	b.mark = &record.Restore{
		ID: b.nextRestoreID(b.Now), Leader: leader.Host, ClusterID: b.id(), Release: b.in.Version.String(),
		Token: tokens.Server, AgentToken: tokens.Agent, Dead: b.Dead,
	}
}

func (b *rebuilder) beginRestore() []error {
	errs := slices.Concat(checkRestorable(b.source.Release, b.in.Version), b.checkInventoryToken(), b.checkSnapshotFixed())
	able := pick.Where(b.servers, func(n *node) bool { return n.Role.Etcd && n.host.Reached() })
	if len(able) == 0 {
		return append(errs, errors.New("no host of the group etcd answers, so there is none to restore on"))
	}
	// The leader holds the snapshot beside the database that is made of it.
	roomy := func(n *node) bool { return hasRoom(n, 2*b.source.Size) == nil && !n.host.Storage.IsMount }
	leader := pick.First(able,
		func(n *node) bool { return roomy(n) && n.Role.ControlPlane && !b.givesUp(n) }, roomy, func(*node) bool { return true })
	errs = append(errs, leader.checkCanRestore())
	for _, n := range able {
		need := b.source.Size
		if n == leader {
			need *= 2
		}
		errs = append(errs, hasRoom(n, need))
	}
	agentToken := b.cluster.AgentToken
	if witness := b.witness(); witness != nil && agentToken == "" {
		agentToken = witness.host.Membership.Tokens.Agent
	}
	b.begin(leader, passwords(b.source.Token, agentToken))
	b.mark.Snapshot, b.mark.Manifests = b.source.Snapshot, b.source.Manifests
	if b.begun != nil {
		b.mark.Spared = b.begun.Spared
	} else if b.sameCluster() {
		b.mark.Spared = slices.DeleteFunc(b.strayNodes(), func(name string) bool { return !b.state.Nodes[name].Ready })
	}
	return errs
}

// sameCluster reports whether the hosts get back the CAs that they had.
func (b *rebuilder) sameCluster() bool {
	return b.mark.Snapshot.Source == "" || strings.HasPrefix(b.mark.Snapshot.CAHash, b.mark.ClusterID)
}

// checkCanRestore refuses a host on which RKE2 would fail to rename etcd's folder, once all is stopped.
func (n *node) checkCanRestore() error {
	if etcd := n.dataOnHost().Etcd(); n.host.Storage.IsMount {
		return fmt.Errorf("%s: %s is a mount point, and RKE2 renames that folder in a restore.\n"+
			"Stop RKE2 there, run rke2-killall.sh, and mount that disk at %s, with its content in a folder etcd.", n.Host, etcd, path.Dir(etcd))
	}
	return nil
}

// etcdHeadroom is for the log files that etcd allocates ahead.
const etcdHeadroom = 256 << 20

func hasRoom(n *node, bytes int64) error {
	if free := n.host.System.DiskFree; free >= 0 && free < bytes+etcdHeadroom {
		return fmt.Errorf("%s has %d MiB free for %s, and needs %d MiB: its old data is kept beside the new.\nMake room, such as by moving old snapshots off the host.",
			n.Host, free>>20, n.DataDir, (bytes+etcdHeadroom)>>20)
	}
	return nil
}

// checkRestorable refuses what RKE2 would try, and fail at once the old data is out of the way.
func checkRestorable(taken, target rke2.Version) []error {
	const advice = "Set rke2_version to %[1]s: the restore then installs that on every node."
	switch err := rke2.CheckSupported(target); {
	case err != nil:
		return []error{err}
	case taken.IsZero():
	case taken.Kubernetes().Compare(target.Kubernetes()) > 0:
		return []error{fmt.Errorf("the snapshot was taken on %s, which is newer than %s, and an older release cannot be trusted to read it.\n"+advice, taken, target)}
	case target.Major != taken.Major || target.Minor > taken.Minor+1:
		return []error{fmt.Errorf("the snapshot was taken on %s, and restoring it on %s would skip a minor version.\n"+advice, taken, target)}
	}
	return nil
}

// checkInventoryToken lets a snapshot from before a rotation pass, and refuses a token that is simply wrong.
func (b *rebuilder) checkInventoryToken() []error {
	_, given := rke2.SplitToken(b.cluster.Token)
	if given == "" || given == b.source.Token {
		return nil
	}
	if !slices.ContainsFunc(b.servers, func(n *node) bool { return n.host.Reached() && n.host.Membership.Tokens.Server == given }) {
		return []error{errors.New("rke2_token does not fit the snapshot, and is not the live token either.\n" +
			"Set it to the token of the snapshot's time, or add -e rke2_token= to use the one that was found.")}
	}
	b.notes = append(b.notes, "the cluster goes back to the snapshot's token, which is not rke2_token; run 'drover token rotate' afterwards")
	return nil
}

func (b *rebuilder) checkSnapshotFixed() (errs []error) {
	for _, key := range rke2.FixedKeys {
		if b.source.Args == nil || b.Flaws != nil {
			break
		}
		if had, wanted := b.source.Args.FixedValue(key), b.servers[0].Config.FixedValue(key); had != wanted {
			errs = append(errs, fmt.Errorf("%s is %s in the snapshot and %s in the inventory, and it is fixed for a cluster's life.\nSet it to %[2]s.", fixedSettings[key], had, wanted))
		}
	}
	return errs
}

// checkSilentAreDead refuses while a server that cannot be stopped might go on with the old data.
func (b *rebuilder) checkSilentAreDead() []error {
	silent := pick.Where(b.servers, func(n *node) bool { return !n.host.Reached() && !b.givesUp(n) })
	names, causes := hostsOf(silent), []error{errorsOf(silent)}
	for _, m := range b.strayMembers() {
		if b.begun == nil && !b.givesUpMember(m) {
			names = append(names, cmp.Or(m.NodeName(), m.Address()))
			causes = append(causes, fmt.Errorf("etcd lists %s, which is not in the inventory", m))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []error{fmt.Errorf("%s cannot be stopped, and could go on as a second cluster with the old data:\n%w\n%s", words.List(names), errors.Join(causes...), nameAsDead(names))}
}

func nameAsDead(names []string) string {
	return "Mend that; or make sure that it is powered off and stays so, and add --dead " + strings.Join(names, ",")
}

// checkHosts refuses hosts that the operator cannot have meant.
func (b *rebuilder) checkHosts() (errs []error) {
	if left := pick.Where(b.servers, func(n *node) bool { return !b.in.covers(n.Host) && n.host.Reached() }); len(left) > 0 {
		errs = append(errs, fmt.Errorf("--limit leaves out %s, and every server must take part", words.List(hostsOf(left))))
	}
	if b.begun != nil || b.mark == nil {
		return errs
	}
	withCA := pick.Where(b.servers, func(n *node) bool { return n.host.Reached() && n.host.Membership.CAHash != "" })
	if slices.ContainsFunc(withCA, func(n *node) bool { return n.host.Membership.CAHash != withCA[0].host.Membership.CAHash }) {
		return append(errs, b.checkServersAgree())
	}
	for _, n := range pick.Where(b.nodes, func(n *node) bool { return n.host.Reached() }) {
		errs = append(errs, n.checkNodeFixed()...)
		if hash := n.host.Membership.CAHash; hash != "" && hash != b.caHash() && hash != b.mark.Snapshot.CAHash {
			errs = append(errs, fmt.Errorf("%s belongs to cluster %s, which is neither these servers' nor the snapshot's.\nCheck its address, or leave it out with --limit.", n.Host, observe.ID(hash)))
		}
	}
	return errs
}
