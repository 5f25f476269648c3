package rke2

// StaticPodRequests holds what the static pods request unless control-plane-resource-requests says otherwise, by that key's names.
var StaticPodRequests = map[string]string{
	"kube-apiserver-cpu": "250m", "kube-apiserver-memory": "1024Mi",
	"kube-controller-manager-cpu": "200m", "kube-controller-manager-memory": "256Mi",
	"kube-scheduler-cpu": "100m", "kube-scheduler-memory": "128Mi",
	"cloud-controller-manager-cpu": "100m", "cloud-controller-manager-memory": "128Mi",
	"kube-proxy-cpu": "250m", "kube-proxy-memory": "128Mi",
	"etcd-cpu": "200m", "etcd-memory": "512Mi",
}
