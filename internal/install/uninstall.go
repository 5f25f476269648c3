package install

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// ClearIdentityScript halts RKE2 and takes away what ties the host to a place in a cluster, so that it can join anew.
// Its etcd data is moved aside, and its snapshots stay. The node password goes last: it shows that there is work left.
func ClearIdentityScript(prefix string, data rke2.DataDir) string {
	return "set -e\n" + removalScript + HaltScript(prefix, data) + fmt.Sprintf(`data=%s
if [ -d "$data/server/db/etcd" ]; then
	old="$data/server/db/etcd-old-$(date +%%s)"
	mkdir -m 700 "$old"
	find "$data/server/db/etcd/" -mindepth 1 -maxdepth 1 -exec mv -t "$old" {} +
fi
remove "$data/server/tls" "$data/server/cred"
rm -f "$data"/agent/*.crt "$data"/agent/*.key "$data"/agent/*.kubeconfig "$data"/agent/etc/*-load-balancer.json %s
`, remote.Quote(string(data)), rke2.NodePasswordPath)
}

// removalScript defines how files go without crossing a mount point. rm --one-file-system would miss a bind mount.
const removalScript = `mounts_in() {
	top=$(readlink -m -- "$1")
	cut -d ' ' -f 5 /proc/self/mountinfo | sort -r | while read -r escaped; do
		point=$(printf '%b' "$(printf '%s' "$escaped" | sed 's/\\/\\0/g')")
		case $point/ in "$top"/*) printf '%s\n' "$point" ;; esac
	done
}
detach() {
	mounts_in "$1" | while IFS= read -r point; do
		timeout -s KILL 20 umount "$point" 2>/dev/null || umount --lazy --no-canonicalize "$point" || :
		case $point in */kubelet/*) ;; *) echo "kept: $point was a mount point, and is unmounted with all that is on it" ;; esac
	done
	if [ -n "$(mounts_in "$1")" ]; then
		echo "$(mounts_in "$1" | head -n 1) is still mounted, and its data would be deleted; unmount it and run again" >&2
		exit 1
	fi
}
remove() {
	for entry do
		if [ -L "$entry" ] || [ ! -d "$entry" ] || [ -z "$(mounts_in "$entry")" ]; then
			rm -rf -- "$entry"
		elif mounts_in "$entry" | grep -qxF -- "$(readlink -m -- "$entry")"; then
			echo "kept: $entry is a mount point, so nothing on it is deleted"
		else
			(remove "$entry"/* "$entry"/.[!.]*)
		fi
	done
}
`

// KeptPrefix begins each line in which an uninstall says what it has left.
const KeptPrefix = "kept: "

// UninstallScript removes RKE2 and those further files. It finishes an uninstall that was cut short.
//
// RKE2's script deletes the whole data folder, with whatever else the operator keeps there, and fails if that is a mount
// point. So it is given a folder that does not exist, and only RKE2's own parts of the real one are deleted here. A disk
// among them stays mounted, since a later cluster must not begin below it; what ties it to this cluster is renamed.
// The other folders that the script deletes are unmounted first, and so is a share for the snapshots.
func UninstallScript(prefix string, data rke2.DataDir, files []string) string {
	quoted := []string{rke2.NodePasswordPath, rke2.MountsDropInPath}
	for _, file := range files {
		quoted = append(quoted, remote.Quote(file))
	}
	return removalScript + HaltScript(prefix, data) + fmt.Sprintf(`prefix=%[1]s data=%[2]s
for folder in "$data/server/db/snapshots" /var/lib/kubelet /etc/rancher/rke2 /etc/rancher/node /etc/cni /opt/cni/bin /var/lib/cni \
	/var/log/pods /var/log/containers /var/log/calico "$prefix/share/rke2" %[3]s/releases; do
	[ "$folder" != "$data/server/db/snapshots" ] || [ ! -L "$folder" ] || continue
	detach "$folder"
done
[ ! -L "$data/bin" ] || rm "$data/bin"
remove "$data"/data/v*rke2r* "$data/force-restart" "$data/drover-staged"
for part in server agent; do
	if [ "$data" = /var/lib/rancher/rke2 ] || [ -L "$data/$part" ] || mountpoint -q "$data/$part"; then
		remove "$data/$part"
		continue
	fi
	for entry in "$data/$part"/* "$data/$part"/.[!.]*; do
		case ${entry##*/} in
		*.crt | *.key | *.kubeconfig | *.sock | token | *-token | cred | db | etc | logs | manifests | static | tls | containerd | images | \
			pod-manifests) remove "$entry" ;;
		esac
	done
done
rmdir "$data/server" "$data/agent" "$data/data" 2>/dev/null || :
for tie in server/db/etcd/member server/db/etcd/name server/db/snapshots server/tls server/cred server/token server/manifests \
	agent/server-ca.crt agent/client-ca.crt agent/pod-manifests agent/etc; do
	[ ! -e "$data/$tie" ] || mountpoint -q "$data/$tie" || mv "$data/$tie" "$data/$tie.before-reset-$(date +%%s)"
done
said=
if [ -x "$prefix/bin/rke2-uninstall.sh" ]; then
	said=$(RKE2_DATA_DIR=%[3]s/none INSTALL_RKE2_ROOT="$prefix" "$prefix/bin/rke2-uninstall.sh" 2>&1) || :
fi
if [ "$prefix" != %[4]s ]; then
	rm -f "$prefix/bin/rke2" "$prefix/bin/rke2-killall.sh" "$prefix/bin/rke2-uninstall.sh" /etc/systemd/system/rke2-server.service /etc/systemd/system/rke2-agent.service
	rm -f "$prefix"/lib/systemd/system/rke2-server.* "$prefix"/lib/systemd/system/rke2-agent.*
	rm -rf "$prefix/share/rke2" "$prefix/%[7]s" "$prefix/%[8]s"
elif [ -e "$prefix/bin/rke2" ]; then
	printf '%%s\n' "$said" | tail -n 5 >&2
	echo "RKE2's packages are still installed; remove rke2-common with the package manager and run again" >&2
	exit 1
fi
rm -rf %[5]s
rm -f -- %[6]s
rmdir "$data" /etc/systemd/system/rke2-server.service.d /var/lib/rancher /etc/rancher/node /etc/rancher 2>/dev/null || :
`, remote.Quote(prefix), remote.Quote(string(data)), record.Dir, rke2.RPMPrefix, rke2.ConfigDir, strings.Join(quoted, " "), unpackDir, nextBinary)
}
