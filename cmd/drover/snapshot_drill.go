package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
)

const formatJUnit = "junit"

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
			drill := operate.Drill{Session: in.Session, Stages: in.stages(), Report: ui.NewDrillReport("destroy", in.began)}
			if copies {
				drill.Report.Kind = "copy"
				err = drill.Copy(in.ctx, choice, *keep)
			} else {
				err = drill.DestroyAndRestore(in.ctx)
			}
			if !drill.Stages.Begun {
				return err
			}
			return errors.Join(err, reportDrill(in, drill.Report, *junit))
		})
	}
	return cmd
}

func reportDrill(in *invocation, report *ui.DrillReport, junit string) (err error) {
	report.Seconds = time.Since(in.began).Round(time.Millisecond).Seconds()
	if junit != "" {
		err = localfile.Stream(junit, 0o644, report.WriteJUnit)
	}
	if in.flags.output.format == formatJUnit {
		return errors.Join(report.WriteJUnit(in.cmd.OutOrStdout()), err)
	}
	return errors.Join(in.flags.output.write(report), err)
}
