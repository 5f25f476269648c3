# Prints what hostname -f does. Where the resolver would take that from the top of /etc/hosts, it starts no process.
# It leaves all else to the resolver: a long file, which read is slow at, and capitals, which case cannot fold.
listed() {
	read -r own </proc/sys/kernel/hostname || return
	while read -r database first second _; do [ "$database" = hosts: ] && break; done </etc/nsswitch.conf || return
	case "$database $first $second" in 'hosts: files ['*) return 1 ;; 'hosts: files '*) ;; *) return 1 ;; esac
	left=32
	while [ $((left -= 1)) -ge 0 ] && read -r line; do
		# shellcheck disable=SC2086 # split into names
		set -- ${line%%#*}
		[ $# -gt 1 ] || continue
		shift
		case " $* " in *[[:upper:]]*) break ;; *" $own "*) printf '%s\n' "$1"; return ;; esac
	done </etc/hosts
	return 1
}
set -f; listed || timeout 2 hostname -f; set +f
