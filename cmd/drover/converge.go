package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/tasks/plan"
)

func newConvergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "converge",
		Short: "Build the cluster, or bring it to what the inventory says",
		Long: `Converge prepares the hosts, installs and configures RKE2, bootstraps the cluster if there is none, and joins
the nodes that are not in it. It restarts only the nodes whose files change, servers one at a time.

It never removes a node and never changes the version. After an interruption, run it again.`,
		Example: `  drover converge -i inventory/hosts.yml
  drover converge -i inventory/hosts.yml --limit agent3 --dry-run`,
	}
	var saved pathFlag
	cmd.Flags().Var(&saved, "plan", "run the plan that 'plan --out' saved in this `file`, or refuse if anything differs")
	return onCluster(cmd, runsPlans|takesLimit|takesTags, func(in *invocation) error {
		if saved != "" {
			return convergeSaved(in, string(saved))
		}
		return converge(in, in.PlanConverge)
	})
}

// converge ends by suggesting the pin, once there is a cluster to pin the inventory to.
func converge(in *invocation, planner func(context.Context) (*plan.Plan, error)) error {
	p, err := planner(in.ctx)
	if err = in.execute(p, err); err == nil && !in.flags.dryRun && p.ClusterID != identity.Blank && p.ClusterID != in.Cluster.ID {
		in.Console.Printf("To tie this inventory to its cluster, put this into group_vars/all:\n  rke2_cluster_id: %q", p.ClusterID)
	}
	return err
}
