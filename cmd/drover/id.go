package main

import (
	"github.com/spf13/cobra"
)

func newIDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "id",
		GroupID: groupReadOnly,
		Short:   "Print the cluster's ID, which confirmation phrases name",
		Long:    `The ID is the first eight digits of the hash of the servers' CA, or "blank" where no server has one.`,
		Example: "  drover id -i inventory/hosts.yml",
	}
	cluster, output := addClusterFlags(cmd), addOutputFlag(cmd)
	cluster.outage = true
	return cluster.handle(cmd, func(in *invocation, _ []string) error {
		id, err := in.ID(in.ctx)
		if err != nil {
			return err
		}
		return output.writeEither(cmd.OutOrStdout(), map[string]string{"cluster_id": id}, asText(id+"\n"))
	})
}
