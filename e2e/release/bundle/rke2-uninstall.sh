#!/bin/sh
# Stand-in: removes RKE2 and all of its data, snapshots and token included. It stops at the first error.
set -ex
if [ "$(id -u)" != 0 ]; then
	echo "${0##*/}: must be run as root" >&2
	exit 1
fi
data=${RKE2_DATA_DIR:-/var/lib/rancher/rke2}
# As in the original, an installer that chooses another prefix has to edit this line.
prefix=${INSTALL_RKE2_ROOT:-/usr/local}

killall=$(dirname "$0")/rke2-killall.sh
[ ! -e "$killall" ] || "$killall"
trap 'rm -f "$prefix/bin/rke2-uninstall.sh"' EXIT

for role in server agent; do
	systemctl disable rke2-$role || true
	systemctl reset-failed rke2-$role || true
done
systemctl daemon-reload

find "$prefix/lib/systemd/system" \( -name 'rke2-*.service' -o -name 'rke2-*.env' \) -delete
find /etc/systemd/system -name 'rke2-*.service' -delete
rm -rf "$prefix/bin/rke2" "$prefix/bin/rke2-killall.sh" "$prefix/share/rke2"
rm -rf /etc/rancher/rke2 /etc/rancher/node /etc/cni /opt/cni/bin /var/lib/cni /var/lib/kubelet
rm -rf /var/log/pods /var/log/containers /var/log/calico
rmdir /etc/rancher || true
rm -rf "$data"
rmdir /var/lib/rancher || true
echo 'Cleanup completed successfully'
