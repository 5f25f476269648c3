package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
)

func TestAwaitSync(t *testing.T) {
	inWorld(t, func(w *world) {
		app, synced := object("argoproj.io/v1alpha1", "Application", "root"), object("argoproj.io/v1alpha1", "Application", "root")
		synced["status"] = map[string]any{"sync": map[string]any{"status": "Synced"}}
		w.api.on("Get", app)
		w.fails(AwaitSync{app.Ref()}, "Application root has not synced")
		w.api.on("Get", app, synced)
		w.ok(AwaitSync{app.Ref()})
	})
}

func TestLeaveAddonRemovesFilesFirstAndTheEntryLast(t *testing.T) {
	inWorld(t, func(w *world) {
		h, space, custom, freed := w.host("s1"), object("v1", "Namespace", "n"), object("x.io/v1", "Thing", "t"), object("v1", "Secret", "s")
		release := chart("1")
		release["metadata"].(map[string]any)["annotations"] = map[string]any{"drover.io/release": "web"}
		h.Write(manifest, "content")
		w.api.on("Get Secret", freed)
		w.api.on("Get HelmChart", release)
		leave := LeaveAddon{Name: "web", File: "web.yaml", Paths: map[string]string{"s1": manifest},
			Doomed: []addon.Ref{custom.Ref(), space.Ref()}, Freed: []addon.Ref{freed.Ref(), release.Ref()}}
		w.ok(leave)
		w.has(w.log(), "Enter web pending", "s1 script", "Delete Thing", "Get Thing", "Delete Namespace", "Disown Secret", "Abandon HelmChart",
			"Delete Addon kube-system/web", "Enter web gone")
		w.equal(h.Files("/"), "")
		w.api.on("Get Thing", custom)
		w.fails(leave, "Thing t is not gone yet")
		w.lacks(w.log(), "Delete Namespace", "Enter web gone")
		w.ok(LeaveAddon{Name: "web"})
		w.equal(w.log(), "Enter web gone")
	})
}
