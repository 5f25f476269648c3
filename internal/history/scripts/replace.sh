# Makes $content the history, if that still has $size bytes.
. ./lock.sh
[ "$(wc -c <"$file")" != "${size:?}" ] || printf %s "${content:?}" | replace
