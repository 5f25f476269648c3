# Keeps $passwords as $backup, and sends the supervisor at $port the $request, which is curl's config and holds both tokens.
set -e
: "${backup:?}" "${passwords:?}" "${request:?}" "${ca:?}" "${port:?}"
# The file is put back here too, since a lost link makes the script run twice.
if [ -f "$backup" ]; then cp -p "$backup" "$passwords"; else
	# shellcheck disable=SC2015 # either failure leads to the clearing up
	cp -p "$passwords" "$backup.part" && mv "$backup.part" "$backup" || { rm -f "$backup.part"; exit 1; }
fi
printf '%s\n' "$request" | curl -q -fsS --noproxy '*' -m 120 --cacert "$ca" -X PUT -K - "https://127.0.0.1:$port/v1-rke2/token" >&2
