package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
)

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "health",
		GroupID: groupReadOnly,
		Short:   "Check the units, etcd's members and quorum, the API servers and the Nodes",
		Long:    "Health works over SSH, so it also answers when the API is down. It exits with 1 if it finds a problem.",
		Example: "  drover health -i inventory/hosts.yml\n  drover health -i inventory/hosts.yml -o json | jq .etcd",
	}
	cluster, output := addClusterFlags(cmd), addOutputFlag(cmd)
	cluster.limit, cluster.outage = addLimitFlag(cmd), true
	return cluster.handle(cmd, func(in *invocation, _ []string) error {
		health, err := in.Health(in.ctx)
		if err != nil {
			return err
		}
		if err := output.write(cmd.OutOrStdout(), ui.Health(health)); err != nil || health.Healthy {
			return err
		}
		return exit.Quiet(exit.Failed)
	})
}
