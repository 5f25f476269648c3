# Runs the command "$@" on a file with $text, for at most $seconds, and prints the end of its output. Its files are $hook.*
set -e
: "${hook:?}"
mkdir -p -m 700 "${hook%/*}"
# The hook of a killed run may still be at work.
exec 9>"$hook.lock"
flock 9
trap 'rm -f "$hook.script" "$hook.log"' EXIT
printf %s "${text?}" >"$hook.script"
status=0
timeout -k 5 "${seconds:?}" "$@" "$hook.script" </dev/null >"$hook.log" 2>&1 9>&- || status=$?
tail -n "${lines:?}" "$hook.log"
exit "$status"
