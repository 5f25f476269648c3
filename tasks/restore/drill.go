package restore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// DrillVerb begins the phrase of a drill's gate.
const DrillVerb = "drill"

// Drill destroys a disposable cluster's data and restores it. Its plans run in the order of its methods.
type Drill struct {
	before, after string
	source        action.SnapshotSource
	nodes         []string
	noCNI         bool
	// file is the snapshot's path on its host, once the first plan has run.
	file string
}

// CheckDisposable refuses a cluster that was not bootstrapped for drills. Only the servers' own records count.
func CheckDisposable(in plan.Input) error {
	s := in.View()
	if in.Cluster.ExternalDatastore {
		return cluster.ErrExternalDatastore
	}
	if s.RestoreUnderWay() == nil {
		if err := cmp.Or(s.Allow(in.Local, cluster.OpOther), s.RequireCluster()); err != nil {
			return err
		}
	}
	const instead = "To try its snapshots without touching it, use 'drover snapshot drill --from BUNDLE' on a blank host."
	switch others := s.Servers.Where(func(n *cluster.Node) bool { return n.Reached() && !n.Record().Disposable }); {
	case len(others) > 0:
		return fmt.Errorf("cluster %s was not bootstrapped with rke2_disposable: true, by the record on %s, "+
			"and setting it later is not enough.\n%s", s.ID(), others.List(), instead)
	case !in.Cluster.Disposable:
		return fmt.Errorf("the inventory no longer says rke2_disposable: true of cluster %s.\n%s", s.ID(), instead)
	}
	return nil
}

// PlanDrill plans the markers and the snapshot between them.
func PlanDrill(in plan.Input, now time.Time) (*Drill, *plan.Plan, error) {
	if err := CheckDisposable(in); err != nil {
		return nil, nil, err
	}
	s := in.View()
	if err := s.CheckOneCluster(); err != nil {
		return nil, nil, err
	}
	d := &Drill{noCNI: in.Cluster.Network.LacksCNI()}
	unfit := func(n *cluster.Node) bool {
		return !n.IsMember() || !n.Healthy() || n.Object == nil || !n.Object.Ready && !d.noCNI
	}
	if unwell := s.Nodes.Where(unfit); len(unwell) > 0 || len(s.StrayMembers()) > 0 {
		lines := []string{"a drill begins with a healthy cluster that matches its inventory; 'drover health' says what is wrong"}
		for _, n := range unwell {
			_, problems := s.HostHealth(n)
			lines = append(lines, problems...)
		}
		return nil, nil, errors.New(strings.Join(lines, "\n"))
	}
	if errs := s.CheckVersions(in.Version); len(errs) > 0 {
		return nil, nil, errs[0]
	}
	if !s.Servers.Any(func(n *cluster.Node) bool { return n.Role.Etcd && n.CheckCanRestore() == nil }) {
		return nil, nil, s.Servers.First((*cluster.Node).CanSnapshot).CheckCanRestore()
	}
	stem := fmt.Sprintf("drover-drill-%d-", now.Unix())
	d.before, d.after, d.source = stem+"before", stem+"after", snapshots.Source(s.Servers.First((*cluster.Node).CanSnapshot))
	d.nodes = pick.Map(s.Nodes, func(n *cluster.Node) string { return n.Name })
	p := plan.New(s.ID(), in.Version)
	gate := engine.Gate{
		Phrase: DrillVerb + ":" + p.ClusterID,
		Loss: fmt.Sprintf("After the snapshot, etcd's data is DELETED on %s, and the snapshot is restored. Every node restarts.",
			s.Servers.Etcd().List()),
	}
	mark := func(kind plan.Kind, title, name, reason string, needs ...string) string {
		return p.Add(plan.NewTask(kind, title, action.PutMarker{Name: name}).Because(reason).Behind(gate), needs...)
	}
	last := mark(plan.KindMarkBefore, "write the first marker", d.before, "it must come back")
	last = p.Add(plan.NewTask(plan.KindSnapshot, "take a snapshot", action.SaveOnHost{Source: d.source, Name: DrillVerb, File: &d.file}).
		On(d.source.Host).Because("the drill restores it"), last)
	mark(plan.KindMarkAfter, "write the second marker", d.after, "it must be gone afterwards", last)
	return d, p, nil
}

// Snapshot returns where the first plan has left the snapshot.
func (d *Drill) Snapshot() (host, file string) { return d.source.Host, d.file }

// CheckSnapshot comes before any data is destroyed.
func (d *Drill) CheckSnapshot(taken *snapshot.Snapshot) action.Check {
	check := action.Check{Name: "the snapshot is whole, and has the first marker alone", Found: taken.Summary()}
	const markers = snapshot.APIKeys + "configmaps/kube-system/"
	if !taken.Has(markers+d.before) || taken.Has(markers+d.after) {
		check.Err = errors.New("it was not taken between the two markers")
	}
	return check
}

// Checks are for the restored cluster.
func (d *Drill) Checks() action.DrillChecks {
	return action.DrillChecks{Before: d.before, After: d.after, Nodes: d.nodes, NoCNI: d.noCNI}
}

// PlanCleaning takes away the markers and the snapshot, which nightly drills would pile up.
func (d *Drill) PlanCleaning(id string) *plan.Plan {
	p := plan.New(id, rke2.Version{})
	p.Add(plan.NewTask(plan.KindClear, "delete the drill's markers and snapshot", action.CleanDrill{Source: d.source, File: d.file}).
		On(d.source.Host).Because("the drill has passed"))
	return p
}
