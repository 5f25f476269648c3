package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/operate"
	"github.com/drover-rke2/drover/internal/ui"
	"github.com/drover-rke2/drover/tasks"
)

const formatJUnit = "junit"

func newSnapshotDrillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Prove that a snapshot can be restored",
		Long: `Drill runs only on a cluster that was founded with rke2_disposable: true. It writes a marker, takes a snapshot,
writes another, DELETES etcd's data on every server, restores the snapshot, and checks the markers and the Nodes.

With --from it restores another cluster's bundle on one blank server instead, compares the objects with the
snapshot's, and wipes the server. That copy is inert, and cannot reach the other cluster.

It exits with 1 if a check fails.`,
		Example: `  drover snapshot drill -i staging --confirm "drill:$(drover id -i staging)" --junit drill.xml
  drover snapshot drill -i scratch --from production.tar.gz --confirm drill:blank`,
	}
	cluster, keys := addClusterFlags(cmd), addSnapshotKeyFlags(cmd)
	run := cluster.addRunFlags(cmd)
	cluster.limit = addLimitFlag(cmd)
	run.output.offered = append(run.output.offered, formatJUnit)
	cmd.Flags().Lookup("output").Usage += ", " + formatJUnit
	from := cmd.Flags().String("from", "", "restore this `bundle` as an inert copy on one blank server")
	keep := cmd.Flags().Bool("keep", false, "with --from, leave the copy running")
	junit := cmd.Flags().String("junit", "", "also write the report as JUnit XML to this `file`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		copies := cmd.Flags().Changed("from")
		for _, flag := range []string{"keep", "limit", "identity", "passphrase-file", "token-file"} {
			if !copies && cmd.Flags().Changed(flag) {
				return exit.Refusef("--%s goes with --from", flag)
			}
		}
		if *junit != "" {
			if err := localfile.CheckReplaceable(*junit, "report", ui.IsJUnitReport); err != nil {
				return exit.Refusef("--junit: %w", err)
			}
		}
		choice, err := keys.choose(cmd, *from)
		if err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			d := drill{stagedRun: stagedRun{in: in, flags: run}, outcomes: ui.NewDrillReport("destroy", in.began)}
			if copies {
				d.outcomes.Kind = "copy"
				return d.finish(d.makeCopy(choice, *keep), *junit)
			}
			return d.finish(d.destroyAndRestore(), *junit)
		})
	}
	return cmd
}

// drill runs a drill's plans, and reports each as a check.
type drill struct {
	stagedRun
	outcomes *ui.DrillReport
}

func (d *drill) check(checks ...tasks.Check) bool {
	for i, check := range checks {
		if check.Err != nil {
			checks[i].Err = errors.Join(causesOf(check.Err)...)
		}
	}
	return d.outcomes.Add(d.in.Masker, checks...)
}

// step makes a check of a plan that was started.
func (d *drill) step(name string, plan *tasks.Plan) (*engine.Report, error) {
	report, err := d.run(plan)
	if report != nil {
		d.check(tasks.Check{Name: name, Err: err})
	}
	return report, err
}

func (d *drill) show(plan *tasks.Plan, then string) error {
	plan.Notes = append(plan.Notes, then)
	return showPlan(d.in, plan, d.flags.output.format)
}

// restore times a plan, from its first task of that kind or else from its start.
func (d *drill) restore(name string, plan *tasks.Rebuild, from tasks.Kind) error {
	d.outcomes.Snapshot, d.outcomes.Version = plan.Mark.Snapshot.Source, plan.Version.String()
	began := time.Now()
	report, err := d.step(name, plan.Plan)
	if err != nil {
		return err
	}
	var starts []time.Time
	for i, task := range plan.Tasks {
		if task.Kind == from {
			starts = append(starts, report.Results[i].Started)
		}
	}
	if len(starts) > 0 {
		began = slices.MinFunc(starts, time.Time.Compare)
	}
	d.outcomes.RecoverySeconds = new(time.Since(began).Round(time.Millisecond).Seconds())
	return nil
}

