# Adds $line to the history, on a line of its own even after a torn one. Runs that never end trim nothing, so $most bytes bound it here.
. ./lock.sh
[ ! -s "$file" ] || [ -z "$(tail -c 1 "$file")" ] || echo >>"$file"
printf %s "${line:?}" >>"$file" && sync "$file" || exit
[ "$(wc -c <"$file")" -le "${most:?}" ] || tail -c "$((most * 3 / 4))" "$file" | replace
