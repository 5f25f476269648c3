package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/tasks/host"
)

const saveSnapshotFlag = "save-snapshot"

func newResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Wipe RKE2 and its data from the inventory's hosts",
		Long: `Reset uninstalls RKE2 and deletes its data, the servers' local snapshots and the token among it, and the files that
drover added. On a terminal it first offers to save a snapshot and the token on this machine.

Its phrase holds the ID that 'drover id' prints. To take some nodes out of a cluster, use 'drover node remove'.`,
		Example: `  drover reset -i inventory/hosts.yml
  drover reset -i inventory/hosts.yml --save-snapshot --confirm reset:1a2b3c4d`,
	}
	addSaveSnapshotFlag(cmd)
	return onCluster(cmd, runsPlans|takesLimit, reset)
}

func addSaveSnapshotFlag(cmd *cobra.Command) {
	cmd.Flags().Bool(saveSnapshotFlag, false, "before a reset, save a snapshot and the token on this machine (default: ask, on a terminal)")
}

func reset(in *invocation) error {
	save, err := in.cmd.Flags().GetBool(saveSnapshotFlag)
	if err != nil {
		return err
	}
	var offer func(string) (bool, error)
	if terminal := operatorTerminal(); terminal != nil && !in.flags.dryRun && !in.cmd.Flags().Changed(saveSnapshotFlag) {
		offer = func(folder string) (bool, error) {
			return terminal.Confirm(in.ctx,
				"A reset deletes the servers' snapshots and the token.\nSave a snapshot and the token in "+ui.Printable(folder)+" first?")
		}
	}
	return in.execute(in.PlanReset(in.ctx, host.Reset{Save: save}, offer))
}
