package cluster

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestSystemProblems(t *testing.T) {
	const dns = "10.43.0.10"
	type scene struct {
		System
		live  kube.System
		nodes map[string]kube.Node
	}
	tainted := kube.Node{Ready: true, Taints: []spec.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}}}
	for name, c := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"well":                 {func(*scene) {}, ""},
		"a job":                {func(s *scene) { s.live.Jobs[0].Complete = false }, "helm-install-x is not complete"},
		"a job without a Node": {func(s *scene) { s.live.Jobs[0].Complete, s.nodes["a"] = false, tainted }, ""},
		"a release":            {func(s *scene) { s.live.Failed = []string{"rke2-coredns"} }, "rke2-coredns has failed"},
		"no CNI":               {func(s *scene) { s.live.Workloads = s.live.Workloads[1:] }, "canal has no DaemonSet"},
		"a CNI pod":            {func(s *scene) { s.live.Workloads[0].Ready = 1 }, "1 of 2 pods ready"},
		"a Node that is down":  {func(s *scene) { s.live.Workloads[0].Ready, s.live.Workloads[0].Old, s.nodes["a"] = 1, 1, kube.Node{} }, ""},
		"no DNS Service":       {func(s *scene) { s.live.Endpoints = map[string]int{"10.43.9.9": 2} }, "the DNS Service is missing"},
		"Cilium's node-local DNS": {func(s *scene) {
			s.Network.CNI, s.NoKubeProxy, s.live.Workloads[0].Chart = "cilium", true, "rke2-cilium"
			s.live.Endpoints = map[string]int{"kube-dns-upstream": 1}
		}, ""},
		"DNS scaled to 0": {func(s *scene) { s.live.Endpoints[dns], s.live.Workloads[1].Wanted = 0, 0 }, "is scaled to 0"},
		"DNS turned off":  {func(s *scene) { s.live.Endpoints, s.Disabled = nil, []string{"rke2-coredns"} }, ""},
		"waiting for a CNI": {func(s *scene) {
			s.Network.CNI, s.live.Endpoints[dns], s.nodes = "none", 0, map[string]kube.Node{"s": {}}
		}, ""},
	} {
		s := scene{
			System{Network: spec.Network{CNI: "canal", ClusterDNS: []netip.Addr{netip.MustParseAddr(dns)}}},
			kube.System{Jobs: []kube.ChartJob{{Name: "helm-install-x", Complete: true}}, Endpoints: map[string]int{dns: 1},
				Workloads: []kube.Workload{
					{Chart: "rke2-canal", DaemonSet: true, Wanted: 2, Ready: 2}, {Chart: "rke2-coredns", Name: "coredns", Wanted: 2, Ready: 1},
				}},
			map[string]kube.Node{"s": tainted, "a": {Ready: true}},
		}
		c.change(&s)
		if got := s.Problems(&s.live, s.nodes); len(got) != min(1, len(c.want)) || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}
