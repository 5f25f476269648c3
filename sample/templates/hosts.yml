# The addresses are placeholders. ansible_host is where SSH goes; ip is the node's address in the cluster,
# and may be left out where that is the address of the host's default route.
all:
  vars:
    ansible_user: root # any other user needs sudo
  children:
    kube_control_plane:
      hosts:
        [[.Name]]-server1: {ansible_host: 192.0.2.11, ip: 192.0.2.11}
        [[.Name]]-server2: {ansible_host: 192.0.2.12, ip: 192.0.2.12}
        [[.Name]]-server3: {ansible_host: 192.0.2.13, ip: 192.0.2.13}
    # An odd number of hosts.
    etcd:
      children:
        kube_control_plane:
    # Workloads run here. List a server too, and it is not tainted.
    kube_node:
      hosts:
        [[.Name]]-agent1: {ansible_host: 192.0.2.21, ip: 192.0.2.21}
        [[.Name]]-agent2: {ansible_host: 192.0.2.22, ip: 192.0.2.22}
