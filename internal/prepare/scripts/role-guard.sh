# Follows the writing of the guard of the unit $other. It takes away $own_guard, which an earlier role has left on $own.
rm -f "${own_guard:?}"
systemctl disable --quiet --no-reload "${other:?}" 2>/dev/null || :
if systemctl show -p NeedDaemonReload "${own:?}" "$other" | grep -q =yes; then systemctl daemon-reload; fi
