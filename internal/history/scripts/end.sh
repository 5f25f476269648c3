# Adds a run to the history and prints that, unless the host has been wiped.
[ -d "${dir:?}" ] || exit 0
. ./append.sh
cat "$file"
