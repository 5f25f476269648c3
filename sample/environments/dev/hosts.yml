# One server that also runs the workloads. The address is a placeholder.
all:
  vars:
    ansible_user: root
  hosts:
    dev1: {ansible_host: 198.51.100.11, ip: 198.51.100.11}
  children:
    kube_control_plane: {hosts: {dev1: }}
    etcd: {hosts: {dev1: }}
    kube_node: {hosts: {dev1: }}
