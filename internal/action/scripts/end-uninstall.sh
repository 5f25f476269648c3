# Lifts the $fence in the routing $table, if the host has one, and removes $drover_dir.
if [ -f "${fence:?}" ]; then
	for family in -4 -6; do
		ip $family rule del pref 12 lookup "${table:?}" 2>/dev/null || :
		while ip $family rule del pref 11 goto 13 2>/dev/null; do :; done
		ip $family rule del pref 13 nop 2>/dev/null || :
		ip $family route flush table "$table" 2>/dev/null || :
	done
	rm -f "${fence_drop_in:?}"
fi
systemctl daemon-reload
# The $record goes last, so that a run that is cut short is still seen to have work left.
[ ! -d "${drover_dir:?}" ] || find "$drover_dir" -mindepth 1 ! -path "${record:?}" -delete
rm -rf "$drover_dir"
