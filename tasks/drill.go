package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
)

// DrillVerb begins the phrase of a drill's gate.
const DrillVerb = "drill"

// Check is one thing that a drill has looked at. Err is nil if it holds.
type Check struct {
	Name, Found string
	Err         error
}

// Drill destroys a disposable cluster's data and restores it. Its plans run in the order of its methods.
type Drill struct {
	before, after string
	source        snapshotSource
	servers       []string
	nodes         []string
	noCNI         bool
	// file is the snapshot's path on its host, once the first plan has run.
	file string
}

// CheckDisposable refuses a cluster that was not founded for drills. Only the servers' own records count.
func CheckDisposable(in Input) error {
	s := newSurvey(in.Cluster, in.State)
	if in.Cluster.ExternalDatastore {
		return ErrExternalDatastore
	}
	if s.restoreUnderWay() == nil {
		if err := cmp.Or(s.allow(in.Local, OpOther), s.requireCluster()); err != nil {
			return err
		}
	}
	const instead = "To try its snapshots without touching it, use 'drover snapshot drill --from BUNDLE' on a blank host."
	switch others := pick.Where(s.servers, func(n *node) bool { return n.host.Reached() && !n.noted().Disposable }); {
	case len(others) > 0:
		return fmt.Errorf("cluster %s was not founded with rke2_disposable: true, by the record on %s, and setting it later is not enough.\n%s", s.id(), words.List(hostsOf(others)), instead)
	case !in.Cluster.Disposable:
		return fmt.Errorf("the inventory no longer says rke2_disposable: true of cluster %s.\n%s", s.id(), instead)
	}
	return nil
}

// PlanDrill plans the markers and the snapshot between them.
func PlanDrill(in Input, now time.Time) (*Drill, *Plan, error) {
	if err := CheckDisposable(in); err != nil {
		return nil, nil, err
	}
	s := newSurvey(in.Cluster, in.State)
	if err := s.checkOneCluster(); err != nil {
		return nil, nil, err
	}
	d := &Drill{noCNI: in.Cluster.Network.LacksCNI()}
	if unwell := pick.Where(s.nodes, func(n *node) bool {
		return n.standing != member || !n.sound() || n.object == nil || (!n.object.Ready && !d.noCNI)
	}); len(unwell) > 0 || len(s.strayMembers()) > 0 {
		lines := []string{"a drill begins with a healthy cluster that matches its inventory; 'drover health' says what is wrong"}
		for _, n := range unwell {
			_, problems := s.hostHealth(n)
			lines = append(lines, problems...)
		}
		return nil, nil, errors.New(strings.Join(lines, "\n"))
	}
	if errs := s.checkVersions(in.Version); len(errs) > 0 {
		return nil, nil, errs[0]
	}
	if !slices.ContainsFunc(s.servers, func(n *node) bool { return n.Role.Etcd && n.checkCanRestore() == nil }) {
		return nil, nil, pick.First(s.servers, (*node).canSnapshot).checkCanRestore()
	}
	stem := fmt.Sprintf("drover-drill-%d-", now.Unix())
	d.before, d.after, d.source = stem+"before", stem+"after", pick.First(s.servers, (*node).canSnapshot).snapshotSource()
	for _, n := range s.nodes {
		if d.nodes = append(d.nodes, n.Name); n.Role.Etcd {
			d.servers = append(d.servers, n.Host)
		}
	}
	plan := &Plan{ClusterID: s.id(), Version: in.Version}
	gate := engine.Gate{
		Phrase: DrillVerb + ":" + plan.ClusterID,
		Loss:   fmt.Sprintf("After the snapshot, etcd's data is DELETED on %s, and the snapshot is restored. Every node restarts.", words.List(d.servers)),
	}
	mark := func(kind Kind, title, name, reason string, needs ...string) string {
		return plan.add(Task{Kind: kind, Title: title, Reasons: []string{reason}, Gates: []engine.Gate{gate}, action: putMarker{name}}, needs...)
	}
	last := mark(KindMarkBefore, "write the first marker", d.before, "it must come back")
	last = plan.add(Task{Kind: KindSnapshot, Host: d.source.host, Title: "take a snapshot", Reasons: []string{"the drill restores it"}, action: drillSnapshot{d}}, last)
	mark(KindMarkAfter, "write the second marker", d.after, "it must be gone afterwards", last)
	return d, plan, nil
}

type putMarker struct{ name string }

func (p putMarker) run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error { return env.API.PutMarker(ctx, p.name) })
}

type drillSnapshot struct{ drill *Drill }

func (s drillSnapshot) run(ctx context.Context, env *Env, _ reporter) (err error) {
	s.drill.file, _, err = s.drill.source.save(ctx, env, DrillVerb)
	return err
}

// Snapshot returns where the first plan has left the snapshot.
func (d *Drill) Snapshot() (host, file string) { return d.source.host, d.file }

// CheckSnapshot comes before any data is destroyed.
func (d *Drill) CheckSnapshot(taken *snapshot.Snapshot) Check {
	check := Check{Name: "the snapshot is whole, and has the first marker alone", Found: fmt.Sprintf("%s, revision %d, %d objects", taken.Name, taken.Revision, taken.Total())}
	const markers = snapshot.APIKeys + "configmaps/kube-system/"
	if !taken.Has(markers+d.before) || taken.Has(markers+d.after) {
		check.Err = errors.New("it was not taken between the two markers")
	}
	return check
}

// Check looks at the restored cluster.
func (d *Drill) Check(ctx context.Context, env *Env) []Check {
	marker := func(title, name string, wanted bool) Check {
		has, err := env.API.HasMarker(ctx, name)
		if err == nil && has != wanted {
			err = errors.New(map[bool]string{true: "it is missing", false: "it is there"}[wanted])
		}
		return Check{Name: title, Found: "ConfigMap kube-system/" + name, Err: err}
	}
	ready := Check{Name: "every node is Ready"}
	objects, err := env.API.Nodes(ctx)
	late := notReady(d.nodes, objects, d.noCNI)
	if ready.Found, ready.Err = fmt.Sprintf("%d of %d", len(d.nodes)-len(late), len(d.nodes)), err; err == nil && len(late) > 0 {
		ready.Err = errors.New("not Ready: " + words.List(late))
	}
	return []Check{marker("the first marker is back", d.before, true), marker("the second marker is gone", d.after, false), ready}
}

// PlanCleaning takes away the markers and the snapshot, which nightly drills would pile up.
func (d *Drill) PlanCleaning(id string) *Plan {
	plan := &Plan{ClusterID: id}
	remove := fmt.Sprintf("%s etcd-snapshot delete %s >/dev/null 2>&1 || :\nrm -f -- %s", remote.Quote(d.source.binary), remote.Quote(path.Base(d.file)), remote.Quote(d.file))
	plan.add(Task{
		Kind: KindClear, Host: d.source.host, Title: "delete the drill's markers and snapshot", Reasons: []string{"the drill has passed"},
		action: sequence{deleteMarkers{}, script{d.source.host, scriptTimeout, remove}},
	})
	return plan
}

type deleteMarkers struct{}

func (deleteMarkers) run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, env.API.DeleteMarkers)
}
