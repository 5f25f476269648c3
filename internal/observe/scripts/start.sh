# Prints how the present start of $unit, with the data folder $data, is going. RKE2 gives each of its manifests a UID, which
# the kubelet puts into the names of the pod's cgroup and logs. So nothing is read of a pod from before a change.
: "${root?}" "${unit:?}" "${data?}"
exec 2>/dev/null
stat -c began=%.6Y "$root/run/systemd/units/invocation:$unit.service" || exit 0
date '+now=%s%nzone=%z'
systemctl show -p ActiveState -p ActiveEnterTimestampMonotonic "$unit"
read -r uptime _ <"$root/proc/uptime" && echo "uptime=$uptime"
kubelet=$data/agent/logs/kubelet.log
printf '\037'; tail -n 5 "$kubelet" | cut -c -2000
for manifest in "$data"/agent/pod-manifests/*.yaml; do
	uid=$(sed -n 's/^ *uid: "\?\([0-9a-f]\{32\}\)"\?$/\1/p' "$manifest")
	[ -n "$uid" ] || continue
	printf '\036name=%s\n' "${manifest##*/}"
	for group in $(grep -ls "pod$uid" "$root"/proc/[0-9]*/cgroup); do
		read -r stat <"${group%/cgroup}/stat" && echo "process=$stat"
	done
	log=$(ls -t "$root"/var/log/pods/*_"$uid"/*/*.log | head -n 1)
	stat --printf 'log=%n\nwritten=%Y\n' "$log"
	printf '\037'; tail -n 2000 "$kubelet" | grep "Error syncing pod.*$uid" | tail -n 10 | cut -c -2000
	printf '\037'; tail -n 30 "$log" | cut -c -2000
done
exit 0
