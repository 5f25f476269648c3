package contract

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestSelectSteps(t *testing.T) {
	converge := []spec.Step{
		spec.StepPrepare, spec.StepDownload, spec.StepServerConfig, spec.StepNodeConfig, spec.StepManifests, spec.StepLabels, spec.StepKubeconfig,
	}
	for _, c := range []struct {
		tags, skip, steps, refusal string
		notes                      int
	}{
		{steps: "all"},
		{tags: "all", skip: "docker", steps: "all", notes: 1},
		{tags: "download client", steps: "download kubeconfig"},
		{tags: "containerd", steps: "server-config node-config", notes: 1},
		{tags: "facts", notes: 1},
		{tags: "node", skip: "control-plane", steps: "node-config"},
		{skip: "apps multus download", steps: "prepare server-config node-config labels kubeconfig"},
		{skip: "multus", refusal: "skip it with --skip-tags apps"},
		{tags: "docker", refusal: "selects nothing"},
		{tags: "contol-plane", refusal: "Did you mean control-plane?"},
	} {
		selection, err := SelectSteps(strings.Fields(c.tags), strings.Fields(c.skip))
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		must(t, err)
		steps := []string{"all"}
		if selection.Has != nil {
			steps = nil
			for _, step := range converge {
				if selection.Has(step) {
					steps = append(steps, string(step))
				}
			}
		}
		if strings.Join(steps, " ") != c.steps || len(selection.Notes) != c.notes {
			t.Errorf("%+v: got %v, %q", c, steps, selection.Notes)
		}
	}
}

func TestPlaybookSpellings(t *testing.T) {
	for _, name := range []string{
		"remove-node.yml", "playbooks/remove_node.yml", "/opt/kubespray/remove_node.yaml", "kubernetes_sigs.kubespray.remove_node",
	} {
		playbook, err := Playbook(name)
		must(t, err)
		equal(t, name, playbook.Name, "remove-node.yml")
	}
	for name, want := range map[string]string{
		"extra_playbooks/upgrade-only-k8s.yml": "use upgrade-cluster.yml", "clustr.yml": "Did you mean cluster.yml?",
	} {
		if _, err := Playbook(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEveryNameHasOneWholeAnswer(t *testing.T) {
	seen := map[string]bool{}
	for _, answer := range ExplainAll() {
		key := answer.Kind + " " + answer.Name
		classes := []table.Class{table.Supported, table.Adapter, table.Conditional, table.Unsupported}
		if seen[key] || answer.Effect == "" || !slices.Contains(classes, answer.Class) ||
			answer.Handling == table.RefuseIfChanged && answer.Instead == "" {
			t.Errorf("twice, or incomplete: %+v", answer)
		}
		seen[key] = true
	}
}
