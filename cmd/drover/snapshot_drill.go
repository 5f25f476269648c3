package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
)

func newSnapshotDrillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Prove that a snapshot can be restored",
		Long: `Drill runs only on a cluster that was bootstrapped with rke2_disposable: true. It writes a marker, takes a snapshot,
writes another, DELETES etcd's data on every server, restores the snapshot, and checks the markers and the Nodes.

With --from it restores another cluster's bundle on one blank server instead, compares the objects with the
snapshot's, and wipes the server. That copy is inert, and cannot reach the other cluster.

It exits with 1 if a check fails.`,
		Example: `  drover snapshot drill -i staging --confirm "drill:$(drover id -i staging)" --junit drill.xml
  drover snapshot drill -i scratch --from production.tar.gz --confirm drill:blank`,
	}
	cluster, keys := addClusterFlags(cmd, runsPlans|takesLimit, formatJUnit), addSnapshotKeyFlags(cmd)
	from := cmd.Flags().String("from", "", "restore this `bundle` as an inert copy on one blank server")
	keep := cmd.Flags().Bool("keep", false, "with --from, leave the copy running")
	verify := cmd.Flags().Bool("verify", false, "end with the checks of 'drover verify'")
	junit := addJUnitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		copies := cmd.Flags().Changed("from")
		for _, flag := range []string{"keep", "limit", "identity", "passphrase-file", "token-file"} {
			if !copies && cmd.Flags().Changed(flag) {
				return exit.Refusef("--%s goes with --from", flag)
			}
		}
		if copies && *verify {
			return exit.Refusef("--verify does not go with --from: a copy runs no pod")
		}
		choice, err := keys.choose(cmd, *from)
		if err != nil {
			return err
		}
		return cluster.with(cmd, func(in *invocation) error {
			drill := operate.Drill{Session: in.Session, Stages: in.stages(), Report: ui.NewCheckReport("destroy", in.began)}
			if copies {
				drill.Report.Kind = "copy"
				err = drill.Copy(in.ctx, choice, *keep)
			} else {
				err = drill.DestroyAndRestore(in.ctx, *verify)
			}
			return junit.report(in, drill, err)
		})
	}
	return cmd
}
