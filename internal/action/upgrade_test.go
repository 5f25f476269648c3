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
		w.OK(PauseFor(time.Hour))
		w.Equal(time.Since(began), time.Hour)
	})
}

func TestAskOperatorNeedsAYes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Env.Confirm = func(_ context.Context, question string) (bool, error) { return question == "yes?", nil }
		w.OK(AskOperator{"yes?"})
		w.Fails(AskOperator{"no?"}, "the answer was not yes")
	})
}

func TestAwaitUpgraded(t *testing.T) {
	inWorld(t, func(w *world) {
		a := AwaitUpgraded{NodeName: "n", Version: version}
		w.API.On("Node n", kube.Node{Ready: true, Version: must(rke2.ParseVersion("v1.33.1+rke2r1"))})
		w.Fails(a, "still reports v1.33.1")
		w.API.On("Node n", kube.Node{Version: version, Reason: "no CNI"})
		w.Fails(a, "not Ready: no CNI")
		a.NoCNI = true
		w.API.On("SystemPodsReady n k8s-app=cilium", errBroken)
		w.OK(a)
		a.Cilium = time.Minute
		w.Fails(a, "gave up after 1m0s: broken")
	})
}

func TestPullImagesFailsOnlyForAVitalOne(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		pull := PullImages{"h", h.data(), []string{"docker.io/rancher/dns:2", "docker.io/rancher/unused:2", "docker.io/rancher/hardened-etcd:2"}}
		h.On("images -o json", errBroken, `{"images":[{"repoTags":["mirror/rancher/dns:1","mirror/rancher/hardened-etcd:1"]}]}`)
		w.OK(pull)
		w.Has(w.Warned(), "will pull its images at its restart")
		h.On("pull 'mirror/rancher/dns:2'", errBroken)
		h.On("pull 'mirror/rancher/hardened-etcd:2'", "", errBroken)
		w.OK(pull)
		w.Equal(w.Warned(), "h cannot pull mirror/rancher/dns:2: broken")
		w.Equal(len(w.Calls), 3)
		w.Fails(pull, "hardened-etcd:2", "would not start without it")
	})
}
