package addons

import (
	"errors"
	"slices"

	"github.com/drover-rke2/drover/internal/action/workload"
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
	p.Add(plan.NewTask(plan.KindSync, "wait until "+root.String()+" has synced", workload.AwaitSync{Root: root}).
		Because("only a sync shows that the repository can be read"), pick.Map(p.Tasks, plan.Task.ID)...)
	return p, nil
}

// withoutFailedBootstrap leaves out what a bootstrap began and did not finish. Only a bootstrap installs it, so it holds up nothing else.
func (p *planner) withoutFailedBootstrap(deliveries []addon.Delivery) []addon.Delivery {
	if p.State.Addons == nil {
		return deliveries
	}
	return slices.DeleteFunc(deliveries, func(d addon.Delivery) bool {
		entry, entered := p.State.Addons.Ledger.Addons[d.Name]
		unfinished := d.OnRequest && entered && !entry.Installed()
		if unfinished {
			p.plan.Note("the add-on %s is left as it is, since its bootstrap did not finish; "+
				"'drover gitops bootstrap' tries again, and 'drover addons prune %[1]s' deletes it", d.Name)
		}
		return unfinished
	})
}
