# TestEachTranslatedVariableChangesTheOutput tries each variable in the first of these settings where it is active.
settings:
  - {}
  - {ipv6_stack: true, calico_bpf_enabled: true, dns_mode: manual, manual_dns_server: 192.0.2.53}
  - http_proxy: http://proxy.example.org:3128
    ntp_enabled: true
    ntp_manage_config: true
    auto_renew_certificates: true
    drain_fallback_enabled: true
    download_run_once: true
    kubelet_fail_swap_on: false
    kubelet_enforce_node_allocatable: [kube-reserved, system-reserved]
    system_reserved_cgroups: /other.slice
    upstream_dns_servers: [192.0.2.53]
    enable_coredns_k8s_external: true
    kube_network_plugin_multus: true
    loadbalancer_apiserver: {address: 192.0.2.10}
    rke2_token: "0123456789abcdef"
    ingress_nginx_enabled: true
    metrics_server_enabled: true
    cloud_provider: external
  - kube_vip_enabled: true
    kube_vip_controlplane_enabled: true
    kube_vip_services_enabled: true
    kube_vip_address: 192.0.2.10
    kube_vip_bgp_enabled: true
    kube_vip_metrics_enabled: true
  - kube_oidc_auth: true
    kube_oidc_url: https://id.example.org
    kube_oidc_client_id: kubernetes
    kube_webhook_token_auth: true
    kube_webhook_token_auth_url: https://who.example.org
    kube_webhook_authorization: true
    kube_webhook_authorization_url: https://may.example.org
    kubernetes_audit: true
    kubernetes_audit_webhook: true
    audit_webhook_server_url: https://audit.example.org
    kube_apiserver_admission_control_config_file: true
    kube_apiserver_enable_admission_plugins: [PodSecurity, EventRateLimit, PodNodeSelector, ResourceQuota]
    kube_apiserver_admission_event_rate_limits: {all: {type: Server, qps: 50, burst: 100}}
    kube_pod_security_use_default: true
  - {kube_apiserver_use_authentication_config_file: true, kube_apiserver_use_authorization_config_file: true}
  - {kube_network_plugin: cilium, cilium_enable_hubble: true, ipv6_stack: true, cilium_tunnel_mode: disabled, cilium_ip_masq_agent_enable: true}
  - {kube_network_plugin: cilium, cilium_encryption_enabled: true, cilium_ipsec_key: a2V5, cilium_enable_bgp_control_plane: true}
  - {kube_network_plugin: flannel}
  - {kube_network_plugin: canal}
  - kube_network_plugin: custom_cni
    custom_cni_chart_release_name: net
    custom_cni_chart_ref: vendor/net
    custom_cni_chart_repository_url: https://charts.example.org
    custom_cni_chart_repository_username: puller
  - cloud_provider: external
    external_cloud_provider: vsphere
    external_vsphere_vcenter_ip: vcenter.example.org
    external_vsphere_user: kubernetes
    external_vsphere_password: hunter22
    external_vsphere_datacenter: one
    vsphere_csi_enabled: true
  - cert_manager_enabled: true
    metallb_enabled: true
    metallb_ip_range: [192.0.2.100-192.0.2.110]
    kube_proxy_strict_arp: true
    argocd_enabled: true
    local_path_provisioner_enabled: true
    gateway_api_enabled: true
    node_feature_discovery_enabled: true
    helm_enabled: true
  - rke2_ca_certificate: &issuer |
      -----BEGIN CERTIFICATE-----
      MIIBRjCB7aADAgECAgEBMAoGCCqGSM49BAMCMBIxEDAOBgNVBAMMB2V4YW1wbGUw
      IBcNMjAwMTAxMDAwMDAwWhgPMjEyMDAxMDEwMDAwMDBaMBIxEDAOBgNVBAMMB2V4
      YW1wbGUwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAATatTnVEnrFCV4+c/SFaBpX
      JNXTFvcZ0vSCtr86x3FhP3gqcmcBkUx7ZrFs0Xb7RBVYMJHyRZM40RJkfOTXtMf8
      ozIwMDAPBgNVHRMBAf8EBTADAQH/MB0GA1UdDgQWBBQtY4TJ/KDU6hFcv/6PSSYe
      X91eezAKBggqhkjOPQQDAgNIADBFAiEAl5mDBQDjCeKLI1oMw7a1DHXoW2Wsxtb8
      UzDr/jN+YkoCICUmLFT8fXMAQNpkMj2OjiMczdX1C2QW49T8mQqBTXSC
      -----END CERTIFICATE-----

