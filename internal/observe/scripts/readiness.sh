# Prints the $unit_properties of $services, then what is in RKE2's way in $data, the listeners, and which $traces exist.
# It adds the routes, what the script $sources prints, and the mounts that would keep RKE2's programs from running.
# bash runs $connect, the text of connect.sh, on "$@" for up to $connect_seconds.
: "${root?}" "${unit_properties:?}" "${services:?}" "${data?}" "${traces:?}" "${connect:?}" "${connect_seconds:?}"
exec 2>/dev/null
# shellcheck disable=SC2086 # lists of plain words
systemctl show $unit_properties $services
printf '\036'
# Pass over what an operator gives RKE2 ahead of its first start, the places of disks, and what a reset has left.
(cd "$data" && for entry in bin data/* server/* server/db/* agent/*; do
	case $entry in data/v*rke2r* | server/manifests | server/tls | server/db | server/db/etcd* | server/db/snapshots) continue ;; esac
	case $entry in agent/images | agent/containerd | */lost+found | *.before-reset-* | */before-restore-*) continue ;; esac
	[ -e "$entry" ] && { [ "$entry" != bin ] || [ ! -L bin ]; } && printf 'occupant=%s\n' "$entry"
done)
for folder in "$data/data" "$root/opt/cni/bin"; do
	until [ -d "$folder/" ]; do folder=${folder%/*}; done
	# Of mounts on top of each other, the last one counts.
	findmnt -n -o VFS-OPTIONS,TARGET -T "$folder/" | sed -n '$s/^[^ ]*noexec[^ ]* */noexec=/p'
done
ip -o route show table all | sed 's/^/route=/'
eval "${sources?}"
grep -qs '^ENABLED=yes' "$root/etc/ufw/ufw.conf" && echo has=ufw
ss -Hltnp && echo has=ss
i=0; for trace in $traces; do [ -e "$trace" ] && echo "trace=$i"; i=$((i + 1)); done
[ $# -gt 0 ] && command -v bash >/dev/null && echo has=bash && LC_ALL=C timeout "$connect_seconds" bash -c "$connect" bash "$@"
exit 0
