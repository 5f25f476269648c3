apiVersion: apps/v1
kind: Deployment
[[template "pods" .]]
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute}
{{- with .Values.replicaCount}}
  replicas: {{.}}
{{- end}}
{{- with .Values.nodelocal}}{{if .enabled}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-local-dns
spec:
  selector:
    matchLabels: {k8s-app: node-local-dns}
  template:
    metadata:
      labels: {k8s-app: node-local-dns}
    spec:
      hostNetwork: true
      tolerations:
        - operator: Exists
      containers:
        - name: node-cache
          image: "rancher/node-cache:{{$.Chart.AppVersion}}"
{{- end}}{{end}}
