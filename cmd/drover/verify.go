package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Prove with real traffic that pods work on every node",
		Long: `Verify starts a pod on each node. Each must reach pods on other nodes, with full-size packets too, a Service and the API,
and resolve a cluster name. From each host, the shared endpoint and the ingress must answer, where there are any.
The pods use an image that RKE2 ships. They are deleted at the end or, if drover is killed, by the cluster within five minutes.
It exits with 1 if a check fails, and names the nodes and the likely cause.`,
		Example: "  drover verify -i inventory\n  drover verify -i inventory --junit verify.xml",
	}
	junit := addJUnitFlag(cmd)
	return onCluster(cmd, runsPlans|inOutage, func(in *invocation) error {
		run := operate.Drill{Session: in.Session, Stages: in.stages(), Report: ui.NewCheckReport(ui.KindVerify, in.began)}
		return junit.report(in, run, run.Verify(in.ctx))
	}, formatJUnit)
}
