# Stops $paused_unit if it runs, and starts it again when the shell ends, for whatever reason.
set -e
case $(systemctl show -p ActiveState --value "${paused_unit:?}") in active | activating)
	trap 'systemctl --no-block start "$paused_unit"' EXIT
	systemctl stop "$paused_unit"
esac
