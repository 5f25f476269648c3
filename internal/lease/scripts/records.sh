# Sets $holder and $last from the files in $dir, and leaves the folder locked.
# shellcheck disable=SC2034 # for the scripts that include this one
holder='' last=''
if ! { exec 9<"${dir:?}" && flock -w 10 9; }; then echo "$dir cannot be locked" >&2; exit 1; fi
[ ! -e "$dir/last" ] || read -r last <"$dir/last"
[ ! -e "$dir/holder" ] || flock -n -s "$dir/holder" true || { read -r holder <"$dir/holder"; holder=${holder:-unknown}; }
