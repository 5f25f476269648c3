package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
)

func newInventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inventory",
		Short:   "Show the inventory's groups, hosts and variables",
		Example: "  drover inventory graph -i inventory/hosts.yml",
	}
	cmd.AddCommand(newInventoryListCommand(), newInventoryGraphCommand(), newInventoryHostCommand(), newVaultCheckCommand())
	return cmd
}

func newInventoryListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Print the inventory as 'ansible-inventory --list' does",
		Long: "Print the inventory as 'ansible-inventory --list' does, always as JSON. Templates are not rendered,\n" +
			"inline Vault values stay encrypted, and secrets and the values of encrypted files are masked.",
		Example: "  drover inventory list -i inventory/hosts.yml",
	}
	flags, limit, showSecrets := addInventoryFlags(cmd), new(limitFlag).add(cmd), addShowSecretsFlag(cmd)
	addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		inv, err := flags.load(cmd, nil)
		if err != nil {
			return err
		}
		if err := inv.Locked(); err != nil {
			return exit.Refuse(err)
		}
		printWarnings(cmd, inv.Warnings())
		hosts, err := limit.hosts(inv)
		if err != nil {
			return err
		}
		return inv.WriteList(cmd.OutOrStdout(), hosts, *showSecrets)
	}
	return cmd
}

func addShowSecretsFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("show-secrets", false, "print secrets instead of masking them")
}
