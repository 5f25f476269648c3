package importer

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// rke2Defaults are RKE2's defaults for the variables that mean Kubespray's when they are unset.
var rke2Defaults = tree{
	"kube_network_plugin": "canal", "dns_domain": "cluster.local", "enable_nodelocaldns": false, "kube_proxy_mode": "iptables",
	"override_system_hostname": false, "kube_override_hostname": "",
	"kube_log_level": int64(0), "kubelet_fail_swap_on": false, "kubelet_swap_behavior": "NoSwap",
	"kube_cpu_reserved": "0", "kube_memory_reserved": "0", "kube_ephemeral_storage_reserved": "0", "kube_pid_reserved": "0",
	"system_cpu_reserved": "0", "system_memory_reserved": "0", "system_ephemeral_storage_reserved": "0", "system_pid_reserved": "0",
	"kubelet_shutdown_grace_period": "0s", "kubelet_shutdown_grace_period_critical_pods": "0s",
	"eviction_hard": tree{"imagefs.available": "5%", "nodefs.available": "5%"},
}

// addDefaults writes out what RKE2 does where the role said nothing.
func (im *importer) addDefaults() {
	first := im.nodes[max(0, slices.IndexFunc(im.nodes, func(h *host) bool { return h.server && !h.noAPI }))]
	defaults := first.networkDefaults()
	for name, v := range first.chartDefaults() {
		defaults[name] = v
	}
	defaults["kubelet_protect_kernel_defaults"] = value{data: first.text(first.out["rke2_profile"]) == "cis"}
	for name, data := range rke2Defaults {
		defaults[name] = value{data: data}
	}
	// The role's own choice of ingress gives way where the chart is disabled.
	if !first.out["rke2_ingress_controller"].asked && defaults["rke2_ingress_controller"].data == "none" {
		for _, h := range im.nodes {
			delete(h.out, "rke2_ingress_controller")
		}
	}
	for name, v := range defaults {
		if _, set := first.out[name]; set && table.Lookup(name).Scope == table.ClusterWide {
			continue
		}
		v.group, v.ofHost = groupAll, false
		for _, h := range im.nodes {
			if _, set := h.out[name]; !set {
				h.out[name] = v
			}
		}
	}
}

func (h *host) networkDefaults() map[string]value {
	defaults := map[string]value{}
	v4, v6 := h.out["kube_service_addresses"], h.out["kube_service_addresses_ipv6"]
	if pods := h.out["kube_pods_subnet_ipv6"]; !pods.empty() {
		defaults["ipv6_stack"], defaults["kube_network_node_prefix_ipv6"] = pods.with(true), value{data: int64(64)}
		if h.out["kube_pods_subnet"].empty() {
			defaults["ipv4_stack"], defaults["skydns_server"] = pods.with(false), h.tenthAddress("kube_service_addresses_ipv6", v6)
			return defaults
		} else if !v6.empty() && h.out["skydns_server"].empty() {
			defaults["rke2_cluster_dns_ipv6"] = h.tenthAddress("kube_service_addresses_ipv6", v6)
		}
	}
	defaults["kube_pods_subnet"], defaults["kube_service_addresses"] = value{data: "10.42.0.0/16"}, value{data: "10.43.0.0/16"}
	if v4.empty() {
		v4 = defaults["kube_service_addresses"]
	}
	defaults["skydns_server"] = h.tenthAddress("kube_service_addresses", v4)
	return defaults
}

// tenthAddress is where RKE2 puts the DNS Service in a range.
func (h *host) tenthAddress(name string, services value) value {
	text, _ := services.data.(string)
	prefix, err := netip.ParsePrefix(text)
	if err != nil || services.vault != "" {
		return value{data: newTemplate("{{ " + name + " | ipaddr(10) | ipaddr('address') }}")}
	}
	address := prefix.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return value{data: address.String()}
}

func (h *host) chartDefaults() map[string]value {
	var disabled []string
	for _, name := range []string{"rke2_server_config", "rke2_host_config"} {
		keys, _ := h.out[name].data.(tree)
		disabled = append(disabled, rke2.Config{"": h.peek(value{data: keys["disable"]})}.Words("")...)
	}
	runs := func(charts ...string) value {
		return value{data: slices.ContainsFunc(charts, func(chart string) bool { return !slices.Contains(disabled, chart) })}
	}
	version, _ := rke2.ParseVersion(h.text(h.out["rke2_version"])) // without one, plan compares the choice with what runs
	ingress := append(rke2.Config{"disable": disabled}.Ingress(version), "none")[0]
	defaults := map[string]value{
		"metrics_server_enabled": runs("rke2-metrics-server"), "rke2_telemetry": runs("rke2-security-responder"),
		"csi_snapshot_controller_enabled": runs("rke2-snapshot-controller", "rke2-snapshot-controller-crd"),
		"rke2_ingress_controller":         {data: ingress},
	}
	// drover would give these charts Kubespray's values.
	unmanaged := []string{"rke2-metrics-server"}
	plugin := h.text(h.out["kube_network_plugin"])
	if plugin != "" && plugin != "cni" && (plugin != "canal" || strings.Contains(h.text(h.out["kube_proxy_mode"]), "nftables")) {
		unmanaged = append(unmanaged, "rke2-"+plugin)
	}
	if plugin == "cilium" && h.on(h.out["kube_proxy_remove"]) {
		defaults["cilium_kube_proxy_replacement"] = value{data: true}
	}
	slices.Sort(unmanaged)
	defaults["rke2_unmanaged_charts"] = value{data: pick.Map(unmanaged, func(chart string) any { return chart })}
	return defaults
}
