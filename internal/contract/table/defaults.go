package table

import "github.com/drover-rke2/drover/internal/rke2"

// computedDefaults are the defaults that kubespray.tsv cannot hold: those that follow from other variables, as
// lazy templates, those that Kubespray's tasks supply, and those of drover's own variables.
var computedDefaults = map[string]any{
	"ipv6_stack":           "{{ enable_dual_stack_networks | default(false) }}",
	"kube_service_subnets": byFamily("kube_service_addresses", "kube_service_addresses_ipv6"),
	"kube_pods_subnets":    byFamily("kube_pods_subnet", "kube_pods_subnet_ipv6"),
	"kube_apiserver_ip":    serviceAddress("1"),
	"skydns_server":        serviceAddress("3"),
	"dns_domain":           "{{ cluster_name }}",
	"enable_nodelocaldns":  "{{ ipv4_stack }}",

	"main_ip": "{{ (ip | default(ansible_default_ipv4.address)) if ipv4_stack | bool else (ip6 | " +
		"default(ansible_default_ipv6.address)) }}",
	"main_access_ip":  "{{ (access_ip | default(main_ip)) if ipv4_stack | bool else (access_ip6 | default(main_ip)) }}",
	"main_ips":        "{{ [main_ip] + ([ip6 | default(ansible_default_ipv6.address)] if ipv4_stack | bool and ipv6_stack | bool else []) }}",
	"main_access_ips": "{{ [main_access_ip] + ([access_ip6 | default(main_ips[1])] if ipv4_stack | bool and ipv6_stack | bool else []) }}",

	"kube_override_hostname": "{{ inventory_hostname }}",
	"kube_major_version":     "{{ (kube_version | string).lstrip('v').split('.')[:2] | join('.') }}",
	"host_architecture":      "{{ 'arm64' if ansible_architecture == 'aarch64' else 'amd64' }}",
	"image_arch":             "{{ host_architecture }}",
	"host_os":                "linux",

	"artifacts_dir":              "{{ inventory_dir }}/artifacts",
	"credentials_dir":            "{{ inventory_dir }}/credentials",
	"kube_script_dir":            "{{ bin_dir }}/kubernetes-scripts",
	"kube_manifest_dir":          "{{ kube_config_dir }}/manifests",
	"kube_cert_dir":              "{{ kube_config_dir }}/ssl",
	"kube_token_dir":             "{{ kube_config_dir }}/tokens",
	"default_kubelet_config_dir": "{{ kube_config_dir }}/dynamic_kubelet_dir",
	"kubeadm_patches_dir":        "{{ kube_config_dir }}/patches",
	"kube_reserved_cgroups":      "/{{ kube_reserved_cgroups_for_service_slice }}",
	"system_reserved_cgroups":    "/{{ system_reserved_cgroups_for_service_slice }}",
	"kube_service_cgroups":       "{{ kube_reserved_cgroups_for_service_slice if kube_reserved | bool else 'system.slice' }}",

	"kube_vip_enabled":                 "{{ " + vipMode + " }}",
	"kube_vip_controlplane_enabled":    "{{ " + vipMode + " }}",
	"kube_vip_arp_enabled":             "{{ " + vipMode + " and not kube_vip_bgp_enabled | bool }}",
	"kube_vip_leader_election_enabled": "{{ kube_vip_arp_enabled }}",
	"kube_vip_image_repo":              "ghcr.io/kube-vip/kube-vip{{ '-iptables' if kube_vip_lb_fwdmethod == 'masquerade' else '' }}",

	"calico_pool_cidr":               "{{ kube_pods_subnet }}",
	"calico_pool_cidr_ipv6":          "{{ kube_pods_subnet_ipv6 }}",
	"calico_endpoint_to_host_action": "RETURN",

	"cilium_enable_ipv4":                        "{{ ipv4_stack }}",
	"cilium_enable_ipv6":                        "{{ ipv6_stack }}",
	"cilium_pool_cidr":                          "{{ kube_pods_subnet }}",
	"cilium_pool_cidr_ipv6":                     "{{ kube_pods_subnet_ipv6 }}",
	"cilium_pool_mask_size":                     "{{ kube_network_node_prefix }}",
	"cilium_pool_mask_size_ipv6":                "{{ kube_network_node_prefix_ipv6 }}",
	"cilium_enable_hubble_ui":                   "{{ cilium_enable_hubble }}",
	"cilium_hubble_peer_service_cluster_domain": "{{ dns_domain }}",

	"serial":      "20%",
	"reset_nodes": true,

	"rke2_channel":      "stable",
	"rke2_channel_url":  "https://update.rke2.io/v1-release/channels",
	"rke2_artifact_url": "{{ github_url }}/rancher/rke2/releases/download",
	"rke2_data_dir":     rke2.DefaultDataDir,
	"rke2_telemetry":    false,
	"rke2_disposable":   false,
}

const vipMode = "(rke2_endpoint is defined and rke2_endpoint is mapping and rke2_endpoint.mode | default('') == 'kube_vip')"

// byFamily joins the ranges of the enabled families, IPv4 first.
func byFamily(v4, v6 string) string {
	return "{{ (([" + v4 + "] if ipv4_stack | bool else []) + ([" + v6 + "] if ipv6_stack | bool else [])) | join(',') }}"
}

// serviceAddress is address n of the first service range.
func serviceAddress(n string) string {
	return "{{ kube_service_subnets.split(',')[0] | ipaddr(" + n + ") | ipaddr('address') }}"
}
