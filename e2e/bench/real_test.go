package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

var four = harness.Shape{Servers: 3, Agents: 1}

// lifeStages are what both tools do to a cluster, once each.
var lifeStages = []string{"install", "rolling change", "upgrade"}

// BenchmarkRealRKE2 takes a cluster through its lifeStages with drover, and another with the Ansible role.
func BenchmarkRealRKE2(b *testing.B) {
	if !harness.Real {
		b.Skip("give RKE2_RELEASES")
	}
	s := newSite(b, four)
	s.SetGroupVars("all", harness.Vars{"rke2_version": harness.Older})
	var starts float64
	own := s.live(func(stage int) run {
		switch stage {
		case 0:
			defer func() { starts = s.criticalStarts() }()
		case 1:
			s.SetGroupVars("all", harness.Vars{"kubelet_max_pods": 123})
		case 2:
			return s.drover("upgrade", "--timings", "-e", "rke2_version="+harness.Stable)
		}
		return s.drover("converge", "--timings")
	})
	ratio := own[0].seconds / starts
	hold("real RKE2, install, 3 + 1", "1.05 × RKE2's starts", ratio <= 1.05, "%.2f ×: %.0f s, the starts %.0f s",
		ratio, own[0].seconds, starts)

	role := newRoleSite(b, four)
	if role == nil {
		note("real RKE2, rolling change and upgrade", "%.0f s and %.0f s", own[1].seconds, own[2].seconds)
		return
	}
	// drover drains before an upgrade, so the role does too.
	vars := harness.Vars{"rke2_version": harness.Older, "rke2_cni": []string{role.CNI("canal")}, "rke2_drain_node_during_upgrade": true}
	theirs := role.live(func(stage int) run {
		switch stage {
		case 1:
			vars["rke2_kubelet_arg"] = []string{"max-pods=123"}
		case 2:
			vars["rke2_version"] = harness.Stable
		}
		return role.play(vars)
	})
	for i, stage := range lifeStages {
		share := own[i].seconds / theirs[i].seconds
		hold("real RKE2, "+stage+", beside the Ansible role", "0.5 × the role", share <= 0.5,
			"%.2f ×: %.0f s, the role %.0f s", share, own[i].seconds, theirs[i].seconds)
	}
}

// live times each of the lifeStages, requires that it has restarted every node to the wanted end, and then powers the hosts off.
func (s site) live(do func(stage int) run) (all runs) {
	for stage, name := range lifeStages {
		before := s.Invocations()
		all = append(all, do(stage))
		// A benchmark's own log is cut after ten lines.
		fmt.Printf("%s: %.0f s\n%s\n", name, all[stage].seconds, all[stage].stderr[max(0, len(all[stage].stderr)-3000):])
		s.AwaitReadyNodes(s.Hosts()...)
		s.AwaitVoters(servers...)
		must(s.b, harness.Exactly(s.Hosts()...)(harness.Changed(before, s.Invocations()), nil))
		time.Sleep(settling)
	}
	nodes := s.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.status.nodeInfo.kubeletVersion}/{.status.capacity.pods} {end}`)
	if strings.Count(nodes, harness.Stable+"/123") != len(s.Hosts()) {
		s.b.Fatalf("the Nodes are %s", nodes)
	}
	s.Do(harness.PowerOff, s.Hosts()...)
	return all
}
