package tasks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/addons"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
)

// addon makes an add-on of objects spelled "Kind namespace/name".
func (w *world) addon(name string, needs []string, objects ...string) addon.Addon {
	var text string
	for _, object := range objects {
		kind, place, _ := strings.Cut(object, " ")
		namespace, objectName, _ := strings.Cut(place, "/")
		api := map[bool]string{false: "v1", true: "helm.cattle.io/v1"}[kind == "HelmChart"]
		text += fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %q, namespace: %q, annotations: {drover.io/release: x}}}\n",
			api, kind, objectName, namespace)
	}
	parsed, err := addon.Parse([]byte(text))
	a, newErr := addon.New(name, parsed, nil)
	if err != nil || newErr != nil {
		w.t.Fatalf("%v %v", err, newErr)
	}
	a.Needs = needs
	return a
}

func manifestOf(file string) string {
	return rke2.DataDir(rke2.DefaultDataDir).Manifests() + "/" + file
}

// addonWorld is a converged cluster with the add-ons base and web, which needs it.
func addonWorld(t *testing.T) *world {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.State.Addons = &addon.State{Ledger: addon.Ledger{Addons: map[string]addon.Entry{}}, Found: map[string]addon.Found{}}
	w.Cluster.Addons = []addon.Addon{w.addon("base", nil, "Namespace /shop", "HelmChart kube-system/base"),
		w.addon("web", []string{"base"}, "ConfigMap shop/a", "PersistentVolumeClaim shop/data")}
	for _, a := range w.Cluster.Addons {
		found := addon.Found{Checksum: a.Checksum(), Source: manifestOf(a.File), Live: map[string]addon.Live{}}
		for _, object := range a.Objects {
			found.Live[object.Ref().Key()] = addon.Live{Object: object}
		}
		w.State.Addons.Found[a.Name], w.State.Addons.Ledger.Addons[a.Name] = found, addon.Entry{
			File: a.File, Checksum: a.Checksum(), Objects: a.Refs(),
		}
		for _, host := range []string{"s1", "s2", "s3"} {
			w.host(host).Files[manifestOf(a.File)] = observe.File{Content: a.Content, Mode: workload.AddonFileMode}
		}
	}
	return w
}

func expectObjects(t *testing.T, p *plan.Plan, want string) {
	t.Helper()
	var got []string
	for _, task := range p.Tasks {
		for _, change := range task.Objects {
			got = append(got, string(change.Action)+" "+change.String())
		}
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the objects are %q, want %q", got, want)
	}
}

const configMapA = "ConfigMap/shop/a"

