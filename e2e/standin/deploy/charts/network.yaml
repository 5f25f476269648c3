[[- with .Namespace]]
apiVersion: v1
kind: Namespace
metadata:
  name: [[.]]
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
[[- end]]
apiVersion: apps/v1
kind: DaemonSet
[[template "pods" .]]
      hostNetwork: true
      tolerations:
        - operator: Exists
      volumes:
        - name: cni-net-dir
          hostPath: {path: /etc/cni/net.d}
