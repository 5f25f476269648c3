# Kills each process whose command line matches $pattern, and all that it started.
# shellcheck disable=SC2046 # process IDs and their folders hold no blanks
end() { set -- "$1" $(cat "$1"/task/*/children); kill -KILL "${1#/proc/}"; shift; for child; do end "/proc/$child"; done; }
for found in $(grep -l "${pattern:?}" /proc/[0-9]*/cmdline); do end "${found%/cmdline}"; done
