package record

import (
	"embed"
	"fmt"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// AgentUpPath notes the process of an agent that drover has seen come up. It spares the probe a question to systemd, which is a third of
// what the probe costs a host. Its one line is the format, the process's ID and start time, and the unit's invocation.
const AgentUpPath = "/run/drover/agent-up"

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// NoteAgentUp is shell text that writes the note if the unit is up. It does not fail: without a note systemd is asked.
var NoteAgentUp = "(" + script("note-agent-up", shell.Vars{"unit": rke2.AgentUnit, "note": AgentUpPath}) + ") 2>/dev/null || :\n"

// ReleasePath holds what the installed rke2 said of its version, which spares each run from starting a large program.
// Its one line is the format, the inode, size and modification time of the program, a bar, and the answer.
const ReleasePath = Dir + "/release"

// StampFormat has stat -L print what a write to a program changes, and a rename does not.
var StampFormat = fmt.Sprint(formatVersion, " %i %s %.9Y")
