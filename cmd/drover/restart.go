package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/tasks/restart"
)

func newRestartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart",
		Short: "Restart RKE2 on every node, one after another",
		Long: `Restart takes the servers one at a time, and then the agents by serial. It drains nothing, and pods keep running.
It applies no change of the inventory. After an interruption, run it again: it goes on with the nodes that are left.`,
		Example: "  drover restart -i inventory\n  drover restart -i inventory --limit agent1",
	}
	return onCluster(cmd, runsPlans|takesLimit, func(in *invocation) error { return in.execute(in.PlanRestart(in.ctx)) })
}

func newRebootCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reboot",
		Short: "Drain, patch and reboot every host, one after another",
		Long: `Reboot drains each node, reboots its host, waits until it has settled, and uncordons it. Servers go one at a time,
and agents by serial. A disruption budget that would block is refused before the first cordon. A host that does not come
back within --wait-timeout stops the roll. After an interruption, run it again: no host reboots twice.`,
		Example: "  drover reboot -i inventory --patch\n  drover reboot -i inventory --if-required --dry-run",
	}
	var request restart.Reboot
	cmd.Flags().BoolVar(&request.Patch, "patch", false, "install the system's updates after the drain, but none of RKE2's packages")
	cmd.Flags().BoolVar(&request.IfRequired, "if-required", false, "reboot only the hosts that ask for it, as after a new kernel")
	return onCluster(cmd, runsPlans|takesLimit, func(in *invocation) error { return in.execute(in.PlanReboot(in.ctx, request)) })
}
