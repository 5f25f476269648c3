package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
)

func newSnapshotSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save",
		Short: "Take a snapshot on a healthy etcd member, and verify it",
		Long: `Save has RKE2 take a snapshot, and upload it if S3 is configured. It then reads the file back and checks etcd's
checksum and the token. With --out it also writes a bundle on this machine.

` + bundleHelp,
		Example: "  drover snapshot save -i inventory --name before-change\n" +
			"  drover snapshot save -i inventory --out backups/ --recipients-file keys.txt",
	}
	cluster, bundle := addClusterFlags(cmd, runsPlans|takesLimit|inOutage), addBundleFlags(cmd, "no bundle")
	name := cmd.Flags().String("name", rke2.OnDemandSnapshot, "the `word` that the file's name begins with; RKE2 adds the node and the time")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := snapshot.CheckName(*name); err != nil {
			return exit.Refusef("--name: %w", err)
		}
		if bundle.out == "" && (bundle.byKey() || bundle.byPassphrase()) {
			return exit.Refusef("only a bundle is encrypted, and none is written without --out")
		}
		to, err := bundle.destination(cmd)
		if err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			var kept backup.Saved
			plan, err := in.PlanSnapshot(in.ctx, *name, to, &kept)
			if err != nil {
				return err
			}
			return in.executeAndReport(plan, func(*engine.Report) ui.Result {
				if kept.Name == "" {
					return nil
				}
				return ui.KeptSnapshot(kept)
			})
		})
	}
	return cmd
}
