# Puts any $backup back as $passwords, prints the state of $unit, and starts it unless it is active.
set -e
[ ! -f "${backup:?}" ] || cmp -s "$backup" "${passwords:?}" ||
	{ cp -p "$backup" "$passwords.part" && mv "$passwords.part" "$passwords"; } || { rm -f "$passwords.part"; exit 1; }
systemctl is-active "${unit:?}" || systemctl --no-block start "$unit"
