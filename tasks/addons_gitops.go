package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/internal/addons"
	"github.com/drover-rke2/drover/internal/spec"
)

// GitOpsAddons selects the root and the tool that it needs.
var GitOpsAddons = Addons{Names: []string{addons.RootAddon}}

// GitOpsRoot names the root Application or Kustomization, or refuses an inventory that has none.
func GitOpsRoot(cluster *spec.Cluster) (addons.Ref, error) {
	root, found := addons.Find(cluster.Addons, addons.RootAddon)
	if !found || !root.OnRequest {
		return addons.Ref{}, errors.New("the inventory does not set rke2_gitops\n'drover explain rke2_gitops' lists its keys.")
	}
	return root.Objects[len(root.Objects)-1].Ref(), nil
}

// BootstrapGitOps plans the tool, the root, and the wait for its sync.
func BootstrapGitOps(in Input) (*Plan, error) {
	root, err := GitOpsRoot(in.Cluster)
	if err != nil {
		return nil, err
	}
	plan, err := GitOpsAddons.Plan(in)
	if err != nil {
		return nil, err
	}
	var before []string
	for _, task := range plan.Tasks {
		before = append(before, task.ID())
	}
	plan.add(Task{
		Kind: KindSync, Title: "wait until " + root.String() + " has synced", Reasons: []string{"only a sync shows that the repository can be read"},
		action: awaitSync{root},
	}, before...)
	return plan, nil
}

type awaitSync struct{ root addons.Ref }

func (a awaitSync) run(ctx context.Context, env *Env, report reporter) error {
	return env.await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Get(ctx, a.root)
		if err == nil {
			_, err = addons.Synced(live)
		}
		if err != nil {
			return fmt.Errorf("%s has not synced: %w", a.root, err)
		}
		return nil
	})
}
