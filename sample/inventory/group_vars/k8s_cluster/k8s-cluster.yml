# Settings of the cluster. 'drover validate' checks them without connecting to a host.

# Unset, a new cluster gets RKE2's stable release and a live one keeps its own.
# kube_version: 1.34.3

# These four cannot change once the cluster is bootstrapped. cluster_name is also the cluster's DNS domain.
cluster_name: cluster.local
kube_network_plugin: calico # or cilium, canal, flannel, none
kube_pods_subnet: 10.233.64.0/18 # room for 64 nodes
kube_service_addresses: 10.233.0.0/18

kube_proxy_mode: iptables
enable_nodelocaldns: true

metrics_server_enabled: true
rke2_ingress_controller: none # or traefik

rke2_etcd_snapshot_schedule_cron: "0 */6 * * *"
rke2_etcd_snapshot_retention: 12

# One address for the API. Without one, the kubeconfig names a server; nodes fail over either way.
# rke2_endpoint: {mode: kube_vip}
# kube_vip_address: 192.0.2.10

# kubernetes_audit: true
# rke2_profile: cis
