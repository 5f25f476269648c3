# Sets $file, and locks its folder until the script ends. 'drover unlock' writes without the lease.
file=${dir:?}/${name:?}
umask 077
if ! { exec 9<"$dir" && flock -w 3 9; }; then echo "$dir cannot be locked" >&2; exit 1; fi
# replace puts its input in place of the file.
replace() {
	if ! { cat >"$file.new" && sync "$file.new" && mv -f "$file.new" "$file"; }; then rm -f "$file.new"; return 1; fi
}
