package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/tasks/addons"
)

func newAddonsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "addons", Short: "List, render, plan, apply, delete and give up add-ons",
		Example: "  drover addons plan -i inventory\n  drover addons converge -i inventory",
	}
	cmd.AddCommand(newAddonsListCommand(), newAddonsRenderCommand(), newAddonsPlanCommand(), newAddonsConvergeCommand(),
		newAddonExitCommand("prune", "Delete an add-on's objects, and its file on every server",
			`Prune deletes what the ledger lists for an add-on. A chart is uninstalled. The gate calls out the Namespaces,
CRDs and volumes that go, and --dry-run shows the same.`),
		newAddonExitCommand("handoff", "Give up an add-on, and leave its objects running",
			`Handoff removes an add-on's file from every server and its entry from the ledger, so that another tool or add-on
can own its objects. A chart's HelmChart is deleted without an uninstall: the Helm release stays.`))
	return cmd
}

func newAddonsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List each add-on's version, owner and state",
		Long: `List shows the inventory's add-ons, those that have left it, RKE2's own charts and any other HelmChart.
It needs no cluster: without one that answers, it lists the inventory's with their state unknown. No state makes it fail.`,
		Example: "  drover addons list -i inventory\n  drover addons list -i inventory --offline -o json",
	}
	offline := cmd.Flags().Bool("offline", false, "connect to no host")
	return onCluster(cmd, 0, func(in *invocation) error {
		list, err := in.ListAddons(in.ctx, *offline)
		if err != nil {
			return err
		}
		return in.flags.output.write(ui.AddonList(list))
	})
}

func newAddonsPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [NAME...]",
		Short: "Show, object by object, what addons converge would do",
		Long: `Plan shows what would be created, changed or deleted, and what has drifted in the cluster. Each object that
differs is sent to the API server as a dry run, so its schema and admission policies refuse it now. Secrets are masked.`,
		Example: "  drover addons plan -i inventory\n  drover addons plan -i inventory -o markdown --detailed-exitcode",
		Args:    cobra.ArbitraryArgs,
	}
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if changes are pending")
	return onCluster(cmd, 0, func(in *invocation) error {
		plan, err := in.PlanAddons(in.ctx, in.args)
		if err != nil {
			return err
		}
		return in.reportPlan(plan, *detailed)
	}, formatMarkdown, formatDot)
}

func newAddonsConvergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "converge [NAME...]",
		Short: "Apply the add-ons, heal their drift, and wait for them",
		Long: `Converge writes each add-on's file on all control plane servers, after the add-ons that it needs, and waits until
RKE2 has applied it, its Helm jobs are complete and its workloads are rolled out. 'drover converge' includes this.`,
		Example: "  drover addons converge -i inventory\n  drover addons converge cert-manager -i inventory",
		Args:    cobra.ArbitraryArgs,
	}
	return onCluster(cmd, runsPlans, func(in *invocation) error { return in.execute(in.PlanAddons(in.ctx, in.args)) })
}

func newAddonExitCommand(verb, short, long string) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Long: long, Args: cobra.ExactArgs(1),
		Example: "  drover addons " + verb + " web -i inventory --confirm " + verb + ":web",
	}
	return onCluster(cmd, runsPlans, func(in *invocation) error {
		return in.execute(in.PlanAddonExit(in.ctx, addons.Exit{Name: in.args[0], Handoff: verb == "handoff"}))
	})
}
