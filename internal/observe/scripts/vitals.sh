# Says if systemd gives no answer within $patience seconds, unless that is empty. Then prints the room at each of "$@",
# as df shows it. The count of free blocks would not do: ext4 keeps some of those even from root.
[ -z "${patience?}" ] || timeout "$patience" systemctl show -p Version >/dev/null 2>&1 || [ $? != 124 ] || echo systemd=hangs
for place do
	until [ -d "$place/" ]; do place=${place%/*}; done
	stat -f -c 'room=%b %a %S %c %d %n' "$place/"
done
