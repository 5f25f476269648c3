package action

import (
	"bytes"
	"embed"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
)

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// step is one of those in scripts/steps.sh.
func step(name string, args ...string) string {
	return shell.Args(args...) + script("steps", shell.Vars{"step_name": name})
}

// define lets the script that follows call another, which may be empty. A subshell keeps their variables apart.
func define(name, body string) string { return name + "() (\n:\n" + body + ")\n" }

func removeScript(path string) string { return shell.Args(path) + "rm -f -- \"$@\"\n" }

func optionalRecord(r *record.Record) string {
	if r == nil {
		return ""
	}
	return recordScript(*r)
}

// FileChange is one file that a task creates, rewrites or removes.
type FileChange struct {
	Path string
	// Before is nil for a new file, and After for a removed one.
	Before, After *observe.File
	// Opaque says that no part of the content may be shown.
	Opaque bool
	// SecretLinesBefore numbers the lines of Before that held a secret when it was written.
	SecretLinesBefore []int
	// Live says that the change needs no restart.
	Live bool
}

// Verb says in a word what happens to the file.
func (c FileChange) Verb() string {
	switch {
	case c.Before == nil:
		return "create"
	case c.After == nil:
		return "remove"
	}
	return "update"
}

func (c FileChange) Reason() string {
	switch {
	case c.Before == nil:
		return c.Path + " is new"
	case c.After == nil:
		return c.Path + " is no longer wanted"
	case bytes.Equal(c.Before.Content, c.After.Content):
		return fmt.Sprintf("%s has mode %04o, not %04o", c.Path, c.Before.Mode, c.After.Mode)
	}
	return c.Path + " changes"
}

func writeScript(changes []FileChange) string {
	var text strings.Builder
	for _, change := range changes {
		if change.After == nil {
			text.WriteString(removeScript(change.Path))
		} else {
			text.WriteString(remote.WriteFileScript(change.Path, change.After.Mode, change.After.Content))
		}
	}
	return text.String()
}

func recordScript(r record.Record) string {
	return remote.WriteFileScript(record.Path, 0o600, r.Marshal())
}
