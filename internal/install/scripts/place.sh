# Moves archives from $stage to $images; "$@" is a name and a SHA-256 for each. It removes the $note, and the names in $stale.
set -e
. ./holds.sh
rm -f "${note:?}"
mkdir -p -- "${images:?}"
while [ $# -gt 0 ]; do
	if [ -f "${stage:?}/$1" ]; then mv -f -- "$stage/$1" "$images/$1"; elif ! holds "$images/$1" "$2"; then
		echo "$1 is no longer staged; run the command again" >&2
		exit 1
	fi
	shift 2
done
printf '%s\n' "${stale?}" | while IFS= read -r name; do [ -z "$name" ] || rm -f -- "$images/$name"; done
rmdir -- "$stage" "${stage%/*}" 2>/dev/null || :
if [ -e "${root?}/sys/fs/selinux/enforce" ]; then restorecon -R "$images"; fi
