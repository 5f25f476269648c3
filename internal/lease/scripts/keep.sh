# Prints the two records in $dir and, unless another run than $me has the server, holds it for as long as heartbeats come
# within $expiry seconds. A run that comes back replaces its own earlier keeper, which may not have noticed the lost link yet.
# The first heartbeat says that the run has won.
: "${dir:?}" "${me:?}" "${expiry:?}"
umask 077; [ -d "$dir" ] || mkdir -p "$dir" || exit
. ./records.sh
if [ -n "$holder" ] && [ "$holder" != "$me" ]; then printf '%s\n' "$holder" "$last"; exit; fi
rm -f "$dir/holder" && exec 8>"$dir/holder" && flock -n 8 && printf '%s\n' "$me" >&8 || exit
exec 9<&-
printf '%s\n' "$me" "$last"
while [ -n "$(timeout "$expiry" head -c 1)" ] && [ "$dir/holder" -ef /proc/self/fd/8 ]; do
	if [ "$last" != "$me" ]; then
		{ flock 9 && [ "$dir/holder" -ef /proc/self/fd/8 ] && printf '%s\n' "$me" >"$dir/last"; } 9<"$dir" || exit
		last=$me
	fi
	echo
done
