# Prints the record of the run that holds $dir, if any.
[ -d "${dir:?}" ] || exit 0
. ./records.sh
printf %s "$holder"
