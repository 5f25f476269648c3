package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

// checksTimeout bounds a drill's checks, which read every Secret of the cluster.
const checksTimeout = 10 * time.Minute

// Drill runs the plans of a drill or of verify, and adds what they show to Report.
type Drill struct {
	*Session
	Stages *Stages
	Report *ui.CheckReport
}

// DestroyAndRestore is the drill of a disposable cluster.
func (d Drill) DestroyAndRestore(ctx context.Context, thenVerify bool) error {
	err := d.destroyAndRestore(ctx)
	if err == nil && thenVerify && d.Stages.Begun && d.Report.OK {
		err = d.verifyRestored(ctx)
	}
	return d.end(ctx, err)
}

func (d Drill) destroyAndRestore(ctx context.Context) error {
	if err := d.surveyOutage(ctx, nil); err != nil {
		return err
	}
	if err := restore.CheckDisposable(d.liveInput()); err != nil {
		return exit.Refuse(err)
	}
	if d.View().RestoreUnderWay() != nil {
		if err := d.finishInterrupted(ctx); err != nil || !d.Stages.Begun {
			return err
		}
	}
	marked, p, err := restore.PlanDrill(d.liveInput(), time.Now())
	if err != nil {
		return exit.Refuse(err)
	}
	if d.Report.ClusterID, d.Report.Version = p.ClusterID, p.Version.String(); d.Stages.Show != nil {
		return d.show(p, "then etcd's data is deleted on every server, and the snapshot is restored as by 'drover snapshot restore'")
	}
	if _, err := d.step("a snapshot is taken between two markers", p); err != nil {
		return err
	}
	opened, err := d.openTaken(ctx, marked)
	if err != nil {
		return err
	}
	defer opened.Close()
	if !d.check(marked.CheckSnapshot(opened.Snapshot)) {
		return nil
	}
	// The loss is planned together with the restore, so that nothing is destroyed which would be refused.
	request := restore.Request{Source: opened.Source, Destroys: true}
	if err := d.lookAgain(ctx); err != nil {
		return err
	}
	rebuild, err := d.planRestore(ctx, request, restore.DrillVerb)
	if err == nil {
		err = d.restore("etcd's data is destroyed, and every member holds the snapshot's", rebuild, plan.KindHalt)
	}
	if err == nil && d.checkCluster(ctx, marked.Checks().Check) {
		_, err = d.step("the markers and the snapshot are deleted", marked.PlanCleaning(p.ClusterID))
	}
	return err
}

func (d Drill) finishInterrupted(ctx context.Context) error {
	rebuild, err := d.planRestore(ctx, restore.Request{}, restore.DrillVerb)
	if err != nil {
		return err
	}
	if d.Report.ClusterID = rebuild.ClusterID; d.Stages.Show != nil {
		return d.show(rebuild.Plan, "a whole drill follows")
	}
	if _, err := d.step("the restore of an interrupted run is finished", rebuild.Plan); err != nil {
		return err
	}
	return d.lookAgain(ctx)
}

func (d Drill) openTaken(ctx context.Context, marked *restore.Drill) (*Opened, error) {
	host, file := marked.Snapshot()
	found, err := snapshot.Receive(ctx, path.Base(file), func(w io.Writer) error { return d.Hosts[host].Download(ctx, file, w) })
	if err != nil {
		return nil, err
	}
	return d.store().withToken(found, path.Base(file), SnapshotChoice{Source: path.Base(file)})
}

// Copy is the drill of another cluster's bundle, on one blank server. keep leaves the copy running.
func (d Drill) Copy(ctx context.Context, choice SnapshotChoice, keep bool) error {
	host, err := restore.ChooseCopyHost(d.Cluster, d.Limit)
	switch {
	case err != nil:
		return exit.Refuse(err)
	case !choice.isFile():
		return exit.Refusef("--from: there is no file %s; 'drover snapshot fetch' makes a bundle", choice.Source)
	case !host.Role.ControlPlane:
		return exit.Refusef("%s is not in kube_control_plane; choose a host that is", host.Host)
	}
	opened, err := d.store().openSource(ctx, choice)
	if err != nil {
		return err
	}
	defer opened.Close()
	// The copy is a whole server whatever the inventory's groups say, and its lease needs no other.
	d.Limit, d.Outage = map[string]bool{host.Host: true}, true
	if err := d.Reach(ctx, []*spec.Node{host}); err != nil || !d.State().Hosts[host.Host].Reached() {
		return cmp.Or(err, exit.Refuse(d.State().Hosts[host.Host].Err))
	}
	d.Report.ClusterID = opened.Source.Identity.ID()
	d.check(action.Check{Name: "the snapshot is whole, and its token fits", Found: opened.Summary()})
	return d.end(ctx, d.copy(ctx, host.Host, opened, keep))
}

