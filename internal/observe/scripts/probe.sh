# Reads a host in one round trip, in the sections that probe.go lists. Processes are few, since they are most of the cost.
# "$@" are the files to print, and $data is the data folder. $server and $adopting are true or false. $checks are the
# read-only conditions of package prepare. query.vars names the other inputs, which are RKE2's and drover's fixed paths.
: "${data?}" "${server?}" "${adopting?}" "${checks?}" "${tar_prefix?}" "${fallback_prefix?}" "${rpm_prefix?}" "${stage_dir?}"
: "${node_password?}" "${drop_ins?}" "${kubelet_drop_ins?}" "${manifests?}" "${addon_patterns?}" "${release_note?}" "${stamp_format?}"
: "${ca_files?}"
exec 2>/dev/null
section() { printf '\n\036drover:%s\n' "$1"; }

section names
printf 'home=%s\n' "$HOME"
[ -e /proc/sys/kernel/arch ] || { printf machine=; uname -m; }
printf '\nfqdn='
. ./fqdn.sh

section network
# A batch cannot say -6, and only "table all" looks beyond IPv4 without it.
printf '%s\n' 'route show default' 'address show' 'route show table all exact ::/0' | ip -o -force -batch -

section units
. ./units.sh

section install
for tool in curl yum zypper transactional-update; do command -v $tool >/dev/null && echo "tool=$tool"; done
for unit in rke2-server rke2-agent; do [ -f "$rpm_prefix/lib/systemd/system/$unit.service" ] && echo "package=$unit"; done
for archive in "$data"/agent/images/rke2-images*; do [ -f "$archive" ] && printf 'archive=%s\n' "${archive##*/}"; done
for staged in "$stage_dir"/*; do [ -d "$staged" ] && printf 'staged=%s\n' "${staged##*/}"; done
# The prefix for a new install is chosen as RKE2's own installer does. $program is the rke2 that is there.
program=
for prefix in "$tar_prefix" "$fallback_prefix" "$rpm_prefix" ''; do
	if [ -z "$prefix" ]; then
		if [ -w "$tar_prefix" ] && ! mountpoint -q "$tar_prefix"; then echo "prefix=$tar_prefix"; else echo "prefix=$fallback_prefix"; fi
	elif [ -x "$prefix/bin/rke2" ] && { [ "$prefix" = "$rpm_prefix" ] || [ ! "$prefix/bin/rke2" -ef "$rpm_prefix/bin/rke2" ]; }; then
		echo "prefix=$prefix"
		program=$prefix/bin/rke2
		break
	fi
done

section machine
date +clock=%s.%N
disk=$data
until [ -d "$disk/" ]; do disk=${disk%/*}; done
stat -f -c 'disk=%a %S' "$disk/"
[ -d /sys/fs/cgroup/systemd ] && echo has=cgroup1
[ -d /sys/fs/cgroup/memory ] && echo has=memory1
command -v apparmor_parser >/dev/null && echo has=parser
for policy in /usr/share/selinux/packages/rke2.pp* /var/lib/selinux/*/active/modules/*/rke2; do [ -e "$policy" ] && echo has=policy; done

section membership
etcd=$data/server/db/etcd
[ -e "$node_password" ] && echo password
# By this folder RKE2 decides that the node is already a member. A tombstone, which only an operator writes, has it join anew.
[ -d "$etcd/member/wal" ] && echo etcd
[ -e "$etcd/tombstone" ] && echo removed
for snapshot in "$data"/server/db/snapshots/*; do [ -e "$snapshot" ] && echo snapshots; break; done

# CA files with none of these beside them were placed for a first start.
unused=$server
for trace in "$node_password" "$data"/agent/server-ca.crt "$data"/server/token "$data"/server/cred/* "$data"/server/tls/client-admin.crt \
	"$etcd/member" "$data"/server/db/snapshots/*; do
	[ -e "$trace" ] && unused=false && break
done
[ "$unused" = true ] && echo unused

section storage
if [ "$server" = true ]; then
	place=$etcd
	until [ -d "$place/" ]; do place=${place%/*}; done
	mount=$(findmnt -fn -o TARGET -T "$place/")
	printf 'mount=%s\n' "$mount"
	[ ! -L "$etcd" ] && [ "$mount" -ef "$etcd" ] && echo own=yes
	for snapshot in "$data"/server/db/snapshots/*; do [ -s "$snapshot" ] && printf 'snapshot=%s\n' "${snapshot##*/}"; done
fi

section site
. ./site.sh

section settings
eval "$checks"

section modes
[ "$adopting" = false ] || set -- "$@" "$kubelet_drop_ins"/*.conf /etc/default/rke2-*
[ "$unused" = false ] || for file in $ca_files; do set -- "$@" "$data/server/tls/$file"; done
set -- "$@" "$drop_ins"/*.yaml "$drop_ins"/*.yml
set -f
for pattern in $addon_patterns; do
	set +f
	for file in "$manifests"/$pattern; do
		[ -e "$file" ] || continue
		# A file that is named twice would be read as twice its content.
		for named do [ "$named" = "$file" ] && continue 2; done
		set -- "$@" "$file"
	done
done
# One stat also serves $program. It prints into $stats, or else it would send a packet at each file that is missing.
stats=$(stat -L --printf "$stamp_format"'|%a|%n\037' -- ${program:+"$program"} "$@")
printf '%s\n' "$stats"

section release
# The note holds unless the program's stamp, which comes first in $stats, has changed since.
[ -z "$program" ] ||
	if read -r note <"$release_note" && [ "${note%%|*}" = "${stats%%|*}" ]; then echo "${note#*|}"; else "$program" --version; fi

# The files come last, so that nothing in them can pass for a section mark. A name and its content each end in NUL.
section files
grep -aHZzs '' -- "$@"
exit 0
