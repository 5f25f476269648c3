package rke2

// OutdatedPodsScript prints the name of etcd or the API server while one from before a change of release, arguments or
// certificates still runs. RKE2 makes a pod's UID a hash of its manifest and of the files that it names, and the kubelet
// puts the UID into the name of the pod's cgroup.
const OutdatedPodsScript = `outdated() {
	argument="^$2=\(.*\)/server/$3\$"
	for found in $(grep -lsz "$argument" /proc/[0-9]*/cmdline); do
		data=$(sed -nz "s|$argument|\1|p" "$found" | tr -d '\0')
		pod=$(grep -soE 'pod[0-9a-f]{32}' "${found%/cmdline}/cgroup" | head -n 1)
		[ -z "$pod" ] || grep -qsF "${pod#pod}" "$data/agent/pod-manifests/$1.yaml" || echo "$1"
	done
}
outdated etcd --config-file db/etcd/config
outdated kube-apiserver --tls-cert-file tls/serving-kube-apiserver.crt`
