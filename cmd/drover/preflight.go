package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/preflight"
)

func newPreflightCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Check that the hosts are fit for RKE2",
		Long: `Preflight checks each host's system, clock, addresses, ports and way to the servers, and that the release can
be had. Converge, upgrade, the node commands and the rotations make the same checks first. A member of the cluster
is only warned of, unless it lacks an address or interface that the inventory names, or is of another cluster.

It exits with 3 if a host would be refused, and otherwise with 1 if a host does not answer.`,
		Example: "  drover preflight -i inventory/hosts.yml\n  drover preflight -i inventory/hosts.yml --limit agent3 -o json",
	}
	return onCluster(cmd, takesLimit, showPreflight)
}

func showPreflight(in *invocation) error {
	report, err := in.PreflightReport(in.ctx)
	if err != nil {
		return err
	}
	for i, result := range report.Results {
		report.Results[i].Problem = in.Masker.Mask(result.Problem)
	}
	switch err := in.flags.output.write(ui.Preflight{Report: report}); {
	case err != nil:
		return err
	case len(report.At(preflight.Refused)) > 0:
		return exit.Quiet(exit.Refused)
	case len(report.At(preflight.Unreachable)) > 0:
		return exit.Quiet(exit.Failed)
	}
	return nil
}
