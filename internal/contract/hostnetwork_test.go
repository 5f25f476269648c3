package contract

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/spec"
)

func TestEveryVariableThatNamesAnInterfaceReachesPreflight(t *testing.T) {
	const vip = "kube_vip_enabled: true, kube_vip_services_enabled: true, kube_vip_bgp_enabled: true, "
	for _, c := range []struct{ vars, server, agent string }{
		{"", "", ""},
		{"flannel_interface: e1", "", ""},
		{"kube_network_plugin: flannel, flannel_interface: e1.7", `^e1\.7$`, `^e1\.7$`},
		{`kube_network_plugin: flannel, flannel_interface: e1, flannel_interface_regexp: '10\\.'`, `^e1$ 10\.`, `^e1$ 10\.`},
		{"kube_network_plugin: canal, canal_iface: e1", "^e1$", "^e1$"},
		{"calico_ip_auto_method: 'interface=e.*,bond0'", "e.* bond0", "e.* bond0"},
		{"calico_ip_auto_method: skip-interface=e1", "", ""},
		{vip + "kube_vip_interface: e1, kube_vip_services_interface: e2, kube_vip_bgp_sourceif: e3", "^e1$ ^e2$ ^e3$", ""},
	} {
		translation := withVars(t, "{"+c.vars+"}")
		must(t, translation.Refusal())
		for host, want := range map[string]string{"server1": c.server, "agent1": c.agent} {
			var patterns []string
			for _, wanted := range translation.Cluster.Node(host).Interfaces {
				patterns = append(patterns, wanted.Patterns...)
			}
			equal(t, c.vars+" on "+host, strings.Join(patterns, " "), want)
		}
	}
}

func TestPackagesFollowTheCNI(t *testing.T) {
	for vars, want := range map[string][2]any{
		"{}": {true, spec.FromMakers},
		"{rke2_artifact_url: 'https://mirror.example'}":          {true, spec.FromRepositories},
		"{kube_network_plugin: flannel}":                         {true, spec.PackageSource("")},
		"{kube_network_plugin: cilium, kube_proxy_remove: true}": {false, spec.PackageSource("")},
	} {
		p := withVars(t, vars).Cluster.Node("agent1").Preparation
		equal(t, vars, [2]any{p.IPTables, p.CalicoPolicy}, want)
	}
}

// The chart's own port is 4789. docs/hosts.md tells operators which one to open.
func TestFlannelGetsKubespraysPort(t *testing.T) {
	equal(t, "port", chartValues(t, withVars(t, "kube_network_plugin: flannel"))["rke2-flannel"]["flannel"].(tree)["backendPort"], any(8472))
}
