# Prints a line for each file of the site's: those in $site_files, as lines "ID PATH", and those with a folder in $site_dir.
# A file is read only if its stamp is not the one in its note.
: "${site_files?}" "${site_dir?}"
describe() {
	entry=$site_dir/$1 noted='' sum='' flags='' managed='' original=-1
	[ -f "$entry/note" ] && read -r noted sum flags <"$entry/note"
	[ -d "$entry" ] && managed=yes
	[ -f "$entry/original" ] && original=$(stat -L -c %s "$entry/original")
	found=$(stat -c '%i,%s,%.9Z|%s|%a|%U|%u|%G|%g|%F' -- "$2") || found='|||||||'
	if [ ! -f "$2" ]; then sum=; elif [ "${found%%|*}" != "$noted" ]; then sum=$(sha256sum <"$2"); fi
	printf '%s|%s|%s|%s|%s|%s\n' "${found#*|}" "${sum%% *}" "$managed" "$flags" "$original" "$2"
}
[ -z "$site_files" ] || printf '%s\n' "$site_files" | while IFS= read -r line; do describe "${line%% *}" "${line#* }"; done
for kept in "$site_dir"/????????????????; do
	case $site_files in *"${kept##*/} /"*) continue ;; esac
	[ -f "$kept/path" ] && IFS= read -r line <"$kept/path" && describe "${kept##*/}" "$line"
done
