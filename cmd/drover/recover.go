package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/internal/exit"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Find the least destructive way out of an outage, and take it",
		Long: `Recover looks at the servers first, and then:
  starts what is merely stopped;
  with a quorum, moves servers to their new addresses, takes out the dead members and joins the reinstalled ones;
  without one, resets etcd from the survivor with the newest data, at the addresses that the inventory has now;
  without a survivor, restores a snapshot.

It asks for its phrase before anything can be lost. After an interruption, run it again.`,
		Example: `  drover recover -i inventory --dry-run
  drover recover -i inventory --dead server2,server3 --confirm recover:1a2b3c4d`,
	}
	cluster := addClusterFlags(cmd, runsPlans|takesLimit|inOutage)
	keys, dead, noUndo := addSnapshotKeyFlags(cmd), addDeadFlag(cmd), addNoUndoFlag(cmd)
	survivor := cmd.Flags().String("survivor", "", "without a quorum, reset etcd from this `host` (default: the one with the newest data)")
	source := cmd.Flags().String("snapshot", "",
		"the file or `name` to restore if no server has etcd data (default: the newest on the servers or in S3)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		choice, err := keys.choose(cmd, *source)
		if err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			return recoverCluster(in, operate.RecoveryRequest{Dead: *dead, Survivor: *survivor, Snapshot: choice, NoUndo: *noUndo})
		})
	}
	return cmd
}

// recoverPlaybook takes its dead hosts from the broken_* groups, and its snapshot from etcd_snapshot, as recover does.
func recoverPlaybook(in *invocation) error {
	if in.Steps != nil {
		return exit.Refusef("recover-control-plane.yml runs as a whole; leave out --tags and --skip-tags")
	}
	choice, err := (&snapshotKeyFlags{}).choose(in.cmd, "")
	if err != nil {
		return err
	}
	return recoverCluster(in, operate.RecoveryRequest{Snapshot: choice})
}

func recoverCluster(in *invocation, request operate.RecoveryRequest) error {
	stages := in.stages()
	result, err := in.Recover(in.ctx, request, stages)
	if !stages.Begun {
		return err
	}
	summary := in.summarize(&stages.Plan, &stages.Report)
	summary.Result, summary.OK = result, err == nil
	return errors.Join(err, in.flags.output.write(summary))
}
