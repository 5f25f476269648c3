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

func TestPullImagesFailsOnlyForAVitalOne(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		pull := PullImages{"h", h.data(), []string{"docker.io/rancher/dns:2", "docker.io/rancher/unused:2", "docker.io/rancher/hardened-etcd:2"}}
		h.on("images -o json", errBroken, `{"images":[{"repoTags":["mirror/rancher/dns:1","mirror/rancher/hardened-etcd:1"]}]}`)
		w.ok(pull)
		w.has(w.warned(), "will pull its images at its restart")
		h.on("pull 'mirror/rancher/dns:2'", errBroken)
		h.on("pull 'mirror/rancher/hardened-etcd:2'", "", errBroken)
		w.ok(pull)
		w.equal(w.warned(), "h cannot pull mirror/rancher/dns:2: broken")
		w.equal(len(w.calls), 3)
		w.fails(pull, "hardened-etcd:2", "would not start without it")
	})
}
