package record

import "github.com/drover-rke2/drover/internal/rke2"

// AgentUpPath notes the process of an agent that drover has seen come up. It spares the probe a question to systemd, which is a third of
// what the probe costs a host. Its one line is the format, the process's ID and start time, and the unit's invocation.
const AgentUpPath = "/run/drover/agent-up"

// processStart sets $began to the start time of the process $pid, which tells it from a later one with that ID.
const processStart = `began=; read -r stat <"/proc/$pid/stat" && set -- ${stat##*) } && [ "$1" != Z ] && began=${20}`

// NoteAgentUp is shell text that writes the note if the unit is up. It does not fail: without a note systemd is asked.
const NoteAgentUp = `(
	eval "$(systemctl show -p ActiveState -p MainPID -p InvocationID ` + rke2.AgentUnit + `)"
	pid=$MainPID; ` + processStart + `
	[ "$ActiveState" = active ] && [ -n "$began" ] && mkdir -p -m 700 /run/drover && echo "1 $pid $began $InvocationID" >` + AgentUpPath + `
) 2>/dev/null || :
`

// AgentStillUp is a shell command that sets $invocation, and succeeds while the noted process lives and only its unit is enabled.
// systemd ends a service with its main process, so the unit is then still active, or has only just been told to stop.
const AgentStillUp = `read -r format pid noted invocation <` + AgentUpPath + ` && [ "$format" = 1 ] && { ` + processStart + `; } &&
	[ "$began" = "$noted" ] && wants=/etc/systemd/system/multi-user.target.wants &&
	[ -L $wants/` + rke2.AgentUnit + `.service ] && [ ! -L $wants/` + rke2.ServerUnit + `.service ]`
