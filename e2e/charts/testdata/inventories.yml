# Each is tried on every release, with and without CIS. Together they make drover write every value that it can.
# The node-local cache is off unless named, since some releases cannot have it.
- name: defaults
  may_refuse: enable_nodelocaldns
  vars: {enable_nodelocaldns: true}

- name: calico
  vars:
    dns_domain: example.test
    ipv6_stack: true
    kube_proxy_mode: iptables
    kube_network_plugin_multus: true
    multus_conf_file: /etc/cni/net.d/70-multus.conf
    calico_ipip_mode: CrossSubnet
    calico_vxlan_mode: Never
    calico_mtu: 1400
    calico_ip_auto_method: interface=eth1
    calico_ip6_auto_method: can-reach=2001:db8::1
    calico_wireguard_enabled: true
    calico_vxlan_vni: 4097
    calico_vxlan_port: 4790
    calico_iptables_backend: NFT
    calico_feature_detect_override: ChecksumOffloadBroken=false
    calico_felix_chaininsertmode: Append
    calico_felix_floating_ips: Enabled
    calico_felix_log_severity_screen: Warning
    calico_felix_mtu_iface_pattern: ^eth
    calico_felix_reporting_interval: 47s
    calico_felix_prometheusmetricsenabled: true
    calico_felix_prometheusmetricsport: 9092
    calico_felix_prometheusgometricsenabled: false
    calico_felix_prometheusprocessmetricsenabled: false
    calico_ipam_autoallocateblocks: false
    calico_apiserver_enabled: true
    calico_node_cpu_limit: 400m
    calico_node_memory_requests: 100M
    csi_snapshot_controller_enabled: true
    rke2_telemetry: true

- name: calico-bpf
  may_refuse: calico_bpf_enabled
  vars: {calico_bpf_enabled: true, calico_bpf_service_mode: DSR, calico_bpf_log_level: Info}

- name: ipv6-only
  vars: {ipv4_stack: false, ipv6_stack: true}
- name: ipv6-only-with-cache
  may_refuse: enable_nodelocaldns
  vars: {ipv4_stack: false, ipv6_stack: true, enable_nodelocaldns: true}

- name: canal
  vars:
    kube_network_plugin: canal
    canal_iface: eth1
    dns_domain: example.test
    kube_vip_enabled: true
    kube_vip_controlplane_enabled: true
    kube_vip_address: 192.0.2.10
    kube_vip_arp_enabled: true
    kube_proxy_strict_arp: true

- name: flannel
  vars:
    kube_network_plugin: flannel
    flannel_interface: eth1
    flannel_vxlan_direct_routing: true
    node_taints: "{{ ['site=one:NoSchedule'] if inventory_hostname == 'agent1' else [] }}"

- name: flannel-resources
  may_refuse: setting Flannel's resources
  vars:
    kube_network_plugin: flannel
    flannel_cpu_limit: 400m
    flannel_memory_limit: 600M
    flannel_cpu_requests: 200m
    flannel_memory_requests: 100M

- name: calico-nftables
  may_refuse: kube_proxy_mode
  vars: {kube_proxy_mode: nftables}
- name: canal-nftables
  may_refuse: kube_proxy_mode
  vars: {kube_proxy_mode: nftables, kube_network_plugin: canal}
- name: flannel-nftables
  may_refuse: kube_proxy_mode
  vars: {kube_proxy_mode: nftables, kube_network_plugin: flannel}

- name: cilium-with-multus
  vars:
    kube_network_plugin: cilium
    kube_network_plugin_multus: true
    cilium_tunnel_mode: geneve
    cilium_encryption_enabled: true
    cilium_encryption_type: ipsec
    cilium_ipsec_key: a2V5

