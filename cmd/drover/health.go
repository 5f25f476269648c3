package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
)

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Check the units, etcd's members and quorum, the API servers, the Nodes, the CNI and the DNS",
		Long:    "Health works over SSH, so it also answers when the API is down. It exits with 1 if it finds a problem.",
		Example: "  drover health -i inventory/hosts.yml\n  drover health -i inventory/hosts.yml -o json | jq .etcd",
	}
	return onCluster(cmd, takesLimit|inOutage, func(in *invocation) error {
		health, err := in.Health(in.ctx)
		if err != nil {
			return err
		}
		return in.flags.output.judge(ui.Health(health), health.Healthy)
	})
}
