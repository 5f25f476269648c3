package contract

import (
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/spec"
)

// addNetworkNeeds says what the CNI and kube-vip expect to find on a host.
func (t *translator) addNetworkNeeds(r *reader, node *spec.Node) {
	cni, shared, p := t.cluster.Network.CNI, t.shared, &node.Preparation
	// The plugin behind host ports runs the host's iptables. Cilium does without it once it stands in for kube-proxy.
	p.IPTables = cni != "none" && (cni != "cilium" || !shared.On("kube_proxy_remove"))

	need := func(name, value string, byAddress bool, patterns ...string) {
		if value != "" {
			node.Interfaces = append(node.Interfaces, spec.Interface{Setting: name + ": " + value, Patterns: patterns, ByAddress: byAddress})
		}
	}
	exactly := func(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }
	switch cni {
	case "calico":
		if p.CalicoPolicy = spec.FromMakers; t.cluster.Release.OwnSource() {
			p.CalicoPolicy = spec.FromRepositories
		}
		for _, f := range t.families() {
			name := map[bool]string{true: "calico_ip_auto_method", false: "calico_ip6_auto_method"}[f.v4]
			if patterns, found := strings.CutPrefix(shared.Text(name), "interface="); found {
				need(name, shared.Text(name), false, strings.Split(strings.ReplaceAll(patterns, " ", ""), ",")...)
			}
		}
	case "canal":
		name := shared.Text("canal_iface")
		need("canal_iface", name, true, exactly(name))
	case "flannel":
		// Flannel tries the name, then the expression.
		name, pattern := shared.Text("flannel_interface"), strings.ReplaceAll(shared.Text("flannel_interface_regexp"), `\\`, `\`)
		if pattern == "" {
			need("flannel_interface", name, true, exactly(name))
		} else {
			need("flannel_interface_regexp", pattern, true, exactly(name), pattern)
		}
	}
	if node.Role.ControlPlane && shared.On("kube_vip_enabled") {
		for _, use := range [][2]string{
			{"kube_vip_interface", "kube_vip_enabled"}, {"kube_vip_services_interface", "kube_vip_services_enabled"},
			{"kube_vip_bgp_sourceif", "kube_vip_bgp_enabled"},
		} {
			if name := use[0]; shared.On(use[1]) {
				need(name, r.Text(name), false, exactly(r.Text(name)))
			}
		}
	}
}