- name: cilium
  vars:
    dns_domain: example.test
    ipv6_stack: true
    kube_network_plugin: cilium
    enable_nodelocaldns: true
    cilium_kube_proxy_replacement: true
    cilium_tunnel_mode: disabled
    cilium_auto_direct_node_routes: true
    cilium_encryption_enabled: true
    cilium_encryption_type: wireguard
    cilium_encryption_node_encryption: true
    cilium_enable_hubble: true
    cilium_enable_hubble_ui: true
    cilium_hubble_metrics: [dns, drop]
    cilium_hubble_scrape_port: 9966
    cilium_hubble_event_buffer_capacity: 8191
    cilium_hubble_event_queue_size: 60
    cilium_pool_cidr: 10.233.64.0/19
    cilium_pool_cidr_ipv6: fd85:ee78:d8a6:8607::1:0/113
    cilium_mtu: 1400
    cilium_debug: true
    cilium_l2announcements: true
    cilium_enable_bgp_control_plane: true
    cilium_gateway_api_enabled: true
    cilium_loadbalancer_mode: dsr
    cilium_cluster_name: one
    cilium_cluster_id: 7
    cilium_enable_prometheus: true
    cilium_agent_scrape_port: 9972
    cilium_agent_health_port: 9878
    cilium_enable_host_firewall: true
    cilium_policy_audit_mode: true
    cilium_cni_exclusive: false
    cilium_cni_log_file: /var/log/cilium-cni.log
    cilium_enable_portmap: true
    cilium_enable_bpf_masquerade: true
    cilium_enable_host_legacy_routing: false
    cilium_monitor_aggregation: maximum
    cilium_monitor_aggregation_flags: syn
    cilium_preallocate_bpf_maps: true
    cilium_bpf_map_dynamic_size_ratio: 0.005
    cilium_enable_bandwidth_manager: true
    cilium_enable_bandwidth_manager_bbr: true
    cilium_enable_ipv4_masquerade: false
    cilium_enable_ipv6_masquerade: false
    cilium_ip_masq_agent_enable: true
    cilium_non_masquerade_cidrs: [10.0.0.0/8]
    cilium_masq_link_local: true
    cilium_cgroup_auto_mount: false
    cilium_cgroup_host_root: /sys/fs/cgroup
    cilium_cpu_limit: 600m
    cilium_memory_limit: 600M
    cilium_cpu_requests: 200m
    cilium_memory_requests: 100M
    cilium_agent_extra_args: [--log-system-load]
    cilium_agent_extra_env_vars: [{name: SITE, value: one}]
    cilium_agent_extra_volumes: &volumes [{name: site, emptyDir: {}}]
    cilium_agent_extra_volume_mounts: &mounts [{name: site, mountPath: /site}]
    cilium_operator_replicas: 3
    cilium_operator_scrape_port: 9973
    cilium_operator_tolerations: &tolerations [{key: site, operator: Exists}]
    cilium_operator_extra_args: [--debug]
    cilium_operator_extra_volumes: *volumes
    cilium_operator_extra_volume_mounts: *mounts
    cilium_config_extra_vars: {site: one}
    cilium_extra_values: {debug: {verbose: flow}}

- name: dns-and-metrics
  vars:
    kube_network_plugin: none
    dns_domain: example.test
    coredns_external_zones: &zones [{zones: [example.org], nameservers: [192.0.2.53], cache: 5}]
    enable_coredns_k8s_external: true
    dns_etchosts: 192.0.2.80 web.example.org
    dns_min_replicas: 3
    dns_nodes_per_replica: 8
    dns_cores_per_replica: 128
    dns_prevent_single_point_failure: false
    dns_cpu_limit: 400m
    dns_memory_limit: 400Mi
    dns_cpu_requests: 200m
    dns_memory_requests: 100Mi
    dns_extra_tolerations: *tolerations
    coredns_affinity: &affinity
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: site, operator: Exists}]}]}
    metrics_server_enabled: true
    metrics_server_replicas: 2
    metrics_server_host_network: true
    metrics_server_metric_resolution: 47s
    metrics_server_nodeselector: &selector {site: one}
    metrics_server_extra_affinity: *affinity
    metrics_server_extra_tolerations: *tolerations
    metrics_server_limits_cpu: 400m
    metrics_server_limits_memory: 400Mi
    metrics_server_requests_cpu: 200m
    metrics_server_requests_memory: 100Mi

- name: dns-cache-with-iptables
  may_refuse: enable_nodelocaldns
  vars: {kube_network_plugin: none, enable_nodelocaldns: true, kube_proxy_mode: iptables, ipv6_stack: true, dns_domain: example.test}
- name: dns-cache-zones
  may_refuse: nodelocaldns
  vars: {kube_network_plugin: none, enable_nodelocaldns: true, nodelocaldns_external_zones: *zones}

# Above the charts' own limits, and below their own requests.
- name: lone-requests
  vars: {kube_network_plugin: none, dns_memory_requests: 200Mi, dns_cpu_requests: 200m, enable_dns_autoscaler: false, coredns_replicas: 3}
- name: lone-limits
  vars:
    kube_network_plugin: none
    dns_memory_limit: 100Mi
    dns_cpu_limit: 50m
    metrics_server_enabled: true
    metrics_server_limits_cpu: 50m
    metrics_server_limits_memory: 100Mi

- name: ingress-nginx
  vars:
    kube_network_plugin: none
    dns_domain: example.test
    ingress_nginx_enabled: true
    ingress_nginx_nodeselector: *selector
    ingress_nginx_tolerations: *tolerations
    ingress_nginx_configmap: {map-hash-bucket-size: "128"}
    ingress_nginx_configmap_tcp_services: {"9000": "default/web:8080"}
    ingress_nginx_configmap_udp_services: {"9001": "default/web:8081"}
    ingress_nginx_insecure_port: 8080
    ingress_nginx_secure_port: 8443
    ingress_nginx_class: public
    ingress_nginx_default: true
    ingress_nginx_webhook_enabled: true
    ingress_nginx_termination_grace_period_seconds: 60
    ingress_nginx_service_type: NodePort
    ingress_nginx_service_annotations: *selector
    ingress_nginx_service_nodeport_http: 30080
    ingress_nginx_service_nodeport_https: 30443
    ingress_nginx_extra_args: [--default-ssl-certificate=default/web, --enable-ssl-passthrough]
    ingress_publish_status_address: 192.0.2.10

