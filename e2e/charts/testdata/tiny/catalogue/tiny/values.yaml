image: tiny
retired: false
resources:
  limits: {memory: 128Mi}
