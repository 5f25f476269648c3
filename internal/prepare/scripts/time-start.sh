# Puts the lines $servers, if any, in place of the time service's own, and restarts it. With $step set, chrony steps the clock.
. ./time-service.sh
if [ -n "${servers?}" ]; then
	sed -E -i --follow-symlinks 's/^(server|pool) /# Replaced by drover: &/' "$(time_config)"
	printf '%s\n' "$servers" >>"$(time_config)"
fi
systemctl enable --quiet "$(time_unit)"
systemctl restart "$(time_unit)"
[ -z "${step?}" ] || chronyc makestep >/dev/null
