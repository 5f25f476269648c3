# Settings of the hosts. The names are Kubespray's; 'drover explain NAME' says what each does here.

# Pull images through a mirror. Keep passwords in a file that 'drover vault create' has made.
# containerd_registries_mirrors:
#   - prefix: docker.io
#     mirrors:
#       - host: https://mirror.example.org
# containerd_registry_auth:
#   - registry: mirror.example.org
#     username: puller
#     password: "{{ vault_mirror_password }}"

# http_proxy: http://proxy.example.org:3128
# https_proxy: http://proxy.example.org:3128

# upstream_dns_servers: [192.0.2.53]
# ntp_enabled: true

# RKE2 renews its one-year certificates only when it restarts. This adds a timer that does so.
# auto_renew_certificates: true

# Keys of RKE2's config.yaml that no variable covers.
# rke2_server_config:
#   write-kubeconfig-mode: "0640"
