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
	return "set -e\n" + HaltScript(prefix, data) + fmt.Sprintf(`data=%s
if [ -d "$data/server/db/etcd" ]; then
	old="$data/server/db/etcd-old-$(date +%%s)"
	mkdir -m 700 "$old"
	find "$data/server/db/etcd/" -mindepth 1 -maxdepth 1 -exec mv -t "$old" {} +
fi
rm -rf "$data/server/tls" "$data/server/cred"
rm -f "$data"/agent/*.crt "$data"/agent/*.key "$data"/agent/*.kubeconfig "$data"/agent/etc/*-load-balancer.json %s
`, remote.Quote(string(data)), rke2.NodePasswordPath)
}

// detachVolumesScript unmounts what rke2-killall.sh leaves in the kubelet's folder, such as a CSI driver's staged volumes.
// RKE2's uninstall script deletes that folder, and in older releases what is mounted in it too.
const detachVolumesScript = `volumes() { sed -n 's|^[^ ]* \(` + rke2.KubeletDir + `/[^ ]*\) .*|\1|p' /proc/self/mounts | sort -r; }
volumes | while read -r volume; do
	volume=$(printf '%s\n' "$volume" | sed 's/\\040/ /g')
	timeout -s KILL 20 umount "$volume" 2>/dev/null || umount --lazy --no-canonicalize "$volume" || :
done
if [ -n "$(volumes)" ]; then
	echo "$(volumes | head -n 1) is still mounted, and its data would be deleted; unmount it and run again" >&2
	exit 1
fi
`

// UninstallScript removes RKE2 and those further files. It finishes an uninstall that was cut short.
//
// RKE2's script deletes the whole data folder, with whatever else the operator keeps there, and fails if that is a mount
// point. So it is given a folder that does not exist, and only RKE2's own parts of the real one are deleted here.
func UninstallScript(prefix string, data rke2.DataDir, files []string) string {
	quoted := []string{rke2.NodePasswordPath}
	for _, file := range files {
		quoted = append(quoted, remote.Quote(file))
	}
	return HaltScript(prefix, data) + detachVolumesScript + fmt.Sprintf(`prefix=%[1]s data=%[2]s
for part in server agent data bin force-restart drover-staged; do
	rm -rf "$data/$part" 2>/dev/null || [ -z "$(find "$data/$part" ! -type d | head -n 1)" ] || rm -rf "$data/$part"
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
rmdir "$data" /var/lib/rancher /etc/rancher/node /etc/rancher 2>/dev/null || :
`, remote.Quote(prefix), remote.Quote(string(data)), record.Dir, rke2.RPMPrefix, rke2.ConfigDir, strings.Join(quoted, " "), unpackDir, nextBinary)
}
