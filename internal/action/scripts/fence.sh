# Stays on the host as $fence. It prohibits $fence.targets in the routing $table, except for answers from $fence.ports.
set -e
: "${fence:?}" "${table:?}" "${if_inet6:?}"
for family in -4 -6; do
	if [ $family = -6 ] && [ ! -e "$if_inet6" ]; then continue; fi
	if [ $family = -6 ]; then match=:; else match='^[0-9.]*\(/.*\)\?$'; fi
	grep -e "$match" "$fence.targets" | sed "s/.*/route replace prohibit & table $table/" | ip $family -batch -
	if ip $family rule | grep -q "lookup $table"; then continue; fi
	ip $family rule add pref 13 nop
	# TCP goes by its number, as /etc/protocols may be missing.
	for port in $(cat "$fence.ports"); do ip $family rule add pref 11 ipproto 6 sport "$port" goto 13; done
	ip $family rule add pref 12 lookup "$table"
done
