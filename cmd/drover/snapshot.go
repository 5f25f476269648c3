package main

import "github.com/spf13/cobra"

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot",
		Short:   "Save, list, fetch, verify, prune and restore etcd snapshots",
		Example: "  drover snapshot save -i inventory --out backup.tar.gz\n  drover snapshot verify backup.tar.gz",
	}
	cmd.AddCommand(newSnapshotSaveCommand(), newSnapshotListCommand(), newSnapshotFetchCommand(), newSnapshotPruneCommand(),
		newSnapshotVerifyCommand(), newSnapshotRestoreCommand(), newSnapshotDrillCommand())
	return cmd
}
