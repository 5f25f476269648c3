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

// PodSyncScript prints the last word of RKE2's check of its etcd and API server pods, unless the check has ended. While it
// lasts, it speaks every 20 s and may end any sandbox of those pods but one: after a power cut, the one that runs.
const PodSyncScript = `if start=$(readlink /run/systemd/units/invocation:` + ServerUnit + `.service); then
	journalctl -q -o cat --since=-30s "_SYSTEMD_INVOCATION_ID=$start" | grep -E 'Pod for .* synced|Waiting for cri connection' |
		tail -n 1 | grep -v ' is synced' || :
fi`
