# Prints the $unit_properties of RKE2's server and agent units. systemd is not asked while the process in $agent_note lives
# and only its unit is enabled in $wants: systemd ends a service with its main process, so the unit is then still active,
# or has only just been told to stop. It is always asked about a server, on whose state a quorum may depend.
# shellcheck disable=SC2086 # $stat and $unit_properties are split into words
agent_still_up() {
	read -r format pid noted invocation <"${agent_note:?}" && [ "$format" = 1 ] &&
		read -r stat <"/proc/$pid/stat" && set -- ${stat##*) } && [ "$1" != Z ] && [ "${20}" = "$noted" ] &&
		[ -L "${wants:?}/rke2-agent.service" ] && [ ! -L "$wants/rke2-server.service" ]
}
if agent_still_up; then
	printf 'ActiveState=inactive\n\nActiveState=active\nSubState=running\nUnitFileState=enabled\nInvocationID=%s\n' "$invocation"
else
	systemctl show ${unit_properties:?} rke2-server rke2-agent
fi