func (d Drill) copy(ctx context.Context, host string, opened *Opened, keep bool) error {
	made := restore.Copy{Host: host, Source: opened.Source, Surroundings: opened.Surroundings(), Now: time.Now()}
	if err := d.wipe(ctx, host, "an earlier copy is wiped"); err != nil {
		return err
	}
	if err := d.lookAgain(ctx); err != nil {
		return err
	}
	in, err := d.rebuildInput(ctx, made.Source)
	if err = cmp.Or(err, exit.Refuse(d.translation.Refusal())); err != nil {
		return err
	}
	rebuild, err := d.planned(made.Plan(in))
	if err != nil {
		return err
	}
	if d.Stages.Show != nil {
		return d.show(rebuild.Plan, "then the copy is compared with the snapshot")
	}
	if err = d.restore("the snapshot is restored on "+host, rebuild, ""); err == nil {
		d.checkCluster(ctx, made.Checks(rke2.DataDir(d.Cluster.Node(host).DataDir), opened.Objects).Check)
	}
	switch {
	case !d.Stages.Begun:
		return err
	case keep || ctx.Err() != nil:
		d.Console.Warn(fmt.Sprintf("the copy, with its Secrets, stays on %s until 'drover reset --limit %[1]s' or the next drill", host))
		return err
	}
	return errors.Join(err, d.wipe(ctx, host, "the copy is wiped"))
}

func (d Drill) wipe(ctx context.Context, host, name string) error {
	if err := d.lookAgain(ctx); err != nil {
		return err
	}
	p, err := restore.PlanWipe(d.liveInput(), host), d.State().Hosts[host].Err
	switch {
	case err != nil || p == nil:
	case d.Stages.Show != nil:
		err = cmp.Or(d.show(p, "then the new copy is made"), exit.Quiet(exit.Done))
	default:
		_, err = d.step(name, p)
	}
	return err
}

func (d Drill) check(checks ...action.Check) bool {
	for i, check := range checks {
		if check.Err != nil {
			checks[i].Err = errors.Join(exit.Causes(check.Err)...)
		}
	}
	return d.Report.Add(d.Masker, checks...)
}

func (d Drill) checkCluster(ctx context.Context, checks func(context.Context, *action.Env) []action.Check) bool {
	ctx, cancel := context.WithTimeout(ctx, checksTimeout)
	defer cancel()
	return d.check(checks(ctx, d.env())...)
}

// step makes a check of a plan that was started.
func (d Drill) step(name string, p *plan.Plan) (*engine.Report, error) {
	report, err := d.Stages.run(p)
	if report != nil {
		d.check(action.Check{Name: name, Err: err})
	}
	return report, err
}

func (d Drill) show(p *plan.Plan, then string) error {
	p.Notes = append(p.Notes, then)
	return d.Stages.Show(p)
}

// restore times a plan, from its first task of that kind or else from its start.
func (d Drill) restore(name string, rebuild *restore.Rebuild, from plan.Kind) error {
	d.Report.Snapshot, d.Report.Version = rebuild.Mark.Snapshot.Source, rebuild.Version.String()
	began := time.Now()
	report, err := d.step(name, rebuild.Plan)
	if err != nil {
		return err
	}
	var starts []time.Time
	for i, task := range rebuild.Tasks {
		if task.Kind == from {
			starts = append(starts, report.Results[i].Started)
		}
	}
	if len(starts) > 0 {
		began = slices.MinFunc(starts, time.Time.Compare)
	}
	d.Report.RecoverySeconds = new(time.Since(began).Round(time.Millisecond).Seconds())
	return nil
}

// end makes the report and the exit code agree.
func (d Drill) end(ctx context.Context, err error) error {
	switch {
	case !d.Stages.Begun:
	case err != nil && d.Report.OK:
		d.check(action.Check{Name: d.Report.Subject() + " runs to its end", Err: err})
	case err == nil && !d.Report.OK:
		err = exit.Quiet(exit.Failed)
	}
	return d.Stages.outcome(ctx, err)
}
