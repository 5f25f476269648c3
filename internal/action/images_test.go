package action

import (
	"testing"
)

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
