# Defines how files go without crossing a mount point of $root/proc. rm --one-file-system would miss a bind mount.
mounts_in() {
	top=$(readlink -m -- "$1")
	cut -d ' ' -f 5 "${root?}/proc/self/mountinfo" | sort -r | while read -r escaped; do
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
