# Adds a run to the history, and makes its folder.
[ -d "${dir:?}" ] || (umask 077 && mkdir -p "$dir") || exit
. ./append.sh
