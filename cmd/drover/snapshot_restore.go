package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/exit"
)

func newSnapshotRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore SOURCE",
		Short: "Take the whole cluster back to a snapshot",
		Long: `SOURCE is a bundle or a snapshot on this machine, a name that 'drover snapshot list' shows, or "latest".

Restore checks the snapshot, its token, its version and the disks, and saves the present state as a snapshot; if the
cluster cannot take one, the plan and the gate say so. Then it stops all servers, resets one, joins the others,
restarts the agents and verifies the result. Old data is moved aside.
It also works on blank hosts, and installs the inventory's version, which is the way back from a failed upgrade.

After an interruption, run it again.`,
		Example: `  drover snapshot restore backup.tar.gz -i inventory --dry-run
  drover snapshot restore latest -i inventory --dead server3 --confirm restore:1a2b3c4d`,
		Args: cobra.ExactArgs(1),
	}
	cluster := addClusterFlags(cmd, runsPlans|takesLimit|inOutage)
	keys, dead, noUndo := addSnapshotKeyFlags(cmd), addDeadFlag(cmd), addNoUndoFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return exit.Refusef("the snapshot's name is empty")
		}
		choice, err := keys.choose(cmd, args[0])
		if err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			plan, opened, err := in.PlanRestore(in.ctx, operate.RestoreRequest{Snapshot: choice, Dead: *dead, NoUndo: *noUndo})
			defer opened.Close()
			if err != nil {
				return err
			}
			return in.executeAndReport(plan.Plan, func(report *engine.Report) ui.Result {
				var result ui.Recovery
				result.Rebuilt(plan, report.Err() == nil)
				return result
			})
		})
	}
	return cmd
}

func addDeadFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("dead", nil, "go on without this `host`, which is powered off until it is wiped; may be repeated")
}

func addNoUndoFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("no-undo-snapshot", false, "do not save the present state as a snapshot before it is replaced")
}
