priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 1Gi}
