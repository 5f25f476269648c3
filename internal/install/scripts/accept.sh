# Renames $unchecked to $staged if it has the SHA-256 $sum, and removes it otherwise.
. ./holds.sh
if holds "${unchecked:?}" "${sum?}"; then mv -f -- "$unchecked" "${staged:?}"; elif ! holds "$staged" "$sum"; then
	rm -f -- "$unchecked"
	echo "what arrived does not have the SHA-256 $sum; the file changed while it was sent" >&2
	exit 1
fi
