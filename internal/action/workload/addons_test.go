package workload

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
)

func object(apiVersion, kind, name string) addon.Object {
	return addon.Object{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}
}

func chart(version string) addon.Object {
	o := object("helm.cattle.io/v1", "HelmChart", "web")
	o["spec"] = map[string]any{"version": version}
	return o
}

const manifest = rke2.DefaultDataDir + "/server/manifests/web.yaml"

func delivery(objects ...addon.Object) DeliverAddon {
	web := addon.Addon{Name: "web", File: "web.yaml", Content: []byte("content"), Objects: objects}
	return DeliverAddon{Delivery: addon.Delivery{Addon: web}, Viewer: addon.NewViewer(nil), Paths: map[string]string{"s1": manifest}}
}

func stateOf(ref addon.Ref, live addon.Live) *addon.State {
	return &addon.State{
		Ledger: addon.Ledger{Addons: map[string]addon.Entry{"web": {Objects: []addon.Ref{ref}}}},
		Found:  map[string]addon.Found{"web": {Live: map[string]addon.Live{ref.Key(): live}}},
	}
}

func TestDeliverAddonMakesNamespacesFirstAndEntersTheChecksumLast(t *testing.T) {
	inWorld(t, func(w *world) {
		s1, s2, d := w.host("s1"), w.host("s2"), delivery(object("v1", "ConfigMap", "c"), object("v1", "Namespace", "n"))
		d.Paths["s2"] = manifest
		w.API.On("ReadAddons", &addon.State{})
		w.OK(d)
		w.Has(w.Logged(), "Enter web pending", "Apply Namespace n", "ReadAddons", "script", "script", "ManifestProblem", "Apply ConfigMap c",
			"Enter web done [ConfigMap c Namespace n]")
		w.Equal(s1.Read(manifest)+s2.Read(manifest)+s1.Mode(manifest), "contentcontent600")
	})
}

func TestDeliverAddonDeletesOnlyWhatWasConfirmed(t *testing.T) {
	inWorld(t, func(w *world) {
		h, d, old := w.host("s1"), delivery(object("v1", "ConfigMap", "c")), object("v1", "ConfigMap", "old")
		w.API.On("ReadAddons", stateOf(old.Ref(), addon.Live{Object: old}))
		w.Fails(d, "ConfigMap old would be deleted")
		w.Equal(w.Logged()+h.Files("/"), "Ledger; ReadAddons")
		d.Doomed = []addon.Ref{old.Ref()}
		w.OK(d)
		w.Has(w.Logged(), "Enter web pending [ConfigMap c ConfigMap old]", "Delete ConfigMap old", "Enter web done [ConfigMap c]")
	})
}

func TestDeliverAddonWaitsForTheNewHelmJob(t *testing.T) {
	inWorld(t, func(w *world) {
		w.host("s1")
		d, old := delivery(chart("2")), kube.HelmJob{Chart: chart("1"), UID: "old"}
		w.API.On("ReadAddons", stateOf(chart("1").Ref(), addon.Live{Object: chart("1")}))
		w.API.On("HelmJob", old)
		w.Fails(d, "has not begun")
		w.API.On("HelmJob", old, kube.HelmJob{Chart: chart("2"), UID: "new", Failing: true, Problem: errBroken})
		w.FailsAtOnce(d, "broken")
		w.Lacks(w.Logged(), "Enter web done")
		w.API.On("HelmJob", old, old, kube.HelmJob{Chart: chart("2"), UID: "new"})
		w.OK(d)
		w.Has(w.Logged(), "ReleaseWorkloads", "Enter web done")
	})
}

func TestDeliverAddonGivesAFailedReleaseAnotherTry(t *testing.T) {
	with := func(version string, policy rke2.FailurePolicy) addon.Object {
		o := chart(version)
		o.Map("spec")["failurePolicy"] = string(policy)
		return o
	}
	job := func(uid string, problem error) kube.HelmJob {
		return kube.HelmJob{Chart: chart("1"), UID: uid, Problem: problem, Failing: problem != nil}
	}
	failed := func(revision int) kube.Release {
		return kube.Release{Revision: revision, Failed: true, Problem: errBroken}
	}
	deployed, crashing := kube.Release{Revision: 9}, errors.New("crashing")
	const deletion, reopening = "Delete Job helm-install-web", "ReopenRelease"
	for name, c := range map[string]struct {
		version        string
		policy         rke2.FailurePolicy
		leaves, fails  bool
		jobs, releases []any
		does           []string
	}{
		"corrected": {version: "2", policy: rke2.Abort, does: []string{reopening},
			jobs: []any{job("old", crashing), job("old", crashing), job("new", nil)}, releases: []any{failed(1), deployed}},
		"corrected, and failing again": {version: "2", policy: rke2.Abort, does: []string{reopening}, fails: true,
			jobs: []any{job("old", crashing), job("new", nil)}, releases: []any{failed(1)}},
		"the cause was elsewhere": {version: "1", policy: rke2.Abort, does: []string{deletion, reopening},
			jobs: []any{job("old", crashing), job("old", crashing), job("new", nil)}, releases: []any{failed(1), deployed}},
		"the repository is back": {version: "1", policy: rke2.Retry, does: []string{deletion},
			jobs: []any{job("old", crashing), job("new", nil)}, releases: []any{kube.Release{}, deployed}},
		"the user chose abort": {version: "2", policy: rke2.Abort, leaves: true, fails: true,
			jobs: []any{job("old", crashing), job("new", nil)}, releases: []any{failed(1)}},
		"the controller retries": {version: "2", policy: rke2.Retry,
			jobs: []any{job("old", nil), job("new", nil)}, releases: []any{failed(5), failed(6), failed(7), deployed}},
		"its jobs complete though Helm fails": {version: "2", policy: rke2.Retry, fails: true,
			jobs: []any{job("old", nil), job("new", nil)}, releases: []any{failed(5), failed(6), failed(7), failed(8), deployed}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.host("s1")
				d := delivery(with(c.version, c.policy))
				d.Retries = !c.leaves
				w.API.On("ReadAddons", stateOf(chart("1").Ref(), addon.Live{Object: with("1", c.policy)}))
				w.API.On("HelmJob", c.jobs...)
				w.API.On("ReadRelease", c.releases...)
				if c.fails {
					w.Fails(d, "broken")
				} else {
					w.OK(d)
				}
				log := w.Logged()
				for _, call := range []string{deletion, reopening} {
					if got := strings.Count(log, call); got > 1 || got == 1 != slices.Contains(c.does, call) {
						t.Errorf("%s is called %d times in %s", call, got, log)
					}
				}
			})
		})
	}
}

func TestDeliverAddonWritesTheFallbackThatTheClusterTakes(t *testing.T) {
	inWorld(t, func(w *world) {
		h, d := w.host("s1"), delivery(chart("2"))
		d.Fallback = &addon.Addon{Name: d.Name, File: d.File, Content: []byte("older"), Objects: d.Objects}
		w.API.On("ReadAddons", &addon.State{Found: map[string]addon.Found{"web": {FellBack: true}}})
		w.OK(d)
		w.Equal(h.Read(manifest), "older")
	})
}
