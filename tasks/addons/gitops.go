package addons

import (
	"errors"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// GitOps selects the root and the tool that it needs.
var GitOps = Selection{Names: []string{addon.RootAddon}}

// GitOpsRoot names the root Application or Kustomization, or refuses an inventory that has none.
func GitOpsRoot(cluster *spec.Cluster) (addon.Ref, error) {
	root, found := addon.Find(cluster.Addons, addon.RootAddon)
	if !found || !root.OnRequest {
		return addon.Ref{}, errors.New("the inventory does not set rke2_gitops\n'drover explain rke2_gitops' lists its keys.")
	}
	return root.Objects[len(root.Objects)-1].Ref(), nil
}

// BootstrapGitOps plans the tool, the root, and the wait for its sync.
func BootstrapGitOps(in plan.Input) (*plan.Plan, error) {
	root, err := GitOpsRoot(in.Cluster)
	if err != nil {
		return nil, err
	}
	p, err := GitOps.Plan(in)
	if err != nil {
		return nil, err
	}
	p.Add(plan.NewTask(plan.KindSync, "wait until "+root.String()+" has synced", action.AwaitSync{Root: root}).
		Because("only a sync shows that the repository can be read"), pick.Map(p.Tasks, plan.Task.ID)...)
	return p, nil
}
