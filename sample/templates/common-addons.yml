# The add-ons of every cluster. Paths start at this inventory's folder, as in {name: issuers, manifests: ../addons/issuers}.
common_addons: []
