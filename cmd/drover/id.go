package main

import "github.com/spf13/cobra"

func newIDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "id",
		Short:   "Print the cluster's ID, which confirmation phrases name",
		Long:    `The ID is the first eight digits of the hash of the servers' CA, or "blank" where no server has one.`,
		Example: "  drover id -i inventory/hosts.yml",
	}
	return onCluster(cmd, inOutage, func(in *invocation) error {
		id, err := in.ID(in.ctx)
		if err != nil {
			return err
		}
		return in.flags.output.print(map[string]string{"cluster_id": id}, id+"\n")
	})
}
