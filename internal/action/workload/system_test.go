package workload

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func liveSystem(cniReady, cniOld, dns int) kube.System {
	return kube.System{Endpoints: map[string]int{"10.43.0.10": dns}, Workloads: []kube.Workload{
		{Chart: "rke2-canal", Name: "rke2-canal", DaemonSet: true, Wanted: 9, Ready: cniReady, Old: cniOld},
		{Chart: "rke2-coredns", Name: "coredns", Wanted: 1, Ready: dns},
	}}
}

func packagedChart(name string) addon.Object {
	return addon.Object{"apiVersion": rke2.HelmAPI, "kind": "HelmChart", "metadata": map[string]any{"name": name, "namespace": "kube-system"}}
}

// systemWorld has a server with those manifests, and a cluster that works.
func systemWorld(w *world, files ...string) AwaitSystem {
	var sums string
	for _, file := range files {
		sums += "abc  " + file + "\n"
		chart := packagedChart(rke2.AddonName(file))
		w.API.On("Get "+chart.Ref().String(), chart)
	}
	w.host("s1").On("sha256sum", sums)
	w.API.On("Nodes", map[string]kube.Node{"s1": {Ready: true}})
	w.API.On("System", liveSystem(9, 0, 1))
	return AwaitSystem{
		System:  cluster.System{Network: spec.Network{CNI: "canal", ClusterDNS: []netip.Addr{netip.MustParseAddr("10.43.0.10")}}},
		Folders: map[string]string{"s1": "/manifests"},
	}
}

func TestAwaitSystemFollowsAChartFromTheDiskToItsPods(t *testing.T) {
	inWorld(t, func(w *world) {
		wait := systemWorld(w, "rke2-coredns.yaml")
		w.API.On("ManifestProblem", errors.New("not applied"), nil)
		w.API.On("HelmJob", kube.HelmJob{Chart: addon.Object{}})
		w.API.On("ChartBehind", errors.New("not begun"), nil)
		w.API.On("System", liveSystem(8, 0, 0), liveSystem(9, 0, 0), liveSystem(9, 0, 1))
		w.OK(wait)
		w.Has(fmt.Sprint(w.Progress), "not applied", "not begun", "8 of 9 pods ready", "no ready endpoint")
	})
}

func TestAwaitSystemBlamesOnlyAJobThatHadAFairTry(t *testing.T) {
	inWorld(t, func(w *world) {
		failed := func(uid string) kube.HelmJob {
			return kube.HelmJob{Chart: packagedChart("rke2-traefik"), UID: uid, Problem: errors.New("the job has failed"), Failing: true}
		}
		wait := systemWorld(w, "rke2-traefik.yaml", "rke2-traefik-crd.yaml")
		w.API.On("HelmJob kube-system rke2-traefik", failed("1"))
		w.API.On("HelmJob kube-system rke2-traefik-crd", kube.HelmJob{Chart: addon.Object{}, Problem: errors.New("slow")})
		w.Fails(wait, "gave up")
		w.Lacks(w.Logged(), "Delete")

		wait = systemWorld(w, "rke2-traefik.yaml")
		w.API.On("ChartBehind", errors.New("not begun"))
		w.Fails(wait, "gave up", "not begun")

		w.API.On("ChartBehind", nil)
		w.API.On("HelmJob", failed("1"), failed("2"), failed("2"), kube.HelmJob{Chart: addon.Object{}, UID: "3"})
		w.OK(wait)
		w.API.On("HelmJob", failed("1"), failed("2"), failed("2"), failed("3"))
		w.FailsAtOnce(wait, "the job has failed")

		w.API.On("Nodes", map[string]kube.Node{"s1": {Ready: true, Taints: []spec.Taint{{Key: "servers", Effect: "NoSchedule"}}}})
		w.OK(wait) // no Node takes this job
	})
}

func TestAwaitSystemEndsAtACrashOnlyOnNewValues(t *testing.T) {
	inWorld(t, func(w *world) {
		wait := systemWorld(w)
		w.API.On("System", liveSystem(9, 0, 0))
		w.API.On("Trouble coredns", fmt.Errorf("%w: unknown directive", kube.ErrPodFails))
		w.Fails(wait, "gave up", "unknown directive")
		wait.Untried = true
		w.FailsAtOnce(wait, "no ready endpoint", "unknown directive")
	})
}

func TestAwaitSystemOutlastsItsDeadlineWhileARolloutAdvances(t *testing.T) {
	inWorld(t, func(w *world) {
		wait := systemWorld(w)
		var states []any
		for step := range 36 {
			states = append(states, liveSystem(9, 9-step/4, 1))
		}
		w.API.On("System", append(states, liveSystem(9, 0, 1))...)
		began := time.Now()
		if w.OK(wait); time.Since(began) <= w.Env.WaitTimeout {
			t.Error("the rollout was too quick to show anything")
		}
		w.API.On("System", liveSystem(9, 5, 1), liveSystem(9, 4, 1))
		w.Fails(wait, "gave up", "5 of 9 pods up to date")
	})
}
