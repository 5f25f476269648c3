package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/operate"
	"github.com/drover-rke2/drover/internal/ui"
	"github.com/drover-rke2/drover/tasks"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover",
		GroupID: groupChanging,
		Short:   "Find the least destructive way out of an outage, and take it",
		Long: `Recover looks at the servers first, and then:
  starts what is merely stopped;
  with a quorum, takes out the dead members and joins the reinstalled ones;
  without one, resets etcd from the survivor with the newest data;
  without a survivor, restores a snapshot.

It asks for its phrase before anything can be lost. After an interruption, run it again.`,
		Example: `  drover recover -i inventory --dry-run
  drover recover -i inventory --dead server2,server3 --confirm recover:1a2b3c4d`,
	}
	cluster, keys, dead := addClusterFlags(cmd), addSnapshotKeyFlags(cmd), addDeadFlag(cmd)
	run, noUndo := cluster.addRunFlags(cmd), addNoUndoFlag(cmd)
	cluster.limit, cluster.outage = addLimitFlag(cmd), true
	survivor := cmd.Flags().String("survivor", "", "without a quorum, reset etcd from this `host` (default: the one with the newest data)")
	source := cmd.Flags().String("snapshot", "", "the file or `name` to restore if no server has etcd data (default: the newest on the servers or in S3)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		choice, err := keys.choose(cmd, *source)
		if err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			return recoverCluster(in, run, operate.RecoveryRequest{Dead: *dead, Survivor: *survivor, Snapshot: choice, NoUndo: *noUndo})
		})
	}
	return cmd
}

// recoverPlaybook takes its dead hosts from the broken_* groups, and its snapshot from etcd_snapshot, as recover does.
func recoverPlaybook(in *invocation, tags *tagFlags, run *runFlags) error {
	if steps, err := tags.steps(in); err != nil || steps != nil {
		return errors.Join(err, exit.Refusef("recover-control-plane.yml runs as a whole; leave out --tags and --skip-tags"))
	}
	choice, err := (&snapshotKeyFlags{}).choose(in.cmd, "")
	if err != nil {
		return err
	}
	return recoverCluster(in, run, operate.RecoveryRequest{Snapshot: choice})
}

// recoverCluster looks again after each step that can leave work for another.
func recoverCluster(in *invocation, run *runFlags, request operate.RecoveryRequest) error {
	stages := stagedRun{in: in, flags: run}
	var result ui.Recovery
	take := func() (more bool, err error) {
		step, err := in.PlanRecovery(in.ctx, request, stages.begun())
		if err != nil {
			step.Close()
			return false, err
		}
		defer step.Close()
		switch {
		case step.Way == tasks.WayNothing && stages.begun():
			return false, nil
		case slices.ContainsFunc(result.Steps, func(taken ui.RecoveryStep) bool { return taken.Way == step.Way }):
			return false, errors.New("the cluster is still not well, and the step that was just taken would be taken again; 'drover health' says why")
		}
		if step.Way != tasks.WayFinish { // that plan says so itself
			step.Notes = slices.Insert(step.Notes, 0, step.Finding)
		}
		if run.dryRun {
			return false, showPlan(in, step.Plan, run.output.format)
		}
		report, err := stages.run(step.Plan)
		if report == nil {
			return false, err
		}
		result.Steps = append(result.Steps, ui.RecoveryStep{Way: step.Way, Finding: in.Masker.Mask(step.Finding)})
		result.Rebuilt(step.Rebuild, report.Err() == nil)
		return err == nil && (step.Way == tasks.WayStart || step.Way == tasks.WayRemove), err
	}
	more, err := true, error(nil)
	for more {
		more, err = take()
	}
	if !stages.begun() {
		return err
	}
	summary := in.summarize(&stages.plan, &stages.report)
	summary.Result, summary.OK = result, err == nil
	return errors.Join(stages.outcome(err), run.output.write(in.cmd.OutOrStdout(), summary))
}
