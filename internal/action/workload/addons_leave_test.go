package workload

import (
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
)

func TestAwaitSync(t *testing.T) {
	inWorld(t, func(w *world) {
		app, synced := object("argoproj.io/v1alpha1", "Application", "root"), object("argoproj.io/v1alpha1", "Application", "root")
		synced["status"] = map[string]any{"sync": map[string]any{"status": "Synced"}}
		w.API.On("Get", app)
		w.Fails(AwaitSync{app.Ref()}, "Application root has not synced")
		w.API.On("Get", app, synced)
		w.OK(AwaitSync{app.Ref()})
	})
}

func TestLeaveAddonRemovesFilesFirstAndTheEntryLast(t *testing.T) {
	inWorld(t, func(w *world) {
		h, space, custom, freed := w.host("s1"), object("v1", "Namespace", "n"), object("x.io/v1", "Thing", "t"), object("v1", "Secret", "s")
		release := chart("1")
		release["metadata"].(map[string]any)["annotations"] = map[string]any{"drover.io/release": "web"}
		h.Write(manifest, "content")
		w.API.On("Get Secret", freed)
		w.API.On("Get HelmChart", release)
		leave := LeaveAddon{Name: "web", File: "web.yaml", Paths: map[string]string{"s1": manifest},
			Doomed: []addon.Ref{custom.Ref(), space.Ref()}, Freed: []addon.Ref{freed.Ref(), release.Ref()}}
		w.OK(leave)
		w.Has(w.Logged(), "Enter web pending", "s1 script", "Delete Thing", "Get Thing", "Delete Namespace", "Disown Secret", "Abandon HelmChart",
			"Delete Addon kube-system/web", "Enter web gone")
		w.Equal(h.Files("/"), "")
		w.API.On("Get Thing", custom)
		w.Fails(leave, "Thing t is not gone yet")
		w.Lacks(w.Logged(), "Delete Namespace", "Enter web gone")
		w.OK(LeaveAddon{Name: "web"})
		w.Equal(w.Logged(), "Enter web gone")
	})
}
