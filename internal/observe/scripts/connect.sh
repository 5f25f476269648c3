# shellcheck shell=bash
# Connects to each HOST PORT of "$@" at once, and prints how that ended. bash's /dev/tcp needs no tool and starts no program.
i=0
while [ $# -gt 0 ]; do
	{ said=$({ : <>"/dev/tcp/$1/$2"; } 2>&1); said=${said%%$'\n'*}; echo "path=$i ${said##*: }"; } &
	i=$((i + 1)); shift 2
done
wait
