package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
)

func newEtcdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "etcd", Short: "Show etcd's members, and defragment them",
		Example: "  drover etcd status -i inventory\n  drover etcd defrag -i inventory",
	}
	status := &cobra.Command{
		Use:     "status",
		Short:   "Show the members, the leader, their sizes, quotas and alarms",
		Long:    "Status asks each member on its own host, so it needs no API. It exits with 1 if one has a problem or an alarm.",
		Example: "  drover etcd status -i inventory -o json",
	}
	defrag := &cobra.Command{
		Use:   "defrag",
		Short: "Give etcd's free space back, and end the alarm of a full database",
		Long: `Defrag takes one member at a time, the leader last, and passes over those with little to gain.
If etcd is full, it first compacts the history, and clears the alarm NOSPACE once every member has room.`,
		Example: "  drover etcd defrag -i inventory --dry-run",
	}
	cmd.AddCommand(
		onCluster(status, inOutage, func(in *invocation) error {
			status, err := in.EtcdStatus(in.ctx)
			if err != nil {
				return err
			}
			return in.flags.output.judge(ui.EtcdStatus(status), status.Healthy)
		}),
		onCluster(defrag, runsPlans|takesLimit|inOutage, func(in *invocation) error { return in.execute(in.PlanDefrag(in.ctx)) }))
	return cmd
}
