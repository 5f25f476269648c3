package main

import (
	"fmt"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

func newVaultCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "vault-check",
		Short:   "Check that every encrypted value opens, and warn of secrets in the clear",
		Example: "  drover inventory vault-check -i inventory/hosts.yml --vault-password-file ~/.vault-password",
	}
	flags, output := addInventoryFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		inv, err := flags.load(cmd, contract.DerivedGroups())
		if err != nil {
			return err
		}
		report := inv.CheckVault()
		printWarnings(cmd, append(inv.Warnings(), report.InTheClear...))
		err = output.print(vaultCheckJSON(report), vaultCheckText(report))
		if len(report.Failed) > 0 {
			return exit.Refuse(multierror.Append(nil, report.Failed...))
		}
		return err
	}
	return cmd
}

func vaultCheckJSON(report inventory.VaultReport) any {
	failed := pick.Map(report.Failed, error.Error)
	return struct {
		Opened     []inventory.Origin  `json:"opened"`
		Failed     []string            `json:"failed"`
		InTheClear []inventory.Warning `json:"in_the_clear"`
	}{append([]inventory.Origin{}, report.Opened...), failed, append([]inventory.Warning{}, report.InTheClear...)}
}

func vaultCheckText(report inventory.VaultReport) string {
	var out strings.Builder
	for _, origin := range report.Opened {
		fmt.Fprintln(&out, "opens:", origin)
	}
	fmt.Fprintf(&out, "%d of %s opened; %s in the clear.\n", len(report.Opened),
		words.Count(len(report.Opened)+len(report.Failed), "encrypted item"), words.Count(len(report.InTheClear), "likely secret"))
	return out.String()
}
