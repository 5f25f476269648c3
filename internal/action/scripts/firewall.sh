# Gives ufw the $profiles and the $rules, and firewalld the $policy and the $zone, and takes away drover's others.
# Without rules it takes away all. It turns no firewall on or off, and denies nothing.
set -e
: "${root?}" "${profiles?}" "${rules?}" "${policy?}" "${zone?}" "${note:?}"
[ -n "$rules" ] || [ -e "$root$note" ] || exit 0
# put says whether the file $1 has changed.
put() {
	[ "$(cat "$1" 2>/dev/null)" != "$(printf %s "$2")" ] || return 1
	if [ -n "$2" ]; then mkdir -p "${1%/*}" && printf %s "$2" >"$1.new" && mv -f "$1.new" "$1"; else rm -f "$1"; fi || exit
}
among() { printf '%s\n' "$2" | grep -qxF -- "$1"; }
# A rule's only quotes are those of its comment. Nothing in it is a pattern.
apply() { rule=$(printf %s "$1" | tr -d "'"); shift; set -f; for word in $rule; do set -- "$@" "$word"; done; set +f; ufw "$@" >/dev/null; }
found=
if command -v ufw >/dev/null; then
	found=ufw file=$root/etc/ufw/applications.d/drover
	have=$(ufw show added | sed -n "s/^ufw \(.*\( drover-[a-z]*\| comment 'drover'\)\)\$/\1/p")
	# New rules come first, so nothing that stays is closed meanwhile.
	if [ -n "$rules" ]; then
		put "$file" "$profiles" || :
		printf '%s\n' "$rules" | while read -r line; do among "$line" "$have" || apply "$line" || exit; done
		printf '%s' "$profiles" | sed -n 's/^\[\(.*\)\]$/\1/p' | while read -r name; do ufw app update "$name" >/dev/null || exit; done
	fi
	printf '%s\n' "$have" | while read -r line; do
		if [ -z "$line" ] || among "$line" "$rules"; then continue; fi
		case $line in route*) apply "route delete ${line#route }" ;; *) apply "delete $line" ;; esac || exit
	done
	[ -n "$rules" ] || rm -f "$file"
fi
if command -v firewall-cmd >/dev/null; then
	found=firewalld
	put "$root/etc/firewalld/policies/drover.xml" "$policy" || :
	put "$root/etc/firewalld/zones/drover-pods.xml" "$zone" || :
	if firewall-cmd -q --state; then firewall-cmd -q --reload; fi
fi
if [ -z "$found" ] && [ -n "$rules" ]; then
	echo 'rke2_firewall is managed, and the host has neither firewalld nor ufw; add one to rke2_packages' >&2
	exit 1
fi