func TestAddonPlans(t *testing.T) {
	all := addons.Selection{}.Plan
	for name, test := range map[string]func(*testing.T, *world){
		"nothing to do": func(_ *testing.T, w *world) { w.expect(converge.Plan, ""); w.expect(all, "") },
		"a missing object is drift": func(t *testing.T, w *world) {
			delete(w.State.Addons.Found["web"].Live, configMapA)
			expectObjects(t, w.expect(converge.Plan, "addon:web"), "heal ConfigMap shop/a")
		},
		"a dry run that changes nothing is none": func(_ *testing.T, w *world) {
			live := w.State.Addons.Found["web"].Live
			live[configMapA] = addon.Live{Object: live[configMapA].Object, Result: live[configMapA].Object}
			w.expect(all, "")
		},
		"an interrupted rollout is pending, and needs carry through an add-on with nothing to do": func(_ *testing.T, w *world) {
			entry := w.State.Addons.Ledger.Addons["base"]
			entry.Checksum = ""
			w.State.Addons.Ledger.Addons["base"] = entry
			w.Cluster.Addons = append(w.Cluster.Addons, w.addon("top", []string{"web"}, "ConfigMap shop/top"),
				w.addon("aside", nil, "ConfigMap x/y"))
			w.expect(all, "addon:base\naddon:top <- addon:base\naddon:aside")
			w.expect(addons.Selection{Names: []string{"top"}}.Plan, "addon:base\naddon:top <- addon:base")
			w.expectRefusal(addons.Selection{Names: []string{"tpo"}}.Plan, `no add-on "tpo"`)
		},
		"a dropped object is gated and called out": func(t *testing.T, w *world) {
			w.Cluster.Addons[1] = w.addon("web", nil, "ConfigMap shop/a")
			plan := w.expect(converge.Plan, "addon:web !prune:web")
			expectObjects(t, plan, "delete PersistentVolumeClaim shop/data")
			if loss := plan.Tasks[0].Gates[0].Loss; !strings.Contains(loss, "the volume's data") {
				t.Errorf("the gate says %s", loss)
			}
		},
		"it is gated without an API too": func(_ *testing.T, w *world) {
			w.Cluster.Addons[1], w.State.Addons = w.addon("web", nil, "ConfigMap shop/a"), nil
			w.expect(converge.Plan, "addon:base\naddon:web !prune:web")
			w.expectRefusal(all, "no API server is ready")
		},
		"an add-on that has left is only reported": func(_ *testing.T, w *world) {
			w.Cluster.Addons, w.State.Addons = w.Cluster.Addons[:0], nil
			const note = "note: the add-on %s has left the inventory, and its objects stay; " +
				"'drover addons prune %[1]s' deletes them, and 'drover addons handoff %[1]s' gives them up\n"
			w.expect(converge.Plan, fmt.Sprintf(note, "base")+fmt.Sprintf(note, "web"))
		},
		"a second owner": func(_ *testing.T, w *world) {
			w.Cluster.Addons[1] = w.addon("renamed", nil, "ConfigMap shop/a", "ConfigMap shop/helms")
			w.State.Addons.Found["renamed"] = addon.Found{Live: map[string]addon.Live{
				"ConfigMap/shop/helms": {
					Object: addon.Object{"metadata": map[string]any{"annotations": map[string]any{addon.ReleaseNameKey: "theirs"}}},
				},
			}}
			w.expectRefusal(converge.Plan, "ConfigMap shop/a belongs to the add-on web", "belongs to the Helm release theirs")
		},
		"a file that is not drover's": func(_ *testing.T, w *world) {
			w.host("s2").Files[manifestOf("drover-web.yaml")] = observe.File{Content: []byte("kind: Mine")}
			w.host("s3").Files[manifestOf("drover-base.yaml.skip")] = observe.File{}
			w.expectRefusal(all, "drover-web.yaml on s2 is not drover's", "drover-base.yaml.skip on s3")
			w.expectRefusal(addons.Exit{Name: "web"}.Plan, "is not drover's")
		},
		"an unknown kind is refused unless a need may bring it": func(_ *testing.T, w *world) {
			w.State.Addons.Found["web"].Live[configMapA] = addon.Live{Unserved: true}
			w.expectRefusal(all, "the cluster has no kind ConfigMap")
			delete(w.State.Addons.Found["base"].Live, "HelmChart.helm.cattle.io/kube-system/base")
			w.expect(all, "addon:base\naddon:web <- addon:base")
		},
		"so is a namespace that nothing makes": func(_ *testing.T, w *world) {
			w.State.Addons.Found["web"].Live[configMapA] = addon.Live{Homeless: true}
			w.expectRefusal(all, "the cluster has no namespace shop")
		},
		"another manifest's object is adopted only once RKE2 has forgotten that manifest": func(t *testing.T, w *world) {
			w.Cluster.Addons = append(w.Cluster.Addons, w.addon("new", nil, "ConfigMap x/y"))
			marked := addon.Object{"metadata": map[string]any{"annotations": map[string]any{
				addon.TrackingPrefix + "owner-gvk": "k3s.cattle.io/v1, Kind=Addon", addon.TrackingPrefix + "owner-name": "mine",
			}}}
			live := map[string]addon.Live{"ConfigMap/x/y": {Object: marked}}
			w.State.Addons.Found["new"] = addon.Found{Live: live}
			w.expectRefusal(all, "belongs to RKE2's manifest mine", "delete the Addon kube-system/mine")
			live["ConfigMap/x/y"] = addon.Live{Object: marked, Orphaned: true}
			expectObjects(t, w.expect(all, "addon:new"), "adopt ConfigMap x/y")
		},
		"all servers or none": func(_ *testing.T, w *world) {
			w.Cluster.Addons = append(w.Cluster.Addons, w.addon("new", nil, "ConfigMap x/y"))
			w.Limit = map[string]bool{"s1": true, "s2": true}
			w.expect(converge.Plan, "note: the add-ons are left as they are, since s3 would keep its old files")
			w.Limit = nil
			w.cut("s3")
			w.expectRefusal(all, "s3 does not answer")
			w.expectRefusal(addons.Exit{Name: "web"}.Plan, "s3 does not answer")
		},
		"tags, and add-ons on request": func(_ *testing.T, w *world) {
			root := w.addon(addon.RootAddon, nil, "ConfigMap x/root")
			root.OnRequest = true
			w.Cluster.Addons = append(w.Cluster.Addons, w.addon("new", nil, "ConfigMap x/y"), w.addon("metallb", nil, "ConfigMap x/z"), root)
			w.expect(converge.Plan, "addon:new\naddon:metallb")
			w.expect(addons.BootstrapGitOps, "addon:gitops-root\nsync <- addon:gitops-root")
			w.Steps = func(step spec.Step) bool { return step == spec.StepMetalLB }
			w.expect(converge.Plan, "addon:metallb")
		},
		"a bootstrap that failed holds up nothing else, and an update that failed is resumed": func(_ *testing.T, w *world) {
			w.Cluster.Addons[1].OnRequest = true
			w.State.Addons.Found["web"].Live[configMapA] = addon.Live{Unserved: true}
			entry := w.State.Addons.Ledger.Addons["web"]
			entry.Checksum = ""
			w.State.Addons.Ledger.Addons["web"] = entry
			const note = "note: the add-on web is left as it is, since its bootstrap did not finish; " +
				"'drover gitops bootstrap' tries again, and 'drover addons prune web' deletes it"
			w.expect(converge.Plan, note)
			w.expect(all, note)
			w.expectRefusal(addons.Selection{Names: []string{"web"}}.Plan, "the cluster has no kind")
			delete(w.State.Addons.Found["web"].Live, configMapA)
			entry.Updating = true
			w.State.Addons.Ledger.Addons["web"] = entry
			w.expect(converge.Plan, "addon:web")
		},
		"a cluster that has the fallback is converged": func(_ *testing.T, w *world) {
			found, newer := w.State.Addons.Found["base"], w.addon("base", nil, "Namespace /shop", "HelmChart kube-system/newer")
			found.FellBack, newer.Fallback = true, new(w.Cluster.Addons[0])
			w.State.Addons.Found["base"], w.Cluster.Addons[0] = found, newer
			w.expect(converge.Plan, "")
		},
		"a namespace that is only labelled may have another owner, and is never deleted": func(t *testing.T, w *world) {
			shared := addon.SharedNamespace("shop")
			labels, _ := addon.New("labels", []addon.Object{shared}, nil)
			w.Cluster.Addons = append(w.Cluster.Addons, labels)
			w.expect(all, "addon:labels")
			w.State.Addons.Found["base"].Live[shared.Ref().Key()] = addon.Live{Object: shared}
			w.Cluster.Addons = []addon.Addon{w.addon("base", nil, "HelmChart kube-system/base"), w.Cluster.Addons[1]}
			expectObjects(t, w.expect(all, "addon:base"), "keep Namespace shop")
		},
		"RKE2's Traefik cannot take the Gateway API's CRDs": func(_ *testing.T, w *world) {
			chart, _ := addon.Catalogue(addon.GatewayAPI)
			objects, _ := chart.Objects(addon.GatewayAPI, false)
			gateway, _ := addon.New(addon.GatewayAPI, objects, nil)
			w.host("s1").Files[manifestOf(gateway.File)] = observe.File{Content: gateway.Content, Mode: workload.AddonFileMode}
			w.Cluster.Node("s1").Config["ingress-controller"] = []string{"traefik"}
			w.expectRefusal(converge.Plan, "while the add-on gateway-api has them")
		},
		"a joining server gets the live files, not the inventory's": func(t *testing.T, w *world) {
			w.Cluster.Addons[1] = w.addon("web", nil, "ConfigMap shop/unreviewed")
			w.add("c1")
			w.Limit = map[string]bool{"c1": true}
			plan, err := node.Add(w.Input)
			if err != nil || !strings.Contains(outline(plan), "addon-files:c1 <- join:c1") || strings.Contains(outline(plan), "addon:") {
				t.Fatalf("%v\n%s", err, outline(plan))
			}
		},
		"prune": func(t *testing.T, w *world) {
			w.expectRefusal(addons.Exit{Name: "base"}.Plan, "the add-on web needs base")
			w.Cluster.Addons = nil
			w.expectRefusal(addons.Exit{Name: "base"}.Plan, "deleting Namespace shop would delete objects of the add-on web")
			w.expectRefusal(addons.Exit{Name: "nope"}.Plan, `no add-on "nope"; it has base and web`)
			expectObjects(t, w.expect(addons.Exit{Name: "web"}.Plan, "prune:web !prune:web"),
				"delete ConfigMap shop/a, delete PersistentVolumeClaim shop/data")
		},
		"handoff": func(t *testing.T, w *world) {
			plan := w.expect(addons.Exit{Name: "base", Handoff: true}.Plan, `handoff:base !handoff:base
				note: the inventory still has the add-on base; take it out, or the next converge brings it back`)
			expectObjects(t, plan, "keep Namespace shop, delete HelmChart kube-system/base")
			if doomed := plan.Tasks[0].Action.(workload.LeaveAddon).Doomed; doomed != nil {
				t.Errorf("it deletes %v", doomed)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { test(t, addonWorld(t)) })
	}
}
