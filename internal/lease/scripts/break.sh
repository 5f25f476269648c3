# Takes $dir from the run $from in the name of $by, and waits up to $patience seconds for that run to hear of it.
[ -d "${dir:?}" ] || exit 0
. ./records.sh
[ "${holder:-$last}" = "${from?}" ] || exit 0
printf '%s\n' "${by:?}" >"$dir/last" || exit
[ -n "$holder" ] || exit 0
exec 8<"$dir/holder" && rm "$dir/holder" || exit
exec 9<&-
flock -s -w "${patience:?}" 8 || true
