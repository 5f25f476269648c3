package tasks

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
)

func TestConvergeJoinsADroppedLearnerAndNoRemovedVoter(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.kill("s3")
	w.State.Members = w.State.Members[:2]
	delete(w.State.Nodes, "s3")
	delete(w.State.NodePasswords, "s3")
	if p, err := converge.Plan(w.Input); err != nil || !strings.Contains(outline(p), "held s3: it has etcd data, but etcd has removed") {
		t.Fatalf("%v\n%+v", err, p)
	}

	w.host("s3").Files[rke2.PinDropInPath] = observe.File{}
	p := w.expect(converge.Plan, `
		check:s3
		join:s3 <- check:s3
		healthy <- join:s3`)
	if rejoin := p.Tasks[1].Action.(action.BringUp).Rejoin; rejoin == nil || !rejoin.Begun || rejoin.Peer != "s1" {
		t.Errorf("%+v", rejoin)
	}
}
