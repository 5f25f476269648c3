package tasks

import (
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

// TestEveryAcceptedTagReachesATask gives each operation work of every kind, and requires that each tag adds a task:
// alone or, for the steps around a node's upgrade, beside the tags of that upgrade.
func TestEveryAcceptedTagReachesATask(t *testing.T) {
	outdated := liveWorld(t, "s1", "a1")
	outdated.configure("debug", true, "s1", "a1")
	outdated.node("a1").Preparation.Modules = []string{"overlay"}
	outdated.node("a1").Labels = map[string]string{"tier": "web"}
	outdated.Cluster.Manifests = []rke2.File{{Path: "extra.yaml", Mode: 0o600, Content: []byte("kind: ConfigMap\n")}}
	outdated.Local.Kubeconfig = nil
	for _, step := range spec.AddonSteps {
		outdated.Cluster.Addons = append(outdated.Cluster.Addons, outdated.addon(string(step), nil, "ConfigMap default/"+string(step)))
	}

	halfUpgraded := upgradingWorld(t, "s1", "a1", "a2")
	halfUpgraded.upgraded("s1", "a1")
	halfUpgraded.editNode("a1", cordonFor(cluster.ForUpgrade))

	operations := []struct {
		*world
		planner func(plan.Input) (*plan.Plan, error)
	}{
		{outdated, converge.Plan},
		{blankWorld(t, "s1"), converge.Plan},
		{halfUpgraded, upgrade.Request{}.Plan},
		{liveWorld(t, "s1", "a1"), remove("a1")},
		{liveWorld(t, "s1"), host.Reset{}.Plan},
	}
	changes := func(steps func(spec.Step) bool) (ids []string) {
		for i, operation := range operations {
			in := operation.Input
			in.Steps = steps
			if p, err := operation.planner(in); err == nil {
				for _, task := range p.Tasks {
					if !task.Kind.OnlyWaits() {
						ids = append(ids, string(rune('A'+i))+task.ID())
					}
				}
			}
		}
		return ids
	}
	adds := func(tag string, beside ...string) bool {
		tasksOf := func(tags ...string) []string {
			selection, err := contract.SelectSteps(tags, nil)
			if err != nil {
				t.Fatal(err)
			}
			return changes(selection.Has)
		}
		without := tasksOf(beside...)
		return slices.ContainsFunc(tasksOf(append(beside, tag)...), func(id string) bool { return !slices.Contains(without, id) })
	}
	for _, row := range table.Tags {
		for _, tag := range row.Names {
			if row.Class != table.Unsupported && len(row.Steps) > 0 && !adds(tag, "always") && !adds(tag, "download", "node") {
				t.Errorf("the tag %s reaches no task", tag)
			}
		}
	}
}