# The value to try, for each variable that the plain example of its type does not fit.
values:
  access_ip6: 2001:db8::77
  additional_sysctl: [{name: vm.max_map_count, value: 262144}]
  apiserver_extra_volumes: &volumes [{name: a, hostPath: /srv/a, mountPath: /a}]
  controller_manager_extra_volumes: *volumes
  scheduler_extra_volumes: *volumes
  audit_policy_custom_rules: "- level: Metadata"
  authorization_modes: [RBAC, Node]
  calico_feature_detect_override: ChecksumOffloadBroken=false
  calico_ip_auto_method: interface=eth1
  calico_ip6_auto_method: can-reach=2001:db8::1
  calico_pool_blocksize: 27
  calico_pool_blocksize_ipv6: 124
  calico_pool_cidr: 10.233.64.0/19
  calico_pool_cidr_ipv6: fd85:ee78:d8a6:8607::1:0/113
  cilium_bgp_advertisements: &objects [{name: a, spec: {b: c}}]
  cilium_bgp_cluster_configs: *objects
  cilium_bgp_node_config_overrides: *objects
  cilium_bgp_peer_configs: *objects
  cilium_bgp_peering_policies: *objects
  cilium_cluster_id: 0
  cilium_ipsec_key: b3RoZXI=
  cilium_kube_proxy_replacement: strict
  cilium_loadbalancer_ip_pools: [{name: a, cidrs: [198.51.100.0/28], ranges: [{start: 198.51.100.20, stop: 198.51.100.30}]}]
  cilium_native_routing_cidr_ipv6: 2001:db8::/64
  cilium_pool_cidr_ipv6: 2001:db8::/110
  cilium_pool_mask_size: 25
  cilium_pool_mask_size_ipv6: 121
  cilium_extra_values: {debug: {verbose: flow}}
  containerd_additional_runtimes: [{name: kata, type: io.containerd.kata.v2, options: {BinaryName: '"kata"'}}]
  containerd_extra_args: "[debug]\nlevel = 'info'"
  containerd_insecure_registries: {registry.example.org: http://registry.example.org}
  containerd_registries: {docker.io: https://mirror.example.org}
  containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: https://mirror.example.org}]}]
  containerd_registry_auth: [{registry: registry.example.org, username: a, password: hunter22}]
  coredns_external_zones: &zones [{zones: [example.org], nameservers: [192.0.2.53], cache: 5, rewrite: [name a.example.org b.example.org]}]
  nodelocaldns_external_zones: *zones
  custom_cni_manifests: [plugin.yaml]
  etcd_compaction_retention: 4
  etcd_election_timeout: 6000
  etcd_listen_metrics_urls: http://192.0.2.11:2379
  ip6: 2001:db8::76
  kube_apiserver_admission_event_rate_limits: {users: {type: User, qps: 5, burst: 10, cache_size: 100}}
  kube_apiserver_authorization_config_authorizers: [{type: RBAC, name: rbac}, {type: Node, name: node}]
  kube_apiserver_feature_gates: &gates [InPlacePodVerticalScaling=True]
  kube_controller_feature_gates: *gates
  kube_feature_gates: *gates
  kube_proxy_feature_gates: *gates
  kube_scheduler_feature_gates: *gates
  kubelet_feature_gates: *gates
  kube_apiserver_node_port_range: 20000-22767
  kube_network_node_prefix: 23
  kube_network_node_prefix_ipv6: 119
  kube_oidc_ca_cert: &ca LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJRRENCODZBREFnRUNBaFI5M3BPRUFPSWt3bWExQUd0ZHFsOTdnQURWL3pBRkJnTXJaWEF3RlRFVE1CRUcKQTFVRUF3d0taWGhoYlhCc1pTMWpZVEFnRncweU5qRXlNalV3TnpVek5UVmFHQTh5TVRJMk1USXdNVEEzTlRNMQpOVm93RlRFVE1CRUdBMVVFQXd3S1pYaGhiWEJzWlMxallUQXFNQVVHQXl0bGNBTWhBTTJUaFltN293WGdHeDhLCldaVndvZ2tKeC9yejBOUllBUG1GKzZESTlWZ0lvMU13VVRBZEJnTlZIUTRFRmdRVXcrTlFWZUdEOVBiSjduNFIKS1JIUmJycjN1U2t3SHdZRFZSMGpCQmd3Rm9BVXcrTlFWZUdEOVBiSjduNFJLUkhSYnJyM3VTa3dEd1lEVlIwVApBUUgvQkFVd0F3RUIvekFGQmdNclpYQURRUUJacTZRVCtPczBhVVJ1djF3eFRxSnhOQm9SOEdpRDRlaEJoMldwCjdMd0o3b0hBWEZMbkVEVmZuK2pORSsyWU5aYXlVM0xEcjdIclBvVDZHSm9jbUpvTgotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
  kube_webhook_token_auth_ca_data: *ca
  kube_pod_security_default_audit_version: v1.33
  kube_pod_security_default_enforce_version: v1.33
  kube_pod_security_default_warn_version: v1.33
  kube_pods_subnet_ipv6: 2001:db8:1::/112
  kube_service_addresses_ipv6: 2001:db8:2::/116
  kubelet_enforce_node_allocatable: pods
  loadbalancer_apiserver: {address: 192.0.2.9, port: 8443}
  manual_dns_server: 192.0.2.54
  node_labels: {tier: gold}
  node_taints: [tier=gold:NoSchedule]
  rke2_agent_config: &config {debug: true}
  rke2_cluster_config: *config
  rke2_host_config: *config
  rke2_server_config: *config
  rke2_bootstrap_server: server2
  rke2_checksums: {rke2.linux-amd64.tar.gz: abababababababababababababababababababababababababababababababab}
  rke2_cluster_id: 1a2b3c4d
  rke2_endpoint: {mode: external}
  rke2_etcd_s3: {bucket: snapshots, access_key: AKIAEXAMPLE, secret_key: hunter22}
  rke2_etcd_snapshot_schedule_cron: 0 3 * * *
  rke2_external_datastore: postgres://rke2:hunter22@db.example.org/rke2
  rke2_registries: {mirrors: {docker.io: {endpoint: [https://mirror.example.org]}}}
  rke2_snapshot_recipients: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILXTS1j0ML0HSOM5Co7YSLu7aTYpdoVNS53UOmX/kvKZ]
  serial: [1, 50%]
  skydns_server: 10.233.0.10
  rke2_cluster_dns_ipv6: fd85:ee78:d8a6:8607::100a
  upstream_dns_servers: [192.0.2.54]
  rke2_addons: [{name: kyverno}]
  rke2_gitops: {tool: flux, repository: "https://git.example.org/cluster"}
  rke2_ingress_policy: {require_class: true, enforce: admission_policy}
  helm_archive_checksum: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
  metallb_config: {address_pools: {one: {ip_range: [192.0.2.0/28]}}}
  metallb_ip_range: [192.0.2.0/28]
  metallb_additional_address_pools: {more: {ip_range: [192.0.2.32/28], protocol: layer2}}
  metallb_peers: [{peer_address: 192.0.2.1, peer_asn: 64512, my_asn: 64513}]
  rke2_ca_certificate: *issuer
  rke2_ca_key: |
    -----BEGIN PRIVATE KEY-----
    MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg6iKilpKYfNIJlZya
    9cj/WG9qWkW5A/03bs1KV3rkcpehRANCAATatTnVEnrFCV4+c/SFaBpXJNXTFvcZ
    0vSCtr86x3FhP3gqcmcBkUx7ZrFs0Xb7RBVYMJHyRZM40RJkfOTXtMf8
    -----END PRIVATE KEY-----
  rke2_files: [{dest: /etc/motd, content: hello}]
  rke2_hooks: [{name: greet, at: prepare, run: echo hello}]
  rke2_trusted_cas:
    - |
      -----BEGIN CERTIFICATE-----
      MIIBezCCASGgAwIBAgIUPy7sFQUdYCwi6D5rZ3kECV9IZ2UwCgYIKoZIzj0EAwIw
      EjEQMA4GA1UEAwwHZXhhbXBsZTAgFw0yNjEyMzAwNzAwMTZaGA8yMTI2MTIwNjA3
      MDAxNlowEjEQMA4GA1UEAwwHZXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
      A0IABEiwZ7Ya/Ae6nnCXPuUyqanSgJPSvIIBMo+H3XEPhAOu6oQutty7iDW+MTky
      OwSH1MGerQym0QBXeTQjUm2j1cCjUzBRMB0GA1UdDgQWBBTpqHM+28nlRtlZaidb
      U1PSetdy1TAfBgNVHSMEGDAWgBTpqHM+28nlRtlZaidbU1PSetdy1TAPBgNVHRMB
      Af8EBTADAQH/MAoGCCqGSM49BAMCA0gAMEUCIHToiLZlp591ggrzFm9WF2qlHTon
      r2Hi0CatFF45C4GPAiEAvPc8jocIgEwcsWY4sPP/zXeN+rEj44kcNB3x1YuyjPk=
      -----END CERTIFICATE-----
