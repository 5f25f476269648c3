# Disables the RKE2 in $prefix with the data folder $data, and ends all that it runs.
: "${root?}" "${prefix?}" "${data?}"
for unit in rke2-server rke2-agent; do systemctl disable --quiet --now "$unit" 2>/dev/null || :; done
# Let a kube-vip pod give up its addresses, and take away the control plane's if it does not. rke2-killall.sh would
# leave them on the interface, where they answer ARP and lead the host's own join to itself.
for found in $(grep -lsx kube-vip "$root"/proc/[0-9]*/comm); do
	process=${found%/comm}
	grep -qs kubepods "$process/cgroup" || continue
	address=$(sed -nz 's/^\(vip_\)\?address=//p' "$process/environ" 2>/dev/null | tr '\0' '\n' | head -n 1)
	kill "${process##*/}" 2>/dev/null || :
	tries=0
	while [ -e "$process/exe" ] && [ "$tries" -lt 50 ]; do tries=$((tries + 1)); sleep 0.2; done
	[ ! -e "$process/exe" ] || kill -9 "${process##*/}" 2>/dev/null || :
	[ -z "$address" ] || ip -o address show to "$address" 2>/dev/null | while read -r _ link _ held _; do
		case $held in */32 | */128) ip address del "$held" dev "$link" || : ;; esac
	done
done
if [ -x "$prefix/bin/rke2-killall.sh" ]; then RKE2_DATA_DIR=$data "$prefix/bin/rke2-killall.sh" >/dev/null 2>&1 || :; fi
tries=0
while ls -l "$root"/proc/[0-9]*/exe 2>/dev/null | grep -F -- "-> $(readlink -m "$data")/data/" | grep -q /containerd-shim; do
	tries=$((tries + 1))
	if [ "$tries" -gt 50 ]; then echo "RKE2's containers outlived rke2-killall.sh; reboot the host and run again" >&2; exit 1; fi
	sleep 0.2
done
