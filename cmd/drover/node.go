package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
)

func newNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "node", Short: "Add, remove, replace, drain and resume nodes",
		Example: "  drover node add agent4 -i inventory\n  drover node remove agent2 -i inventory --dry-run",
	}
	cmd.AddCommand(newNodeAddCommand(), newNodeRemoveCommand(), newNodeReplaceCommand(), newNodeDrainCommand(), newNodeResumeCommand())
	return cmd
}

func newNodeDrainCommand() *cobra.Command {
	return joinCommand((*operate.Session).PlanDrain, &cobra.Command{
		Use:   "drain NAME...",
		Short: "Take nodes into maintenance",
		Long: `Drain empties each node and marks it as in maintenance. Its host may then be switched off: converge and upgrade
leave it alone, health shows it as such, and every rule on quorum counts it as down. It refuses a server that etcd cannot do without.`,
		Example: "  drover node drain agent2 -i inventory",
	})
}

func newNodeResumeCommand() *cobra.Command {
	return joinCommand((*operate.Session).PlanResume, &cobra.Command{
		Use:     "resume NAME...",
		Short:   "End the maintenance of nodes",
		Long:    "Resume brings each node to the inventory and to the cluster's version, waits until it is Ready, and uncordons it.",
		Example: "  drover node resume agent2 -i inventory",
	})
}

func newNodeAddCommand() *cobra.Command {
	return joinCommand((*operate.Session).PlanAddition, &cobra.Command{
		Use:   "add NAME...",
		Short: "Join hosts of the inventory to the running cluster",
		Long: `Add joins agents or servers at the running cluster's version and with its token. It contacts those hosts and
the servers only, and restarts nothing. Servers join one at a time.`,
		Example: "  drover node add agent4 agent5 -i inventory/hosts.yml",
	})
}

func newNodeReplaceCommand() *cobra.Command {
	return joinCommand((*operate.Session).PlanReplacement, &cobra.Command{
		Use:   "replace NAME...",
		Short: "Bring a reinstalled host back under its old name",
		Long: `Replace makes the cluster forget the host's earlier self: its etcd member, its Node and its node password.
Then the host joins as a new node.`,
		Example: "  drover node replace server1 -i inventory/hosts.yml --confirm replace:server1",
	})
}

// joinCommand has a command work on the hosts that its arguments name.
func joinCommand(planner func(*operate.Session, context.Context) (*plan.Plan, error), cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.MinimumNArgs(1)
	return onCluster(cmd, runsPlans, func(in *invocation) error {
		if err := in.Choose(in.args); err != nil {
			return err
		}
		return in.execute(planner(in.Session, in.ctx))
	})
}

func newNodeRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME...",
		Short: "Drain nodes, take them out of the cluster and uninstall RKE2",
		Long: `Remove drains each node, removes its etcd member, uninstalls RKE2 and deletes the Node. Servers leave one at a
time, after a snapshot that is copied to this machine. It refuses whatever would cost etcd its quorum.

Keep a host in the inventory until it is removed. With --dead, NAME may also be a Node or an etcd member that the
inventory lacks.`,
		Example: `  drover node remove agent2 -i inventory/hosts.yml --confirm remove:agent2
  drover node remove server3 -i inventory/hosts.yml --dead --dry-run`,
		Args: cobra.MinimumNArgs(1),
	}
	dead := cmd.Flags().Bool("dead", false, "allow a host that cannot be reached, or that the inventory lacks; it is not drained or wiped")
	return onCluster(cmd, runsPlans|inOutage, func(in *invocation) error {
		return in.execute(in.PlanRemoval(in.ctx, node.Removal{Names: in.args, Dead: *dead}))
	})
}

func removeNodePlaybook(in *invocation) error {
	pattern := in.Cluster.Operations.Removal.Pattern
	if pattern == "" {
		return exit.Refusef("remove-node.yml needs the hosts to remove, as in -e node=agent2")
	}
	hosts, err := in.Inventory.Match(pattern)
	if err != nil {
		return exit.Refusef("node: %w\nFor a node that has left the inventory, use 'drover node remove --dead'.", err)
	}
	if hosts = slices.DeleteFunc(hosts, func(host string) bool { return in.Limit != nil && !in.Limit[host] }); len(hosts) == 0 {
		return exit.Refusef("--limit leaves none of the hosts of node=%s", pattern)
	}
	return in.execute(in.PlanRemoval(in.ctx, node.Removal{Names: hosts, Dead: !in.Cluster.Operations.Removal.ResetHosts}))
}
