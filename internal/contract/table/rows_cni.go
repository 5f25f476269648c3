package table

const (
	noPeering    = "RKE2's Calico chart has no values for BGP peering."
	bgpManifests = "Apply BGPPeer and BGPConfiguration objects yourself."
	notBundled   = "It configures a network plugin that RKE2 does not bundle."
)

var cniSections = []section{
	{topic: "Network plugins", rows: []Row{
		conditional("kube_network_plugin", Text,
			"config.yaml: cni. Premise: RKE2 bundles the plugin. "+
				"none, cni and custom_cni all become none, and nodes stay NotReady until a plugin arrives.").
			choices("calico cilium flannel canal none cni custom_cni").
			instead("RKE2 bundles no other plugin: custom_cni brings any, and kube_network_plugin_multus adds macvlan."),
		supported("kube_network_plugin_multus", Bool, "config.yaml: multus leads the list cni."),
		direct("multus_conf_file", Text, MultusChart.target("config.cni_conf.multusConfFile")).when(on("kube_network_plugin_multus")),
		refused("multus_*", "RKE2's Multus chart fixes it.", "Remove the variable.").when(on("kube_network_plugin_multus")),
		direct("canal_iface", Text, CanalChart.target("flannel.iface")).when(plugin("canal")),
		refused("canal_*", "RKE2's Canal chart fixes it.", "Remove the variable.").when(plugin("canal")),
		ignored("kube_ovn_*", notBundled).when(plugin("kube-ovn")),
		ignored("kube_router_*", notBundled).when(plugin("kube-router")),
		ignored("macvlan_* enable_nat_default_gateway", notBundled).when(plugin("macvlan")),
		ignored("weave_*", notBundled).when(plugin("weave")),
	}},
	{topic: "Network plugins", when: all(plugin("custom_cni")), rows: []Row{
		adapter("custom_cni_manifests", Words,
			"The files are rendered as templates, and go to RKE2's manifests folder. A relative path starts at the inventory."),
		adapter("custom_cni_chart_release_name custom_cni_chart_namespace custom_cni_chart_ref custom_cni_chart_repository_url "+
			"custom_cni_chart_repository_username",
			Text, "A HelmChart with bootstrap: true."),
		adapter("custom_cni_chart_repository_password", Text, "The HelmChart's authSecret.").secret(),
		adapter("custom_cni_chart_version", Version, "The HelmChart's version."),
		adapter("custom_cni_chart_values", Map, "The HelmChart's values."),
		met("custom_cni_chart_repository_name", "A HelmChart names its repository by URL."),
	}},
	{topic: "Calico", when: all(plugin("calico")), rows: []Row{
		adapter("calico_network_backend", Text, "rke2-calico: installation.calicoNetwork.bgp is Enabled for bird.").choices("vxlan bird none"),
		adapter("calico_vxlan_mode calico_ipip_mode", Text, "The IPv4 pool's encapsulation.").choices(calicoModes).when(ipv4),
		adapter("calico_vxlan_mode_ipv6", Text, "The IPv6 pool's encapsulation.").choices(calicoModes).when(ipv6),
		refused("calico_ipip_mode_ipv6", "Calico has no IP-in-IP for IPv6.", "Use calico_vxlan_mode_ipv6.").when(ipv6),
		adapter("calico_pool_name", Text, calicoPool),
		adapter("calico_pool_cidr", CIDR, calicoPool).when(ipv4),
		adapter("calico_pool_blocksize", Int, calicoPool).when(ipv4),
		adapter("nat_outgoing", Bool, calicoPool).when(ipv4),
		adapter("calico_pool_cidr_ipv6", CIDR, calicoPool).when(ipv6),
		adapter("calico_pool_blocksize_ipv6", Int, calicoPool).when(ipv6),
		adapter("nat_outgoing_ipv6", Bool, calicoPool).when(ipv6),
		direct("calico_mtu", Int, calico("installation.calicoNetwork.mtu")),
		direct("calico_veth_mtu", Int, calico("installation.calicoNetwork.mtu")).as(Supported, "It wins over calico_mtu."),
		adapter("calico_ip_auto_method", Text,
			"rke2-calico: installation.calicoNetwork.nodeAddressAutodetectionV4. Unset, Calico follows the node's address.").when(ipv4),
		adapter("calico_ip6_auto_method", Text,
			"rke2-calico: installation.calicoNetwork.nodeAddressAutodetectionV6. Unset, Calico follows the node's address.").when(ipv6),
		direct("calico_wireguard_enabled", Bool, felix("wireguardEnabled")),
		direct("calico_vxlan_vni", Int, felix("vxlanVNI")),
		direct("calico_vxlan_port", Int, felix("vxlanPort")),
		direct("calico_iptables_backend", Text, felix("iptablesBackend")).choices("Auto Legacy NFT"),
		direct("calico_feature_detect_override", Text, felix("featureDetectOverride")),
		direct("calico_endpoint_to_host_action", Text, felix("defaultEndpointToHostAction")).always().choices("Return Accept Drop"),
		direct("calico_usage_reporting", Bool, felix("usageReportingEnabled")).always(),
		direct("calico_felix_chaininsertmode", Text, felix("chainInsertMode")).choices("Insert Append"),
		direct("calico_felix_floating_ips", Text, felix("floatingIPs")).choices("Enabled Disabled"),
		direct("calico_felix_log_severity_screen", Text, felix("logSeverityScreen")).choices("Debug Info Warning Error Fatal"),
		direct("calico_felix_mtu_iface_pattern", Text, felix("mtuIfacePattern")),
		direct("calico_felix_reporting_interval", Duration, felix("reportingInterval")),
		direct("calico_felix_prometheusmetricsenabled", Bool, felix("prometheusMetricsEnabled")),
		direct("calico_felix_prometheusmetricsport", Int, felix("prometheusMetricsPort")),
		direct("calico_felix_prometheusgometricsenabled", Bool, felix("prometheusGoMetricsEnabled")),
		direct("calico_felix_prometheusprocessmetricsenabled", Bool, felix("prometheusProcessMetricsEnabled")),
		direct("calico_ipam_strictaffinity", Bool, calico("ipamConfig.strictAffinity")).always(),
		direct("calico_ipam_autoallocateblocks", Bool, calico("ipamConfig.autoAllocateBlocks")),
		direct("calico_apiserver_enabled", Bool, calico("apiServer.enabled")),
		adapter("calico_node_cpu_limit calico_node_memory_limit calico_node_cpu_requests calico_node_memory_requests",
			Quantity, "rke2-calico: the resources in installation.calicoNodeDaemonSet."),
		conditional("calico_bpf_enabled", Bool, "The BPF data plane, without kube-proxy. Premise: RKE2 v1.33.8, v1.34.4, v1.35.1 or later."),
		direct("calico_bpf_service_mode", Text, felix("bpfExternalServiceMode")).choices("Tunnel DSR").when(on("calico_bpf_enabled")),
		direct("calico_bpf_log_level", Text, felix("bpfLogLevel")).choices("Off Info Debug").when(on("calico_bpf_enabled")),
		refused("enable_network_policy", "RKE2's Calico always enforces network policies.", "Remove the variable, or choose flannel."),
		refused("peer_with_*", noPeering, bgpManifests).in(PerHost),
		goesWith("peers", "peer_with_router").in(PerHost),
		refused("local_as global_as_num calico_advertise_* calico_no_global_as_num calico_bgp_listen_port", noPeering, bgpManifests).
			in(PerHost).when(calicoBGP),
		ignored("calico_kubeconfig_wait_timeout calico_wireguard_packages calico_wireguard_repo", "It steers Kubespray's own tasks."),
		ignored("cluster_id calico_rr_id calico_group_id", "It serves route reflectors, which drover does not set up.").in(PerHost),
		refused("calico_datastore", "RKE2's Calico keeps its state in the Kubernetes API.", "Remove the variable."),
		met("typha_enabled", "Calico's operator always runs Typha."),
		refused("typha_*", "Calico's operator sizes Typha, and secures it.", "Remove the variable.").when(on("typha_enabled")),
		refused("calico_*", "Calico's operator decides it.", "Remove the variable."),
	}},
	{topic: "Flannel", when: all(plugin("flannel")), rows: []Row{
		refused("flannel_backend_type", "RKE2 supports only Flannel's vxlan backend.", "Choose canal or calico, which offer WireGuard."),
		direct("flannel_vxlan_port", Int, flannel("flannel.backendPort")).always(),
		direct("flannel_vxlan_vni", Int, flannel("flannel.vni")).always(),
		direct("flannel_vxlan_direct_routing", Bool, flannel("flannel.directRouting")),
		adapter("flannel_interface flannel_interface_regexp", Text, "rke2-flannel: --iface or --iface-regex in flannel.args."),
		direct("flannel_cpu_limit", Quantity, flannel("flannel.resources.limits.cpu")),
		direct("flannel_memory_limit", Quantity, flannel("flannel.resources.limits.memory")),
		direct("flannel_cpu_requests", Quantity, flannel("flannel.resources.requests.cpu")),
		direct("flannel_memory_requests", Quantity, flannel("flannel.resources.requests.memory")),
		refused("flannel_*", "RKE2's Flannel chart fixes it.", "Remove the variable."),
	}},
}

const (
	calicoModes = "Always CrossSubnet Never"
	calicoPool  = "rke2-calico: installation.calicoNetwork.ipPools"
)
