# Does $verb to the site's file $dest, whose folder in $site_dir is $id. Each verb can be cut short anywhere, and run again.
# $staged lies beside $dest, and $previous_dir holds what a trial goes back to.
set -e
: "${site_dir:?}" "${previous_dir:?}" "${verb:?}" "${id?}" "${dest?}" "${staged?}" "${flags?}"
exists() { [ -e "$1" ] || [ -L "$1" ]; }
# put_back makes $dest a copy of $1 or, if there is none, removes it.
put_back() {
	if exists "$1"; then cp -aT --remove-destination -- "$1" "$staged"; mv -fT -- "$staged" "$dest"; else rm -f -- "$dest" "$staged"; fi
}
# keep fills the new folder $1 with the path, a copy of the file named $2, and the folder $3 if there is one.
keep() {
	[ ! -d "$1" ] || return 0
	rm -rf "$1.new"
	(umask 077; mkdir -p "$1.new")
	printf '%s\n' "$dest" >"$1.new/path"
	! exists "$dest" || cp -aT -- "$dest" "$1.new/$2"
	[ ! -d "$3" ] || cp -aT "$3" "$1.new/entry"
	sync -f "$1.new"
	mv -T "$1.new" "$1"
}
drop() { rm -rf "$1.old"; [ ! -d "$1" ] || mv -T "$1" "$1.old"; rm -rf "$1.old"; }
refresh_trust() {
	case $1 in
	*t) if command -v update-ca-trust >/dev/null; then update-ca-trust extract; else update-ca-certificates --fresh >/dev/null; fi ;;
	esac
}
remove() {
	[ -d "$site_dir/$id" ] || return 0
	put_back "$site_dir/$id/original"
	refresh_trust "$flags"
	drop "$site_dir/$id"
}
each() {
	for kept in "$1"/????????????????; do
		[ -f "$kept/path" ] || continue
		IFS= read -r dest <"$kept/path"
		id=${kept##*/} staged=${dest%/*}/.drover-new-${kept##*/} flags=
		[ ! -f "$kept/note" ] || read -r _ _ flags <"$kept/note"
		"$2"
	done
}
roll_back() {
	put_back "$previous_dir/$id/file"
	if [ -d "$previous_dir/$id/entry" ]; then
		mkdir -p "$site_dir/$id"
		cp -aT --remove-destination "$previous_dir/$id/entry" "$site_dir/$id"
	else
		drop "$site_dir/$id"
	fi
}
case $verb in
checkpoint) keep "$previous_dir/$id" file "$site_dir/$id" ;;
write) # $staged has the new content, unless $dest has it already
	keep "$site_dir/$id" original ''
	exists "$staged" || cp -LT --preserve=all -- "$dest" "$staged"
	if [ "$(sha256sum <"$staged")" != "${sum:?}  -" ]; then
		echo "$dest, or its source, has changed since the plan" >&2
		rm -f -- "$staged"
		exit 1
	fi
	chown -- "${owner:?}" "$staged" || { rm -f -- "$staged"; exit 1; }
	chmod "${mode:?}" -- "$staged"
	mv -fT -- "$staged" "$dest"
	refresh_trust "$flags"
	printf '%s %s %s\n' "$(stat -c '%i,%s,%.9Z' -- "$dest")" "$sum" "$flags" >"$site_dir/$id/note" ;;
remove) remove ;;
remove-all) each "$site_dir" remove ;;
roll-back) each "$previous_dir" roll_back ;;
end-trial) drop "$previous_dir" ;;
*) exit 2 ;;
esac
