package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/pick"
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [HOST]",
		Short: "List the runs that changed the cluster: who, when, what, and how each ended",
		Long: `History merges the copies that the servers keep, over SSH, so one server that answers is enough and it needs no API.
The newest run comes last. One that was killed shows as unfinished. With HOST, it lists only the runs that touched that host.
Runs that changed nothing are not listed, and neither are exec and ssh.`,
		Example: "  drover history -i inventory\n  drover history agent3 -i inventory --last 0 -o json",
		Args:    cobra.MaximumNArgs(1),
	}
	last := cmd.Flags().UintP("last", "n", 20, "list this `number` of the newest runs, or all for 0")
	return onCluster(cmd, inOutage, func(in *invocation) error {
		runs, failures, err := in.History(in.ctx)
		if err != nil {
			return err
		}
		for _, host := range in.args {
			runs = pick.Where(runs, func(run history.Run) bool { return slices.Contains(run.Hosts, host) })
			if len(runs) == 0 && in.Cluster.Node(host) == nil {
				return exit.Refusef("neither the inventory nor the history has a node %s", host)
			}
		}
		shown := ui.History{Runs: append([]history.Run{}, runs...), Unread: []string{}}
		if *last > 0 && uint(len(runs)) > *last {
			shown.Earlier = len(runs) - int(*last)
			shown.Runs = runs[shown.Earlier:]
		}
		for _, failure := range failures {
			shown.Unread = append(shown.Unread, in.Masker.Mask(failure.Error()))
		}
		return in.flags.output.write(shown)
	})
}

// flagNames lists the flags that were given. Their values may be secrets.
func flagNames(cmd *cobra.Command) (names []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}
