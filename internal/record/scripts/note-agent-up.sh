# Writes the file $note if $unit is up: the format, the ID and start time of its process, and its invocation.
: "${note:?}"
ActiveState='' MainPID='' InvocationID='' began=''
eval "$(systemctl show -p ActiveState -p MainPID -p InvocationID "${unit:?}")"
# shellcheck disable=SC2086 # split into fields
read -r stat <"/proc/$MainPID/stat" && set -- ${stat##*) } && [ "$1" != Z ] && began=${20}
[ "$ActiveState" = active ] && [ -n "$began" ] && mkdir -p -m 700 "${note%/*}" && echo "1 $MainPID $began $InvocationID" >"$note"
