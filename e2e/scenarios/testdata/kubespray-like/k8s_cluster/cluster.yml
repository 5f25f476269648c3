# The values that a copy of Kubespray's sample inventory brings with it, and the kind of templating it has.
cluster_name: cluster.local
dns_domain: "{{ cluster_name }}"
kube_network_plugin: calico
kube_service_addresses: 10.233.0.0/18
kube_pods_subnet: 10.233.64.0/18
kube_proxy_mode: ipvs
enable_nodelocaldns: true
nodelocaldns_ip: 169.254.25.10
skydns_server: "{{ kube_service_addresses | ansible.utils.ipaddr('net') | ansible.utils.ipaddr(3) | ansible.utils.ipaddr('address') }}"
credentials_dir: "{{ inventory_dir }}/credentials"
