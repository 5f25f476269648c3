# Downloads $file unless it has the SHA-256 $want, and prints the bytes done and due twice a second.
# $request is curl's config, which may hold a password. A failure is tried $retries more times, $delay seconds apart.
: "${file:?}" "${want?}" "${request?}" "${retries?}" "${delay?}"
sum_of() { sum=$(sha256sum <"$1"); echo "${sum%% *}"; }
if [ -f "$file" ] && [ "$(sum_of "$file")" = "$want" ]; then exit 0; fi
mkdir -p "${file%/*}" && rm -rf "$file" "$file".part.* && work=$(mktemp -d "$file.part.XXXXXX") || exit 1
trap 'rm -rf "$work"' EXIT
tries=0
while :; do
	: >"$work/data"; : >"$work/headers"
	while sleep 0.5 >/dev/null && [ -d "$work" ]; do
		echo "$(stat -c %s "$work/data") $(sed -n 's/^content-length: *\([0-9]*\).*/\1/Ip' "$work/headers" | tail -n 1)"
	done 2>/dev/null &
	printf '%s\n' "$request" | curl -q -sS -g --connect-timeout 15 -fL --speed-limit 1024 --speed-time 30 \
		-D "$work/headers" -o "$work/data" -K - 2>"$work/error"
	status=$?
	kill $!; wait $! 2>/dev/null
	if [ "$status" = 0 ]; then
		got=$(sum_of "$work/data")
		if [ "$got" = "$want" ]; then sync "$work/data" && mv "$work/data" "$file"; exit; fi
		echo "its SHA-256 is $got, not $want; check the mirror, and that any rke2_checksums are this release's" >"$work/error"
	fi
	tries=$((tries + 1))
	if [ "$tries" -gt "$retries" ] || grep -qE 'error: 40[134]' "$work/error"; then cat "$work/error" >&2; exit 1; fi
	sleep "$delay"
done
