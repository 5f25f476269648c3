# Enables and starts $unit. It restarts only the invocation $replaced, so a script that runs twice restarts once.
# The caller defines restart_unit and write_record.
set -e
enabled=
systemctl is-enabled --quiet "${unit:?}" || { systemctl enable --quiet --no-reload "$unit"; enabled=now; }
systemctl reset-failed "$unit" 2>/dev/null || :
if [ "$(systemctl show -p InvocationID --value "$unit")" = "${replaced?}" ]; then restart_unit; else systemctl --no-block start "$unit"; fi
write_record
# The reload that enabling asks for holds up systemd, so it waits until RKE2 is under way.
if [ -n "$enabled" ]; then sleep 1; systemctl daemon-reload; fi
