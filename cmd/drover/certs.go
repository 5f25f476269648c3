package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func newCertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "certs",
		Short:   "Check or rotate the nodes' certificates, or rotate the CAs",
		Example: "  drover certs check -i inventory\n  drover certs rotate -i inventory",
	}
	cmd.AddCommand(newCertsCheckCommand(), newCertsRotateCommand(), newCertsRotateCACommand())
	return cmd
}

func newCertsCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Show the days that each node's certificates have left",
		Long: `Check reads the certificates' files over SSH, so it needs no API. It exits with 1 if one ends within --warn-days,
or if a host cannot be read.`,
		Example: "  drover certs check -i inventory --warn-days 60",
	}
	warnDays := cmd.Flags().Uint16("warn-days", cluster.CertificateWarningDays, "fail if a certificate has fewer than this many `days` left")
	return onCluster(cmd, takesLimit|inOutage, func(in *invocation) error {
		if err := in.Reach(in.ctx, in.Chosen()); err != nil {
			return err
		}
		found, failures := in.Certificates(in.ctx, in.Chosen())
		masked := map[string]string{}
		for host, failure := range failures {
			masked[host] = in.Masker.Mask(failure.Error())
		}
		check := ui.NewCertificateCheck(spec.Hosts(in.Chosen()), found, masked, int(*warnDays))
		return in.flags.output.judge(check, check.OK)
	})
}

func newCertsRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Give the nodes new certificates: etcd, the control plane, then agents",
		Long: `Rotate restarts the servers one at a time and the agents through a window, and exports a fresh kubeconfig.
It also works once certificates have expired and the API is down. It leaves the CAs to rotate-ca.

Services: ` + strings.Join(rke2.CertificateServiceNames(), ", "),
		Example: "  drover certs rotate -i inventory\n  drover certs rotate -i inventory --service api-server --service etcd",
	}
	services := cmd.Flags().StringSlice("service", nil, "rotate only this `service`'s certificates; may be repeated")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("service",
		cobra.FixedCompletions(rke2.CertificateServiceNames(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if err := rke2.CheckCertificateServices(*services); err != nil {
			return exit.Refusef("--service: %w", err)
		}
		return nil
	}
	return onCluster(cmd, runsPlans|takesLimit|inOutage, func(in *invocation) error {
		plan, before, err := in.PlanCertificateRotation(in.ctx, *services)
		if err != nil {
			return err
		}
		return in.executeAndReport(plan, func(*engine.Report) ui.Result {
			after, _ := in.Certificates(in.ctx, in.Chosen()) // the run has reported the hosts that fail
			return ui.NewRenewals(spec.Hosts(in.Chosen()), *services, before, after)
		})
	})
}

func newCertsRotateCACommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Give the cluster new CAs, and a new key for service accounts",
		Long: `Rotate-ca takes a snapshot, makes new CAs that the present ones cross-sign, under rke2_ca_certificate if that is set,
and restarts the servers one at a time and then the agents. With several API servers, each server restarts twice.
It checks that every node uses the new CAs, and exports a fresh kubeconfig. The cluster keeps its ID.

The old CAs stay trusted, so pods and kubeconfigs keep working. To end that, restart the pods, and run it once more
with --drop-earlier. After an interruption, run it again.`,
		Example: `  drover certs rotate-ca -i inventory --confirm "rotate:$(drover id -i inventory)"`,
	}
	drop := cmd.Flags().Bool("drop-earlier", false, "stop trusting the CAs and service account keys that earlier rotations replaced")
	return onCluster(cmd, runsPlans, func(in *invocation) error { return in.execute(in.PlanCARotation(in.ctx, *drop)) })
}
