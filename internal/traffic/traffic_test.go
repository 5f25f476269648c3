package traffic

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func surveyOf(nodes int) *Survey {
	s := &Survey{
		Network: spec.Network{ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.43.0.0/16")}, Domain: "cluster.local"},
		Overlay: []rke2.Port{rke2.UDP(8472)}, Service: "10.43.7.7", Probes: map[string]kube.Probe{},
	}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		s.Nodes, s.Probes[name] = append(s.Nodes, Node{Host: name, Name: name}), kube.Probe{Addresses: []string{fmt.Sprint("10.42.", i, ".2")}}
	}
	return s
}

// failures judges a network in which those attempts fail.
func failures(s *Survey, fails func(*Attempt) bool) string {
	pods, hosts := s.Attempts()
	for _, group := range []map[string]Attempts{pods, hosts} {
		for _, attempts := range group {
			var output string
			for i, attempt := range attempts {
				output += fmt.Sprintln(i, map[bool]string{false: "ok", true: "no answer"}[fails(attempt)])
			}
			attempts.Read(output, nil)
		}
	}
	var text string
	for _, check := range s.Judge(pods, hosts) {
		if check.Err != nil {
			text += check.Name + ": " + check.Err.Error() + "\n"
		}
	}
	return text
}

func TestEachFailureHasItsCause(t *testing.T) {
	between := func(a *Attempt) bool { return a.from+a.to == "n0n2" || a.from+a.to == "n2n0" }
	to := func(purposes ...purpose) func(*Attempt) bool {
		return func(a *Attempt) bool { return slices.Contains(purposes, a.purpose) }
	}
	for name, c := range map[string]struct {
		change     func(*Survey)
		fails      func(*Attempt) bool
		has, lacks string
	}{
		"nothing": {fails: to(), lacks: ":"},
		"overlay": {
			fails: between, has: "from n0 to n2: no answer\nfrom n2 to n0: no answer\nLikely cause: the overlay's UDP 8472", lacks: "MTU",
		},
		"MTU": {fails: func(a *Attempt) bool { return between(a) && a.purpose == toPodInFull }, has: "cause: the MTU", lacks: "8472"},
		"DNS behind a cut": {
			fails: func(a *Attempt) bool { return between(a) || a.purpose == toDNS && a.from == "n2" }, has: "the same as between", lacks: "CoreDNS",
		},
		"proxy":       {fails: to(toService, toAPI), has: "kube-proxy", lacks: "6443"},
		"API":         {fails: to(toAPI), has: "to 10.43.0.1: no answer\nLikely cause: a firewall", lacks: "kube-proxy"},
		"DNS":         {change: func(s *Survey) { s.DNSProblem = "it is scaled to 0" }, fails: to(toDNS), has: "scaled to 0", lacks: "Likely"},
		"without DNS": {change: func(s *Survey) { s.NoDNS = true }, fails: to(toDNS), lacks: ":"},
		"endpoint":    {change: func(s *Survey) { s.Endpoint.Registration = "lb" }, fails: to(toEndpoint), has: "to lb:9345", lacks: "pods"},
		"no ingress":  {change: func(s *Survey) { s.IngressCharts = []string{"rke2-traefik"} }, fails: to(), has: "no ready pod", lacks: "pods"},
		"ingress": {change: func(s *Survey) {
			s.IngressCharts = []string{"rke2-traefik"}
			s.AddIngress(kube.Workload{Chart: "rke2-traefik"}, map[string]string{"n1": "192.0.2.1:80"})
		}, fails: to(toIngress), has: "from n1 to 192.0.2.1:80", lacks: "n0"},
	} {
		s := surveyOf(3)
		if c.change != nil {
			c.change(s)
		}
		if got := failures(s, c.fails); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: want %q without %q, got:\n%s", name, c.has, c.lacks, got)
		}
	}
}

func TestCostIsLinearAndSmallClustersTryEveryPair(t *testing.T) {
	for _, size := range []int{1, 2, 5, 17, 18, 200} {
		pods, _ := surveyOf(size).Attempts()
		pairs, targets := map[[2]string]bool{}, map[string]bool{}
		for node, attempts := range pods {
			if len(attempts) > 2*mostPeers+3 {
				t.Errorf("of %d nodes, %s makes %d attempts", size, node, len(attempts))
			}
			for _, a := range attempts {
				if a.purpose == toPod {
					pairs[[2]string{min(a.from, a.to), max(a.from, a.to)}], targets[a.to] = true, true
				}
			}
		}
		if size <= 17 && len(pairs) != size*(size-1)/2 || size > 1 && len(targets) != size {
			t.Errorf("%d nodes try %d pairs, and %d are reached", size, len(pairs), len(targets))
		}
	}
}
