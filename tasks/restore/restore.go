// Package restore takes a cluster back to a snapshot, leads out of an outage, and proves both in drills.
package restore

import (
	"errors"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

// rebuild resets etcd on one server, the leader, and joins all others to it. Until the leader is up with the new data,
// every other server has its old data in place.
func (b *rebuilder) rebuild() (*Rebuild, error) {
	c := b.planForAfterwards()
	return b.result(c.Plan.Build(
		b.measure,
		c.DownloadAll,
		b.uploadSnapshot,
		b.saveUndoSnapshot,
		b.keepTokens,
		b.noteBegin,
		b.haltNodes,
		b.admitIfAPIIsUp,
		c.RollNodes(c.Stage, roll.CheckOtherServers, c.Configure, b.resetLeader, b.moveDataAside, c.Start, b.admitOnceAPIIsUp),
		b.deleteStaleNodes,
		b.applyLabels,
		c.AddExports,
		c.AddDatastoreNote,
		b.verify,
		b.noteEnd,
		c.GuardProtections,
		b.addGate,
	))
}

// Request takes the whole cluster back to a snapshot.
type Request struct {
	Options
	// Source is nil to finish the restore that is under way.
	Source *Source
	// Destroys deletes etcd's data on every server first, as a drill does.
	Destroys bool
}

// Plan refuses, with every cause, or plans the restore. It continues an interrupted one of the same snapshot and release.
func (r Request) Plan(in plan.Input) (*Rebuild, error) {
	if in.Cluster.ExternalDatastore {
		return nil, cluster.ErrExternalDatastore
	}
	b := newRebuilder(in, r.Options)
	b.source, b.destroys = r.Source, r.Destroys
	if err := b.Allow(in.Local, cluster.OpRestore); err != nil {
		return nil, err
	}
	var errs []error
	switch begun := b.begun; {
	case begun != nil && b.CanFinish(begun) &&
		(r.Source == nil || (r.Source.SHA256 == begun.Snapshot.SHA256 && begun.Release == in.Version.String())):
		b.resume()
	case r.Source == nil:
		return nil, errors.New("no restore is under way that the hosts could finish; name the snapshot again")
	default:
		errs = b.beginRestore()
	}
	if err := cluster.Refusal(slices.Concat(b.checkSilentAreDead(), b.checkHosts(), errs)...); err != nil {
		return nil, err
	}
	return b.rebuild()
}

// Rebuild is a plan that resets etcd.
type Rebuild struct {
	*plan.Plan
	Mark record.Restore
	// OldData is the folder that gets the leader's earlier data. The other servers have one of that name too. It is empty for blank hosts.
	OldData string
}

// rebuilder sees the hosts as they are. Its afterwards sees them once all are stopped, and only the leader has data.
type rebuilder struct {
	*cluster.View
	Options
	in         plan.Input
	afterwards *provision.Set
	plan       *plan.Plan
	// begun is the note that was found, or nil; mark is the one that this run works under.
	begun, mark *record.Restore
	// resumed says that the run only finishes begun.
	resumed bool
	leader  *cluster.Node
	// source is nil if the snapshot is on the leader already, or there is none.
	source   *Source
	destroys bool
	// fence is what a drill's copy must not reach.
	fence []string
	notes []string
}

func (b *rebuilder) result(p *plan.Plan, err error) (*Rebuild, error) {
	if err != nil {
		return nil, err
	}
	rebuild := &Rebuild{Plan: p, Mark: *b.mark}
	if b.mark.ClusterID != identity.Blank {
		rebuild.OldData = action.OldDataDir(rke2.DataDir(b.leader.DataDir), b.mark)
	}
	return rebuild, nil
}

// Options is what every way out of an outage is told.
type Options struct {
	Dead cluster.Dead
	// Verb begins the gate's phrase.
	Verb string
	// InventoryErr says why the inventory cannot be carried to the hosts. With it, the nodes keep the files that they have.
	InventoryErr error
	// NoUndo does without the snapshot of the present state.
	NoUndo bool
	Now    time.Time
}