func (d *drill) destroyAndRestore() error {
	in := d.in
	leftover, err := in.PlanDrillLeftover(in.ctx)
	if leftover != nil && d.flags.dryRun {
		return d.show(leftover.Plan, "a whole drill follows")
	}
	if leftover != nil {
		d.outcomes.ClusterID = leftover.ClusterID
		_, err = d.step("the restore of an interrupted run is finished", leftover.Plan)
	}
	if err != nil {
		return err
	}
	marked, plan, err := in.PlanDrill(in.ctx, d.begun())
	if err != nil {
		return err
	}
	if d.outcomes.ClusterID, d.outcomes.Version = plan.ClusterID, plan.Version.String(); d.flags.dryRun {
		return d.show(plan, "then etcd's data is deleted on every server, and the snapshot is restored as by 'drover snapshot restore'")
	}
	if _, err := d.step("a snapshot is taken between two markers", plan); err != nil {
		return err
	}
	opened, err := in.OpenDrillSnapshot(in.ctx, marked)
	if err != nil {
		opened.Close()
		return err
	}
	defer opened.Close()
	if !d.check(marked.CheckSnapshot(opened.Snapshot)) {
		return nil
	}
	restore, err := in.PlanDestruction(in.ctx, opened)
	if err == nil {
		err = d.restore("etcd's data is destroyed, and every member holds the snapshot's", restore, tasks.KindHalt)
	}
	if err == nil && d.check(in.CheckDrill(in.ctx, marked)...) {
		_, err = d.step("the markers and the snapshot are deleted", marked.PlanCleaning(plan.ClusterID))
	}
	return err
}

func (d *drill) makeCopy(choice operate.SnapshotChoice, keep bool) error {
	in := d.in
	made, opened, err := in.OpenCopy(in.ctx, choice)
	defer opened.Close()
	if err != nil {
		return err
	}
	d.outcomes.ClusterID = observe.ID(opened.Source.CAHash)
	d.check(tasks.Check{Name: "the snapshot is whole, and its token fits", Found: fmt.Sprintf("%s, revision %d, %d objects", opened.Name, opened.Revision, opened.Total())})
	wipe := func(name string) error {
		plan, err := in.PlanWipe(in.ctx, made.Host)
		switch {
		case err != nil || plan == nil:
		case d.flags.dryRun:
			if err = d.show(plan, "then the new copy is made"); err == nil {
				err = exit.Quiet(exit.Done)
			}
		default:
			_, err = d.step(name, plan)
		}
		return err
	}
	if err := wipe("an earlier copy is wiped"); err != nil {
		return err
	}
	plan, err := in.PlanCopy(in.ctx, made)
	if err != nil {
		return err
	}
	if d.flags.dryRun {
		return d.show(plan.Plan, "then the copy is compared with the snapshot")
	}
	if err = d.restore("the snapshot is restored on "+made.Host, plan, ""); err == nil {
		d.check(in.CheckCopy(in.ctx, made, opened)...)
	}
	switch {
	case !d.begun():
		return err
	case keep || in.ctx.Err() != nil:
		in.Console.Warn(fmt.Sprintf("the copy, with its Secrets, stays on %s until 'drover reset --limit %[1]s' or the next drill", made.Host))
		return err
	}
	return errors.Join(err, wipe("the copy is wiped"))
}

// finish writes the report, unless the drill was refused before it began.
func (d *drill) finish(err error, junit string) error {
	if !d.begun() {
		return err
	}
	report := d.outcomes
	if err != nil && report.OK {
		d.check(tasks.Check{Name: "the drill runs to its end", Err: err})
	}
	if err == nil && !report.OK {
		err = exit.Quiet(exit.Failed)
	}
	report.Seconds = time.Since(d.in.began).Round(time.Millisecond).Seconds()
	write := func(w io.Writer) error { return d.flags.output.write(w, report) }
	if d.flags.output.format == formatJUnit {
		write = report.WriteJUnit
	}
	errs := []error{d.outcome(err), write(d.in.cmd.OutOrStdout())}
	if junit != "" {
		errs = append(errs, localfile.Stream(junit, 0o644, report.WriteJUnit))
	}
	return errors.Join(errs...)
}
