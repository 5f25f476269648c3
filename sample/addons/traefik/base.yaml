# Values of RKE2's Traefik chart for every environment. dev.yaml and prod.yaml are laid over them.
resources:
  requests: {cpu: 100m, memory: 128Mi}