- name: both-ingresses
  vars: {kube_network_plugin: none, rke2_ingress_controller: [traefik, ingress-nginx], ingress_nginx_host_network: true}

- name: vsphere
  vars:
    kube_network_plugin: none
    cloud_provider: external
    external_cloud_provider: vsphere
    external_vsphere_vcenter_ip: vcenter.example.org
    external_vsphere_vcenter_port: 8443
    external_vsphere_user: kubernetes
    external_vsphere_password: not-a-password
    external_vsphere_datacenter: one
    vsphere_csi_enabled: true

- name: switches
  vars:
    kube_network_plugin: none
    dns_domain: example.test
    kube_proxy_strict_arp: true
    argocd_enabled: true
    argocd_admin_password: not-a-password
    prometheus_operator_crds_enabled: true
    cert_manager_enabled: true
    cert_manager_tolerations: *tolerations
    cert_manager_nodeselector: *selector
    cert_manager_affinity: *affinity
    cert_manager_controller_extra_args: [--dns01-recursive-nameservers-only]
    cert_manager_dns_policy: None
    cert_manager_dns_config: {nameservers: [192.0.2.53]}
    cert_manager_leader_election_namespace: cert-manager
    cert_manager_controller_image_repo: registry.example.org/controller
    cert_manager_webhook_image_repo: registry.example.org/webhook
    cert_manager_cainjector_image_repo: registry.example.org/cainjector
    cert_manager_http_proxy: http://proxy.example.org:3128
    cert_manager_https_proxy: http://proxy.example.org:3128
    cert_manager_no_proxy: example.org
    cert_manager_trusted_internal_ca: a certificate
    metallb_enabled: true
    metallb_speaker_enabled: true
    metallb_log_level: debug
    metallb_loadbalancer_class: example.org/metallb
    metallb_port: 7473
    metallb_memberlist_port: 7947
    metallb_controller_nodeselector: *selector
    metallb_controller_tolerations: *tolerations
    metallb_controller_image_repo: registry.example.org/controller
    metallb_speaker_nodeselector: *selector
    metallb_speaker_tolerations: *tolerations
    metallb_speaker_image_repo: registry.example.org/speaker
    metallb_config:
      speaker: {affinity: *affinity}
      controller: {affinity: *affinity}
      address_pools: {near: {ip_range: [192.0.2.96/28]}, far: {ip_range: [198.51.100.0/24], auto_assign: false}}
      layer2: [near]
      layer3:
        defaults: {peer_port: 179, hold_time: 120s}
        communities: {site: "64512:1"}
        metallb_peers:
          router:
            peer_address: 192.0.2.1
            peer_asn: 64512
            my_asn: 64513
            password: not-a-password
            multihop: true
            address_pool: [far]
            communities: [site]
            aggregation_length: 24
    local_path_provisioner_enabled: true
    local_path_provisioner_storage_class: local
    local_path_provisioner_reclaim_policy: Retain
    local_path_provisioner_debug: true
    local_path_provisioner_resources: {limits: {memory: 200Mi}}
    local_path_provisioner_image_repo: registry.example.org/provisioner
    local_path_provisioner_image_tag: v1
    local_path_provisioner_helper_image_repo: registry.example.org/busybox
    local_path_provisioner_helper_image_tag: v1
    node_feature_discovery_enabled: true
    node_feature_discovery_master_replicas: 2
    node_feature_discovery_master_config: {extraLabelNs: [example.org]}
    node_feature_discovery_master_instance: one
    node_feature_discovery_worker_config: {core: {sleepInterval: 47s}}
    node_feature_discovery_worker_tolerations: *tolerations
    node_feature_discovery_gc_replicas: 2
    node_feature_discovery_gc_interval: 47m
    node_feature_discovery_image_repo: registry.example.org/nfd
    rke2_gitops: {tool: argocd, repository: "git@git.example.org:cluster", ssh_key: not-a-key, known_hosts: git.example.org ssh-ed25519 AAAA}
    rke2_ingress_policy: {require_class: true, required_annotations: [example.org/team], enforce: admission_policy}

- name: catalogue
  vars:
    kube_network_plugin: none
    dns_domain: example.test
    rke2_addons: [{name: external-secrets}, {name: ingress-nginx}, {name: kyverno}, {name: traefik}]
    rke2_gitops: {tool: flux, repository: "https://git.example.org/cluster", password: not-a-password}
    rke2_ingress_policy: {require_class: true, required_annotations: [example.org/team], enforce: kyverno}

- name: gateway-api
  vars: {kube_network_plugin: none, gateway_api_enabled: true}
- name: gateway-api-experimental
  vars: {kube_network_plugin: none, gateway_api_enabled: true, gateway_api_channel: experimental}
- name: gateway-api-with-traefik
  may_refuse: gateway_api
  vars: {kube_network_plugin: none, gateway_api_enabled: true, rke2_ingress_controller: traefik}
