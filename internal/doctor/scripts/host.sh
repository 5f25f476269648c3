# Prints the state of $unit, the disks of the folders "$@", and the last $lines of each log of the node with the data folder $data.
# With $components, a server's static pods, it adds their logs and the manifests; with $bundle set, the credentials.
# $sources is the script that prints its routes to etcd's other members.
# Each part opens with a NUL, its name and another NUL. tr keeps NULs out of the logs.
: "${root?}" "${unit:?}" "${lines:?}" "${data?}" "${components?}" "${bundle?}" "${node_password:?}" "${registries:?}"
exec 2>/dev/null
part() { printf '\0%s\0' "$1"; }
ending() { part "$1"; [ -f "$2" ] && tail -n "$lines" "$2" | tr -d '\0' | cut -c -4000; }
part unit
systemctl show -p NRestarts -p Result -p ExecMainStatus -p InactiveExitTimestampMonotonic "$unit"
read -r uptime _ <"$root/proc/uptime"; echo "Uptime=$uptime"
stat -c Joined=%Y "$data/server/db/etcd/name"; stat -c Database=%s "$data/server/db/etcd/member/snap/db"
part disks
for folder do
	[ -d "$folder" ] && timeout 5 df -B1 --output=avail,size,iavail,itotal,target "$folder" |
		{ read -r _; read -r row && printf '%s\t%s\n' "$row" "$folder"; }
done
part sources
eval "${sources?}"
part journal
journalctl -q --no-pager -o short-iso -n "$lines" -u "$unit" | tr -d '\0' | cut -c -4000
ending 'log kubelet' "$data/agent/logs/kubelet.log"
ending 'log containerd' "$data/agent/containerd/containerd.log"
for name in $components; do ending "log $name" "$(ls -tL "$root/var/log/containers/$name"*_kube-system_"$name"*.log | head -n 1)"; done
if [ -n "$components" ] && cd "$data/server/manifests"; then
	part times; find -L . -type f ! -name '.*' -printf '%Ts  %p\n'
	part sums; find -L . -type f ! -name '.*' -exec sha256sum {} +
fi
if [ -n "$bundle" ]; then
	part credentials
	echo "password=$(cat "$node_password")"
	cat "$registries" "$data/server/cred/encryption-config.json" "$root"/etc/default/rke2-* "$root"/etc/sysconfig/rke2-* | tr -d '\0'
fi
part end
