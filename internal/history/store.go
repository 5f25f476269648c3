package history

import (
	"context"
	"embed"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/shell"
)

// Name holds the format, so a later one gets a file of its own and no older drover rewrites it.
const Name = "history.1"

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// Begin adds a run to a server's copy, and makes that if there is none.
func Begin(ctx context.Context, host shell.Runner, run Run) error {
	_, err := host.Run(ctx, script("begin", appending(run)))
	return err
}

// End adds a run to a server's copy, and returns that. It is empty on a host without drover's folder, so a wiped one stays blank.
func End(ctx context.Context, host shell.Runner, run Run) ([]byte, error) {
	return host.Run(ctx, script("end", appending(run)))
}

func appending(run Run) shell.Vars {
	return shell.Vars{"dir": record.Dir, "name": Name, "line": string(run.Line()), "most": 2 * mostBytes}
}

// Replace puts a log in place of a server's copy, unless that has been added to since it was read.
func Replace(ctx context.Context, host shell.Runner, read []byte, log Log) error {
	_, err := host.Run(ctx, script("replace", shell.Vars{"dir": record.Dir, "name": Name, "size": len(read), "content": string(log.Bytes())}))
	return err
}

// Read returns a server's copy, which is empty if it has none.
func Read(ctx context.Context, host shell.Runner) ([]byte, error) {
	return host.Run(ctx, script("read", shell.Vars{"dir": record.Dir, "name": Name}))
}
