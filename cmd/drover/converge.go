package main

import (
	"github.com/spf13/cobra"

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
	plan, err := planConverge(in, tags)
	if err != nil {
		return err
	}
	return run.execute(in, plan)
}

func planConverge(in *invocation, tags *tagFlags) (*tasks.Plan, error) {
	steps, err := tags.steps(in)
	if err != nil {
		return nil, err
	}
	return in.PlanConverge(in.ctx, steps)
}
