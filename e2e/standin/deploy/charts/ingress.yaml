apiVersion: apps/v1
kind: DaemonSet
[[template "pods" .]]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: [[.Label]]
spec:
  controller: lab.drover/[[.Label]]
