package tasks

import (
	"errors"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/tasks/addons"
)

func TestTheListOfAddons(t *testing.T) {
	var charts []addon.LiveChart
	chart := func(name string, problem error, failed bool) {
		object := addon.Object{
			"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": map[string]any{"name": name, "namespace": "kube-system"},
		}
		if name == "base" {
			object["metadata"].(map[string]any)["annotations"] = map[string]any{"drover.io/release": name}
		}
		charts = append(charts, addon.LiveChart{Object: object, Problem: problem, Failed: failed})
	}
	for want, change := range map[string]func(*world){
		"base ready, web ready":            func(*world) {},
		"base ready, web drifted":          func(w *world) { delete(w.State.Addons.Found["web"].Live, configMapA) },
		"base ready, web outdated":         func(w *world) { w.Cluster.Addons[1] = w.addon("web", nil, "ConfigMap shop/a") },
		"base ready, web not-in-inventory": func(w *world) { w.Cluster.Addons = w.Cluster.Addons[:1] },
		"base failed, web ready":           func(*world) { chart("base", errors.New("no"), true) },
		"base not-ready, web ready":        func(*world) { chart("base", errors.New("not yet"), false) },
		"base unknown, web unknown":        func(w *world) { w.cut("s1", "s2", "s3"); w.State.Addons = nil },
		"base unknown, web unknown, new not-installed": func(w *world) {
			w.Cluster.Addons, w.State.Addons = append(w.Cluster.Addons, w.addon("new", nil, "ConfigMap x/y")), nil
		},
		"base ready, web ready, rke2 rke2-coredns ready, other mine failed": func(*world) {
			chart("rke2-coredns", nil, false)
			chart("mine", errors.New("no"), true)
		},
	} {
		w := addonWorld(t)
		charts = nil
		change(w)
		got := strings.Join(pick.Map(addons.List(w.Input, charts), func(s addon.Status) string {
			return strings.TrimPrefix(s.Owner+" "+s.Name+" "+string(s.State), "drover ")
		}), ", ")
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
