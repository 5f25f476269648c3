#!/bin/sh
# Stand-in: stops both units and every container. Data stays, and the units stay enabled.
if [ "$(id -u)" != 0 ]; then
	echo "${0##*/}: must be run as root" >&2
	exit 1
fi
# As in the original, config.yaml is not consulted.
data=${RKE2_DATA_DIR:-/var/lib/rancher/rke2}

family() {
	echo "$1"
	for child in $(pgrep -P "$1"); do family "$child"; done
}
containers() {
	for shim in $(pgrep -f "$data/data/[^/]*/bin/containerd-shim"); do family "$shim"; done
}

set -x
for role in server agent; do systemctl stop rke2-$role.service; done
containers 2>/dev/null | xargs -r kill -9
for pod in etcd kube-apiserver kube-controller-manager cloud-controller-manager kube-scheduler kube-proxy; do
	rm -f "$data/agent/pod-manifests/$pod.yaml"
done
for link in cni0 flannel.1 vxlan.calico cilium_vxlan kube-ipvs0 nodelocaldns; do ip link delete $link; done
exit 0
