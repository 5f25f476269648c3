package main

import "github.com/spf13/cobra"

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what converge would do, and why",
		Long: `Plan reads the hosts and prints what converge would do: first what is lost and what restarts, then each step once for
all its hosts, with the lines that change and the variables behind them. With -v it lists every task of every host, with
its whole diffs and the tasks it waits for. Secrets are masked.`,
		Example: `  drover plan -i inventory/hosts.yml
  drover plan -i inventory/hosts.yml -o markdown --detailed-exitcode
  drover plan -i inventory/hosts.yml -o dot | dot -Tsvg >plan.svg`,
	}
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if changes are pending")
	addForksFlag(cmd, new(uint)) // so that plan takes converge's command line
	var out pathFlag
	cmd.Flags().Var(&out, "out", "also save the plan in this `file`, for 'converge --plan'")
	cmd.PreRun = func(*cobra.Command, []string) { leaveStdoutTo(cmd, string(out)) }
	return onCluster(cmd, takesLimit|takesTags, func(in *invocation) error {
		plan, err := in.PlanConverge(in.ctx)
		if err == nil && out != "" {
			err = savePlan(in, string(out), plan)
		}
		if err != nil {
			return err
		}
		return in.reportPlan(plan, *detailed)
	}, formatMarkdown, formatDot)
}
