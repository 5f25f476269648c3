[[- define "pods" -]]
metadata:
  name: [[.Workload]]
  namespace: [[or .Namespace "kube-system"]]
  labels: {k8s-app: [[.Label]]}
spec:
  selector:
    matchLabels: {k8s-app: [[.Label]]}
  template:
    metadata:
      labels: {k8s-app: [[.Label]]}
    spec:
      containers:
        - name: [[.Label]]
          image: "rancher/{{.Chart.Name}}:{{.Chart.AppVersion}}"
[[- end]]
