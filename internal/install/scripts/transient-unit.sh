# Runs the shell text $step_text as the transient unit $step_unit, with its files at $step.*, and prints what it printed.
# The start of a oneshot unit blocks like --wait, which would need D-Bus.
set -e
: "${step:?}" "${step_unit:?}" "${step_text?}"
[ -d "${step%/*}" ] || mkdir -p -m 700 "${step%/*}"
# The shell of a killed run outlives it, and may still be waiting for the lock. Only the shell that asked last goes on.
echo $$ >"$step.latest"
exec 9>"$step.lock"
flock 9
while systemctl show -p LoadState "$step_unit" | grep -q =loaded; do sleep 0.2; done
if [ "$(cat "$step.latest")" != $$ ]; then echo 'a later run of drover has taken over this step' >&2; exit 1; fi
# shellcheck disable=SC2016 # the unit's shell expands these
printf '%s\n' 'exec >"${0%.sh}.log" 2>&1' 'rm -f "$0"' 'umask 022' "$step_text" >"$step.sh"
: >"$step.log"
status=0
systemd-run --quiet --collect --service-type=oneshot --unit="$step_unit" /bin/sh "$step.sh" || status=$?
if [ "$status" = 0 ]; then cat "$step.log"; else cat "$step.log" >&2; fi || :
rm -f "$step.sh" "$step.log"
exit "$status"
