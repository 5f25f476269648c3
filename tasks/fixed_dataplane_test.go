package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

func (w *world) chartValues(chart string, values map[string]any) {
	file, err := rke2.ChartConfig(chart, values, w.Version)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	w.Cluster.Manifests = []rke2.File{file}
}

func TestCalicoKeepsItsPool(t *testing.T) {
	network := func(encapsulation string, mtu int) map[string]any {
		pool := map[string]any{"cidr": "10.233.64.0/18", "blockSize": 26, "encapsulation": encapsulation}
		return map[string]any{"installation": map[string]any{"calicoNetwork": map[string]any{"mtu": mtu, "ipPools": []any{pool}}}}
	}
	w := blankWorld(t, "s1")
	w.chartValues("rke2-calico", network("VXLAN", 1450))
	w.settle()
	w.chartValues("rke2-calico", network("VXLAN", 1400))
	w.expect(converge.Plan, "manifests:s1\nhealthy <- manifests:s1")
	w.chartValues("rke2-calico", network("IPIP", 1450))
	w.expectRefusal(converge.Plan, "from 10.233.64.0/18 in /26 blocks over VXLAN to 10.233.64.0/18 in /26 blocks over IPIP")
}

func TestCiliumKeepsItsBackend(t *testing.T) {
	w := blankWorld(t, "s1")
	w.Cluster.Network.CNI = "cilium"
	w.configure("cni", "cilium")
	w.chartValues("rke2-cilium", map[string]any{"mtu": 1450})
	w.settle()
	w.chartValues("rke2-cilium", map[string]any{"tunnelProtocol": "vxlan"})
	w.expect(converge.Plan, "manifests:s1\nhealthy <- manifests:s1")
	w.chartValues("rke2-cilium", map[string]any{"routingMode": "native"})
	w.expectRefusal(converge.Plan, "from vxlan to native routing")
}

func TestASitesOwnValuesOfAnUnmanagedChartAreNotCompared(t *testing.T) {
	w := blankWorld(t, "s1")
	w.Cluster.Network.CNI, w.Cluster.UnmanagedCharts = "cilium", []string{"rke2-cilium"}
	w.configure("cni", "cilium")
	w.settle()
	w.host("s1").Files[rke2.DataDir(w.node("s1").DataDir).Manifests()+"/rke2-cilium"+rke2.ChartConfigSuffix] = observe.File{
		Content: []byte(`spec: {valuesContent: "routingMode: native"}`),
	}
	w.expect(converge.Plan, "")
}

func TestTheEndOfNodeLocalDNSIsAnnounced(t *testing.T) {
	w := blankWorld(t, "s1")
	w.chartValues("rke2-coredns", map[string]any{"nodelocal": map[string]any{"enabled": true}})
	w.settle()
	w.chartValues("rke2-coredns", map[string]any{"replicaCount": 2})
	w.expect(converge.Plan, `
		manifests:s1
		healthy <- manifests:s1
		note: node-local DNS is turned off: its rules and its address in running pods stay, so DNS fails on a node until it is rebooted`)
}

func TestAChartIsGuardedBeforeItsConfigGoes(t *testing.T) {
	w := blankWorld(t, "s1")
	w.chartValues("rke2-coredns", map[string]any{"replicaCount": 3})
	w.settle()
	w.Cluster.Manifests = nil
	w.expect(converge.Plan, `
		keep-charts
		manifests:s1 <- keep-charts !prune:rke2-coredns
		healthy <- manifests:s1`)
}

func TestANewFailurePolicyWaitsForTheServersTurn(t *testing.T) {
	w := blankWorld(t, "s1")
	values := map[string]any{"replicaCount": 3}
	w.chartValues("rke2-coredns", values)
	w.settle()
	w.Version = rke2.Version{Major: 1, Minor: 34, Patch: 10, Revision: 1}
	w.chartValues("rke2-coredns", values)
	p, err := upgrade.Request{}.Plan(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	var writers []string
	for _, task := range p.Tasks {
		for _, change := range task.Files {
			if change.After != nil && strings.Contains(string(change.After.Content), "failurePolicy: retry") {
				writers = append(writers, task.ID())
			}
		}
	}
	if !slices.Equal(writers, []string{"configure:s1"}) {
		t.Errorf("the policy is written by %v", writers)
	}
}
