package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks"
)

func newUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "upgrade",
		GroupID: groupChanging,
		Short:   "Roll the cluster to the inventory's version",
		Long: `Upgrade stages the release on every node and takes a snapshot. Then servers go one at a time, and agents through
the window that serial sets: each is drained, restarted, seen Ready at the new version and uncordoned.

The version is rke2_version or kube_version or, without either, the release of rke2_channel. A downgrade and a skipped
minor version are refused. The first failure stops the roll-out; run it again to continue.`,
		Example: `  drover upgrade -i inventory/hosts.yml --dry-run
  drover upgrade -i inventory/hosts.yml --limit kube_control_plane:etcd
  drover upgrade -i inventory/hosts.yml -e serial=3`,
	}
	cluster, tags := addClusterFlags(cmd), addTagFlags(cmd)
	run := cluster.addRunFlags(cmd)
	cluster.limit = addLimitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.with(cmd, func(in *invocation) error { return upgrade(in, tags, run) })
	}
	return cmd
}

func upgrade(in *invocation, tags *tagFlags, run *runFlags) error {
	return run.planAndExecute(in, tags, func(steps func(spec.Step) bool) (*tasks.Plan, error) {
		return in.PlanUpgrade(in.ctx, tasks.Upgrade{}, steps)
	})
}

func clusterPlaybook(in *invocation, tags *tagFlags, run *runFlags) error {
	return convergeBy(in, tags, run, in.PlanClusterPlaybook)
}
