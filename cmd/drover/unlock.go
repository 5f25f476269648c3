package main

import "github.com/spf13/cobra"

func newUnlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unlock",
		Short: "Take the lease from another run, which then stops",
		Long: `Unlock breaks the lease of a run that still lives but should not go on. That run stops at its next heartbeat.

A run that has died needs no unlock: its lease ends at once, or within a minute if its link was cut.`,
		Example: `  drover unlock -i inventory/hosts.yml --dry-run
  drover unlock -i inventory/hosts.yml --confirm unlock:1a2b3c4d`,
	}
	return onCluster(cmd, runsPlans|inOutage, func(in *invocation) error { return in.execute(in.PlanUnlock(in.ctx)) })
}
