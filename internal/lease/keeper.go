package lease

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
)

// dir is on a tmpfs, so no lease outlives a reboot. It holds two records:
//
//	holder  who has this server, for as long as a process keeps the file locked
//	last    who last won the whole lease, or broke it
//
// A lock on the folder itself guards both while they are read or replaced.
const dir = "/run/drover-lease"

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

type Host interface {
	shell.Runner
	Start(ctx context.Context, script string) (*remote.Process, error)
}

// keeper is the process that holds one server.
type keeper struct {
	process *remote.Process
	// lines is closed when the process has ended or its link is lost.
	lines <-chan string
	stop  context.CancelFunc
}

// answer is what a server said when it was asked for.
type answer struct {
	// keeper is nil if holder is another run.
	keeper       *keeper
	holder, last Record
}

// settled tells a rival that has won from one that is still asking the other servers.
func (a answer) settled() bool { return a.holder == a.last }

// ask tries to take one server, within patience. The keeper ends with ctx.
func ask(ctx context.Context, host Host, me Record, expiry, patience time.Duration) (answer, error) {
	limited, stop := context.WithCancel(ctx)
	timer := time.AfterFunc(patience, stop)
	defer timer.Stop()
	failed := func(err error) (answer, error) {
		if limited.Err() != nil {
			err = cmp.Or(ctx.Err(), fmt.Errorf("no answer within %s", patience))
		}
		stop()
		return answer{}, err
	}
	process, err := host.Start(limited, script("keep", shell.Vars{"dir": dir, "me": string(me), "expiry": expiry.Seconds()}))
	if err != nil {
		return failed(err)
	}
	lines := readLines(limited, process.Stdout)
	holder := <-lines
	last, answered := <-lines
	if !answered {
		return failed(cmp.Or(process.Wait(), io.ErrUnexpectedEOF))
	}
	a := answer{holder: Record(holder), last: Record(last)}
	if a.holder != me {
		stop()
		return a, nil
	}
	a.keeper = &keeper{process: process, lines: lines, stop: stop}
	return a, nil
}

func readLines(ctx context.Context, r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

// beat makes one round trip, and reports whether the server is still held.
func (k *keeper) beat() bool {
	// A write can block on a dead link. Its failure shows as the end of the output.
	go func() { _, _ = io.WriteString(k.process.Stdin, ".") }()
	_, held := <-k.lines
	return held
}

// Inspect returns the record of the run that has a server, if any. It changes nothing.
func Inspect(ctx context.Context, host Host) (Record, error) {
	output, err := host.Run(ctx, script("inspect", shell.Vars{"dir": dir}))
	return Record(strings.TrimSpace(string(output))), err
}

// Break takes a server from the run with that record, and leaves alone any other that has come since. It waits
// a few heartbeats for the run to hear of it.
func Break(ctx context.Context, host shell.Runner, holder Record, by Holder) error {
	vars := shell.Vars{"dir": dir, "from": string(holder), "by": string(by.record()), "patience": usual.doubt.Seconds()}
	_, err := host.Run(ctx, script("break", vars))
	return err
}
