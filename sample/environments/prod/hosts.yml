# Three servers and two agents. The addresses are placeholders.
all:
  vars:
    ansible_user: root
  children:
    kube_control_plane:
      hosts:
        server1: {ansible_host: 203.0.113.11, ip: 203.0.113.11}
        server2: {ansible_host: 203.0.113.12, ip: 203.0.113.12}
        server3: {ansible_host: 203.0.113.13, ip: 203.0.113.13}
    etcd:
      children:
        kube_control_plane:
    kube_node:
      hosts:
        agent1: {ansible_host: 203.0.113.21, ip: 203.0.113.21}
        agent2: {ansible_host: 203.0.113.22, ip: 203.0.113.22}
