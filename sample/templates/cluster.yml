# What sets [[.Name]] apart. With -i [[.Common]] -i [[.Dir]], in that order, these values win.

# kube_version: 1.34.3

# Once the cluster is built, pin what 'drover id' prints. The hosts of any other cluster are then refused.
# rke2_cluster_id: "1a2b3c4d"

# Paths start at this inventory's folder, as in {name: shop, manifests: ../../addons/shop}.
cluster_addons: []

# This line also stops a command that has left out -i [[.Common]].
rke2_addons: "{{ common_addons + cluster_addons }}"
