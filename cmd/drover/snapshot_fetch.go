package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/backup"
)

func newSnapshotFetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch [NAME]",
		Short: "Copy a snapshot from a server or S3 into a bundle on this machine",
		Long: `Fetch verifies a snapshot, and bundles it with the token of its time. It works while RKE2 is stopped.
NAME is one that 'drover snapshot list' shows, HOST:NAME or S3:NAME for one copy of it, or "latest", the default.

` + bundleHelp,
		Example: "  drover snapshot fetch -i inventory\n" +
			"  drover snapshot fetch -i inventory etcd-snapshot-server1-1767225600 --out backup.tar.gz",
		Args: cobra.MaximumNArgs(1),
	}
	cluster, bundle := addClusterFlags(cmd, takesLimit|inOutage), addBundleFlags(cmd, "snapshots/ in the artifacts folder")
	var tokenFile string
	addTokenFileFlag(cmd, &tokenFile)
	plain := cmd.Flags().Bool("plain", false, "write the snapshot alone, unzipped and without a token")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		to, err := bundle.destination(cmd)
		if err != nil {
			return err
		}
		to.Plain = *plain
		if to.Tokens, err = readTokenFile(tokenFile); err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			kept, err := in.FetchSnapshot(in.ctx, append(args, backup.Latest)[0], to)
			if err != nil {
				return err
			}
			return cluster.output.write(ui.KeptSnapshot(kept))
		})
	}
	return cmd
}
