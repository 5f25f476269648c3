package install

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// releaseAddressesScript lets a kube-vip pod give up its addresses, and takes away the control plane's if it does not.
// rke2-killall.sh would leave them on the interface, where they answer ARP and lead the host's own join to itself.
const releaseAddressesScript = `for found in $(grep -lsx kube-vip /proc/[0-9]*/comm); do
	process=${found%/comm}
	grep -qs kubepods "$process/cgroup" || continue
	address=$(sed -nz 's/^\(vip_\)\?address=//p' "$process/environ" 2>/dev/null | tr '\0' '\n' | head -n 1)
	kill "${process#/proc/}" 2>/dev/null || :
	tries=0
	while [ -e "$process/exe" ] && [ "$tries" -lt 50 ]; do tries=$((tries + 1)); sleep 0.2; done
	[ ! -e "$process/exe" ] || kill -9 "${process#/proc/}" 2>/dev/null || :
	[ -z "$address" ] || ip -o address show to "$address" 2>/dev/null | while read -r _ link _ held _; do
		case $held in */32 | */128) ip address del "$held" dev "$link" || : ;; esac
	done
done`

// HaltScript disables RKE2 and ends all that it runs. Stopping the unit alone leaves etcd and every container running.
func HaltScript(prefix string, data rke2.DataDir) string {
	return fmt.Sprintf(`for unit in %[1]s %[2]s; do systemctl disable --quiet --now "$unit" 2>/dev/null || :; done
%[5]s
if [ -x %[3]s ]; then RKE2_DATA_DIR=%[4]s %[3]s >/dev/null 2>&1 || :; fi
tries=0
while ls -l /proc/[0-9]*/exe 2>/dev/null | grep -F -- "-> $(readlink -m %[4]s)/data/" | grep -q /containerd-shim; do
	tries=$((tries + 1))
	if [ "$tries" -gt 50 ]; then echo "RKE2's containers outlived rke2-killall.sh; reboot the host and run again" >&2; exit 1; fi
	sleep 0.2
done
`, rke2.ServerUnit, rke2.AgentUnit, remote.Quote(rke2.Killall(prefix)), remote.Quote(string(data)), releaseAddressesScript)
}
