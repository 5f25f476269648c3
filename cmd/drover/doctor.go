package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/doctor"
	"github.com/drover-rke2/drover/internal/exit"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong, and print its cause, the evidence and the next command",
		Long: `Doctor examines the hosts, etcd, the Nodes, add-ons, Ingresses, Certificates and ExternalSecrets, and changes nothing.
It works over SSH, so it also answers when the API or the quorum is gone. Causes come first, and a symptom that
one of them explains is listed under it. It exits with 1 on a finding.`,
		Example: `  drover doctor -i inventory
  drover doctor -i inventory -o json | jq -r '.findings[].code'
  drover doctor -i inventory --bundle report.tar.gz`,
	}
	cluster := addClusterFlags(cmd, takesLimit|inOutage)
	bundle := cmd.Flags().String("bundle", "", "also write the logs and the state, without secrets, to this `file` (a gzipped tar)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		depth := doctor.ForFindings
		if cmd.Flags().Changed("bundle") {
			if depth = doctor.ForBundle; *bundle == "" || *bundle == "-" {
				return exit.Refusef("--bundle needs the name of a file")
			}
			if err := doctor.CheckBundlePath(*bundle); err != nil {
				return exit.Refusef("--bundle: %w", err)
			}
		}
		return cluster.with(cmd, func(in *invocation) error {
			evidence, err := in.Evidence(in.ctx, depth)
			if err != nil {
				return err
			}
			for _, source := range cluster.inventory.sources {
				evidence.InventoryArgs = append(evidence.InventoryArgs, "-i", source)
			}
			report := doctor.Examine(evidence)
			if err := cluster.output.write(ui.Diagnosis{Report: report}); err != nil {
				return err
			}
			if depth == doctor.ForBundle {
				if err := doctor.WriteBundle(*bundle, droverVersion(), evidence, report); err != nil {
					return fmt.Errorf("no bundle was written to %s: %w", *bundle, err)
				}
				in.Console.Printf("Wrote %s. Secrets are removed, but names and addresses are not: read it before you share it.", *bundle)
			}
			if len(report.Findings) > 0 {
				return exit.Quiet(exit.Failed)
			}
			return nil
		})
	}
	return cmd
}
