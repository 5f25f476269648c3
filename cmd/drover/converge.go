package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks"
)

func newConvergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "converge",
		GroupID: groupChanging,
		Short:   "Build the cluster, or bring it to what the inventory says",
		Long: `Converge prepares the hosts, installs and configures RKE2, founds the cluster if there is none, and joins
the nodes that are not in it. It restarts only the nodes whose files change, servers one at a time.

It never removes a node and never changes the version. After an interruption, run it again.`,
		Example: `  drover converge -i inventory/hosts.yml
  drover converge -i inventory/hosts.yml --limit agent3 --dry-run`,
	}
	cluster, tags := addClusterFlags(cmd), addTagFlags(cmd)
	run := cluster.addRunFlags(cmd)
	cluster.limit = addLimitFlag(cmd)
	var saved pathFlag
	cmd.Flags().Var(&saved, "plan", "run the plan that 'plan --out' saved in this `file`, or refuse if anything differs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.with(cmd, func(in *invocation) error {
			if saved != "" {
				return convergeSaved(in, string(saved), tags, run)
			}
			return converge(in, tags, run)
		})
	}
	return cmd
}

func converge(in *invocation, tags *tagFlags, run *runFlags) error {
	return convergeBy(in, tags, run, in.PlanConverge)
}

// convergeBy ends by suggesting the pin, once there is a cluster to pin the inventory to.
func convergeBy(in *invocation, tags *tagFlags, run *runFlags, planner func(context.Context, func(spec.Step) bool) (*tasks.Plan, error)) error {
	steps, err := tags.steps(in)
	if err != nil {
		return err
	}
	plan, err := planner(in.ctx, steps)
	if err == nil {
		err = run.execute(in, plan)
	}
	if err == nil && !run.dryRun && plan.ClusterID != observe.Blank && plan.ClusterID != in.Cluster.ID {
		in.Console.Printf("To tie this inventory to its cluster, put this into group_vars/all:\n  rke2_cluster_id: %q", plan.ClusterID)
	}
	return err
}

func planConverge(in *invocation, tags *tagFlags) (*tasks.Plan, error) {
	steps, err := tags.steps(in)
	if err != nil {
		return nil, err
	}
	return in.PlanConverge(in.ctx, steps)
}
