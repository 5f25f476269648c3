# Prints the name of etcd or the API server while one from before a change of release, arguments or certificates still
# runs in $root/proc. RKE2 makes a pod's UID a hash of its manifest and of the files that it names, and the kubelet puts
# the UID into the name of the pod's cgroup.
outdated() {
	argument="^$2=\(.*\)/server/$3\$"
	for found in $(grep -lsz "$argument" "${root?}"/proc/[0-9]*/cmdline); do
		data=$(sed -nz "s|$argument|\1|p" "$found" | tr -d '\0')
		pod=$(grep -soE 'pod[0-9a-f]{32}' "${found%/cmdline}/cgroup" | head -n 1)
		[ -z "$pod" ] || grep -qsF "${pod#pod}" "$data/agent/pod-manifests/$1.yaml" || echo "$1"
	done
}
outdated etcd --config-file db/etcd/config
outdated kube-apiserver --tls-cert-file tls/serving-kube-apiserver.crt
printf '\036'
# Then the last word of RKE2's check of those pods, unless the check has ended. While it lasts, it speaks every 20 s
# and may end any sandbox of those pods but one: after a power cut, the one that runs.
if start=$(readlink "$root/run/systemd/units/invocation:rke2-server.service"); then
	journalctl -q -o cat --since=-30s "_SYSTEMD_INVOCATION_ID=$start" | grep -E 'Pod for .* synced|Waiting for cri connection' |
		tail -n 1 | grep -v ' is synced' || :
fi
