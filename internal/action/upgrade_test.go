package action

import (
	"context"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
)

func TestPauseFor(t *testing.T) {
	inWorld(t, func(w *world) {
		began := time.Now()
		w.ok(PauseFor(time.Hour))
		w.equal(time.Since(began), time.Hour)
	})
}

func TestAskOperatorNeedsAYes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.env.Confirm = func(_ context.Context, question string) (bool, error) { return question == "yes?", nil }
		w.ok(AskOperator{"yes?"})
		w.fails(AskOperator{"no?"}, "the answer was not yes")
	})
}

func TestAwaitUpgraded(t *testing.T) {
	inWorld(t, func(w *world) {
		a := AwaitUpgraded{NodeName: "n", Version: version}
		w.api.on("Node n", kube.Node{Ready: true, Version: must(rke2.ParseVersion("v1.33.1+rke2r1"))})
		w.fails(a, "still reports v1.33.1")
		w.api.on("Node n", kube.Node{Version: version, Reason: "no CNI"})
		w.fails(a, "not Ready: no CNI")
		a.NoCNI = true
		w.api.on("SystemPodsReady n k8s-app=cilium", errBroken)
		w.ok(a)
		a.Cilium = time.Minute
		w.fails(a, "gave up after 1m0s: broken")
	})
}
