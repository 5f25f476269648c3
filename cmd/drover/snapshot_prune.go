package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

func newSnapshotPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune [NAME...]",
		Short: "Delete old snapshots, or the named ones, on the servers and in S3",
		Long: `Prune keeps each node's newest snapshots that were saved as --name, on that node and in S3, and deletes the older ones.
The name must match whole: "nightly" spares "nightly-full". Given NAMEs, it deletes just those; HOST:NAME or S3:NAME is one copy.

It lists what goes, and asks for the phrase prune:ID. Bundles on this machine are left alone.`,
		Example: "  drover snapshot prune -i inventory --name nightly --keep 7 --dry-run\n" +
			"  drover snapshot prune -i inventory on-demand-server1-1767225600",
		Args: cobra.ArbitraryArgs,
	}
	flags := cmd.Flags()
	var pruning snapshots.Pruning
	flags.StringVar(&pruning.Name, "name", rke2.OnDemandSnapshot, "prune those that were saved under this `word`")
	flags.IntVar(&pruning.Keep, "keep", 0, "keep this `number` for each node (default: the greatest retention that is set)")
	age := flags.Duration("older-than", 0, "also keep those that are younger than this, such as 720h")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch pruning.Exact = args; {
		case len(args) > 0 && (flags.Changed("name") || flags.Changed("keep") || flags.Changed("older-than")):
			return exit.Refusef("name the snapshots that go, or choose them with --name, --keep and --older-than, not both")
		case flags.Changed("keep") && pruning.Keep < 1:
			return exit.Refusef("--keep must be at least 1\nThe last snapshots go only by their full names.")
		case pruning.Name == "" || *age < 0:
			return exit.Refusef("--name must not be empty, nor --older-than negative")
		case *age > 0:
			pruning.Before = time.Now().Add(-*age)
		}
		return nil
	}
	return onCluster(cmd, runsPlans|inOutage, func(in *invocation) error { return in.execute(in.PlanSnapshotPruning(in.ctx, pruning)) })
}
