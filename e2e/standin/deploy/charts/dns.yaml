apiVersion: apps/v1
kind: Deployment
[[template "pods" .]]
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute}
{{- with .Values.priorityClassName}}
      priorityClassName: "{{.}}"
{{- end}}
{{- with .Values.replicaCount}}
  replicas: {{.}}
{{- end}}
---
apiVersion: v1
kind: Service
metadata:
  name: [[.Workload]]
  labels: {k8s-app: [[.Label]]}
spec:
  clusterIP: "{{index (splitList "," .Values.global.clusterDNS) 0}}"
  selector: {k8s-app: [[.Label]]}
  ports: [{name: udp-53, port: 53, protocol: UDP}]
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
