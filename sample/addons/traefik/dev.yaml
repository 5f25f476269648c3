resources:
  requests: {cpu: 50m}
