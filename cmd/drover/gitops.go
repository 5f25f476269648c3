package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/tasks/addons"
)

func newGitOpsCommand() *cobra.Command {
	const example = "  drover gitops bootstrap -i inventory --vault-password-file .vault-password"
	bootstrap := &cobra.Command{
		Use:   "bootstrap",
		Short: "Install Argo CD or Flux, and point it at the repository",
		Long: `Bootstrap installs the tool that rke2_gitops names, gives it the repository's credentials, creates the root
Application or Kustomization with prune and self-heal, and waits until that has synced.

From then on converge keeps both up, as the add-ons argocd or flux and gitops-root. It is safe to run again.`,
		Example: example,
	}
	onCluster(bootstrap, runsPlans, func(in *invocation) error {
		plan, err := in.PlanGitOps(in.ctx)
		if err != nil {
			return err
		}
		return in.executeAndReport(plan, func(*engine.Report) ui.Result {
			ctx, cancel := context.WithTimeout(in.hard, 30*time.Second)
			defer cancel()
			root, _ := addons.GitOpsRoot(in.Cluster) // the plan has it
			live, err := in.API.Get(ctx, root)
			return ui.NewSync(root, live, err, in.Masker)
		})
	})
	cmd := &cobra.Command{Use: "gitops", Short: "Hand the cluster over to Argo CD or Flux", Example: example}
	cmd.AddCommand(bootstrap)
	return cmd
}
