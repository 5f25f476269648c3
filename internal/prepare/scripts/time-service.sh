# Defines how to find the time service among $time_units, and its file among $time_configs.
# An alias of a unit cannot be enabled, so systemd is asked for the real name.
time_unit() { for u in ${time_units:?}; do if systemctl cat "$u" >/dev/null 2>&1; then systemctl show -p Id --value "$u"; break; fi; done; }
# shellcheck disable=SC2086 # a list of plain names
time_config() { ls ${time_configs:?} 2>/dev/null | sed -n '$p'; }
