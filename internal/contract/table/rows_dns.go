package table

const (
	corefile     = "rke2-coredns: the plugins in servers."
	hostResolver = "drover leaves the hosts' resolver alone."
	ownResolver  = "Configure the resolver yourself, or name a file with kube_resolv_conf."
)

var dnsSections = []section{
	{topic: "DNS", rows: []Row{
		adapter("dns_mode", Text, "RKE2's CoreDNS; manual and none disable it.").choices("coredns manual none").
			instead("For coredns_dual, use coredns with more replicas."),
		adapter("manual_dns_server", Words, "kubelet-arg: cluster-dns").when(is("dns_mode", "manual")),
		supported("skydns_server", Address, "config.yaml: cluster-dns"),
		ignored("skydns_server_secondary", "It serves coredns_dual.").when(is("dns_mode", "coredns_dual")),
		adapter("upstream_dns_servers", Words,
			"A resolver file for the kubelet, which CoreDNS and the node-local cache inherit. It holds three servers at most.").in(Inherited),
		adapter("kube_resolv_conf", Path, "config.yaml: resolv-conf, unless it is /etc/resolv.conf, where RKE2's choice is safer.").in(Inherited),
		conditional("searchdomains", Words,
			"The search list of pods, not of hosts. Premise: upstream_dns_servers is set; without it there is a warning.").in(Inherited),
		met("resolvconf_mode", hostResolver+" So hosts cannot resolve the names of Services."),
		refused("ndots nameservers remove_default_searchdomains disable_host_nameservers dns_timeout dns_attempts", hostResolver, ownResolver),
	}},
	{topic: "DNS", when: all(hasDNS), rows: []Row{
		adapter("enable_nodelocaldns", Bool, "rke2-coredns: nodelocal. With ipvs, the kubelets also point at the cache. "+
			"It needs IPv4, and is refused with v1.32.13+rke2r2, v1.33.10, v1.34.6 and v1.35.3, whose chart then has no DNS Service."),
		direct("nodelocaldns_ip", Address, coredns("nodelocal.ip_address")).always().when(on("enable_nodelocaldns")),
		conditional("nodelocaldns_external_zones", List,
			"The zones are served by CoreDNS, and the cache passes them on to it. "+cachePremise).when(on("enable_nodelocaldns")),
		goesWith("nodelocaldns_second*", "enable_nodelocaldns_secondary"),
		refused("enable_nodelocaldns_secondary nodelocaldns_*",
			"RKE2's node-local cache has a fixed configuration: health on port 8080, metrics on 9253.",
			"Remove the variable.").when(on("enable_nodelocaldns")),
		conditional("coredns_external_zones", List, "rke2-coredns: more entries in servers. With the node-local cache on: "+cachePremise),
		adapter("enable_coredns_k8s_external enable_coredns_k8s_endpoint_pod_names enable_coredns_reverse_dns_lookups", Bool, corefile),
		adapter("coredns_k8s_external_zone", Host, corefile).when(on("enable_coredns_k8s_external")),
		adapter("coredns_rewrite_block coredns_additional_configs coredns_default_zone_cache_block dns_etchosts", Block, corefile),
		adapter("old_dns_domains coredns_kubernetes_extra_opts", Words, corefile),
		adapter("dns_upstream_forward_extra_opts", Map, corefile),
		direct("enable_dns_autoscaler", Bool, coredns("autoscaler.enabled")),
		direct("dns_min_replicas", Int, coredns("autoscaler.min")),
		direct("dns_nodes_per_replica", Int, coredns("autoscaler.nodesPerReplica")),
		direct("dns_cores_per_replica", Int, coredns("autoscaler.coresPerReplica")),
		direct("dns_prevent_single_point_failure", Bool, coredns("autoscaler.preventSinglePointFailure")),
		supported("coredns_replicas", Int, "rke2-coredns: replicaCount, which counts without the autoscaler."),
		direct("dns_cpu_limit", Quantity, coredns("resources.limits.cpu")),
		direct("dns_memory_limit", Quantity, coredns("resources.limits.memory")),
		direct("dns_cpu_requests", Quantity, coredns("resources.requests.cpu")),
		direct("dns_memory_requests", Quantity, coredns("resources.requests.memory")),
		direct("coredns_affinity", Map, coredns("affinity")),
		supported("dns_extra_tolerations", List, "rke2-coredns: tolerations, beside the chart's own."),
		goesWith("coredns_pod_disruption_budget_*", "coredns_pod_disruption_budget"),
		refused("dnsautoscaler_* dns_autoscaler_*", "drover has no chart value for it.",
			"Remove the variable.").when(on("enable_dns_autoscaler")),
		refused("coredns_*", "drover has no chart value for it.", "Remove the variable."),
	}},
	{topic: "kube-proxy", rows: []Row{
		supported("kube_proxy_remove", Bool, "config.yaml: disable-kube-proxy"),
	}},
	{topic: "kube-proxy", when: all(KubeProxy), rows: []Row{
		direct("kube_proxy_mode", Text, proxy("proxy-mode")).always().choices("ipvs iptables nftables").
			as(Supported, "ipvs also loads its kernel modules. nftables needs RKE2 v1.34.10, v1.35.7, v1.36.3 or later."),
		supported("kube_proxy_ipvs_modules", Words, "Loaded on every host.").when(is("kube_proxy_mode", "ipvs")),
		direct("kube_proxy_strict_arp", Bool, proxy("ipvs-strict-arp")),
		direct("kube_proxy_scheduler", Text, proxy("ipvs-scheduler")),
		direct("kube_proxy_exclude_cidrs", Words, proxy("ipvs-exclude-cidrs")),
		direct("kube_proxy_tcp_timeout", Duration, proxy("ipvs-tcp-timeout")),
		direct("kube_proxy_tcp_fin_timeout", Duration, proxy("ipvs-tcpfin-timeout")),
		direct("kube_proxy_udp_timeout", Duration, proxy("ipvs-udp-timeout")),
		direct("kube_proxy_sync_period", Duration, proxy("iptables-sync-period"), proxy("ipvs-sync-period")),
		direct("kube_proxy_min_sync_period", Duration, proxy("iptables-min-sync-period"), proxy("ipvs-min-sync-period")),
		direct("kube_proxy_masquerade_all", Bool, proxy("masquerade-all")),
		direct("kube_proxy_metrics_bind_address", Text, proxy("metrics-bind-address")),
		direct("kube_proxy_healthz_bind_address", Text, proxy("healthz-bind-address")),
		direct("kube_proxy_conntrack_max_per_core", Int, proxy("conntrack-max-per-core")),
		direct("kube_proxy_conntrack_min", Int, proxy("conntrack-min")),
		direct("kube_proxy_conntrack_tcp_close_wait_timeout", Duration, proxy("conntrack-tcp-timeout-close-wait")),
		direct("kube_proxy_conntrack_tcp_established_timeout", Duration, proxy("conntrack-tcp-timeout-established")),
		direct("kube_proxy_nodeport_addresses_cidr", Words, proxy("nodeport-addresses")),
		direct("kube_proxy_nodeport_addresses", Words, proxy("nodeport-addresses")),
		supported("kube_proxy_feature_gates", Words, "kube-proxy-arg: feature-gates, in place of kube_feature_gates."),
		refused("kube_proxy_*", "drover has no flag for it.", "Give kube-proxy's own flag in rke2_cluster_config, under kube-proxy-arg."),
	}},
}

const cachePremise = "Premise: RKE2 v1.33.13+rke2r2, v1.34.10, v1.35.7, v1.36.3 or later, whose cache can pass zones on."
