# The addresses are placeholders. ansible_host is where SSH goes; ip is the node's address in the cluster,
# and may be left out where that is the address of the host's default route.
all:
  vars:
    ansible_user: root # any other user needs sudo
  hosts:
    server1: {ansible_host: 192.0.2.11, ip: 192.0.2.11}
    server2: {ansible_host: 192.0.2.12, ip: 192.0.2.12}
    server3: {ansible_host: 192.0.2.13, ip: 192.0.2.13}
    agent1: {ansible_host: 192.0.2.21, ip: 192.0.2.21}
    agent2: {ansible_host: 192.0.2.22, ip: 192.0.2.22}
  children:
    kube_control_plane:
      hosts:
        server1:
        server2:
        server3:
    # An odd number of hosts. One that is not in kube_control_plane runs etcd alone.
    etcd:
      children:
        kube_control_plane:
    # Workloads run here. List a server too, and it is not tainted.
    kube_node:
      hosts:
        agent1:
        agent2:
