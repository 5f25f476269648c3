package tasks

import (
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/converge"
)

func TestALabelOfNodeLabelGoesOnlyAfterItsLine(t *testing.T) {
	w := blankWorld(t, "s1", "a1")
	w.configure("node-label", []string{"zone=a"}, "a1")
	w.settle()
	object := w.State.Nodes["a1"]
	object.Labels, object.OwnLabels = map[string]string{"zone": "a"}, []string{"zone"}
	w.State.Nodes["a1"] = object
	w.expect(converge.Plan, "")

	delete(w.node("a1").Config, "node-label")
	p := w.expect(converge.Plan, `
		configure:a1
		restart:a1 <- configure:a1
		label:a1 <- restart:a1
		healthy <- restart:a1`)
	if got := p.Tasks[2].Reasons; !slices.Equal(got, []string{"remove label zone"}) {
		t.Errorf("the reasons are %q", got)
	}
	w.Steps = func(step spec.Step) bool { return step == spec.StepLabels }
	w.expect(converge.Plan, "")
}
