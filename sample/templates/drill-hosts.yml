# One blank host. Each night the pipeline restores the new snapshot on it, checks the copy, and wipes it.
# For that time it holds every Secret of the cluster. The address is a placeholder.
all:
  vars:
    ansible_user: root
    rke2_disposable: true
  hosts:
    drill1: {ansible_host: 192.0.2.99}
  children:
    kube_control_plane: {hosts: {drill1: }}
    etcd: {hosts: {drill1: }}
