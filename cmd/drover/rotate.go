package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/tasks/plan"
)

func newTokenCommand() *cobra.Command {
	return newRotationCommand("token", "Change the token that nodes join with",
		`Rotate changes the server token to the inventory's rke2_token or, if that is unset, to a new one that is saved
as credentials/rke2_token first. The old token is added to credentials/rke2_old_tokens, since older snapshots
need it. Every node that has the token restarts, servers one at a time.

After an interruption, run it again.`, (*operate.Session).PlanTokenRotation)
}

func newSecretsCommand() *cobra.Command {
	return newRotationCommand("secrets", "Encrypt all Secrets with a new key",
		`Rotate takes a snapshot, has one server encrypt every Secret with a new key, and restarts the servers one at
a time. Until its restart, each other API server cannot read Secrets.

After an interruption, run it again.`, (*operate.Session).PlanSecretsRotation)
}

func newRotationCommand(noun, short, long string, planner func(*operate.Session, context.Context) (*plan.Plan, error)) *cobra.Command {
	example := "  drover " + noun + ` rotate -i inventory --confirm "rotate:$(drover id -i inventory)"`
	rotate := &cobra.Command{Use: "rotate", Short: short, Long: long, Example: example}
	cmd := &cobra.Command{Use: noun, Short: short, Example: example}
	cmd.AddCommand(onCluster(rotate, runsPlans, func(in *invocation) error { return in.execute(planner(in.Session, in.ctx)) }))
	return cmd
}
