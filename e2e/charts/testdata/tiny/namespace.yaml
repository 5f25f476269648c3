apiVersion: v1
kind: Namespace
metadata:
  name: one
  labels: {pod-security.kubernetes.io/enforce: privileged}
