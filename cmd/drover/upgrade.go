package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/tasks/upgrade"
)

func newUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Roll the cluster to the inventory's version",
		Long: `Upgrade stages the release on every node and takes a snapshot. Then servers go one at a time, and agents through
the window that serial sets: each is drained, restarted, seen Ready at the new version and uncordoned.

The version is rke2_version or kube_version or, without either, the release of rke2_channel. A downgrade and a skipped
minor version are refused. The first failure stops the roll-out; run it again to continue.`,
		Example: `  drover upgrade -i inventory/hosts.yml --dry-run
  drover upgrade -i inventory/hosts.yml --limit kube_control_plane:etcd
  drover upgrade -i inventory/hosts.yml -e serial=3`,
	}
	return onCluster(cmd, runsPlans|takesLimit|takesTags, upgradeCluster)
}

func upgradeCluster(in *invocation) error {
	return in.execute(in.PlanUpgrade(in.ctx, upgrade.Request{}))
}
