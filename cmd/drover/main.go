// Command drover builds and operates RKE2 clusters from a Kubespray-shaped inventory.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/drover-rke2/drover/internal/exit"
)

func main() {
	os.Exit(run())
}

// run is the one place where errors become messages and exit codes.
func run() int {
	err := newRootCommand().ExecuteContext(context.Background())
	printError(os.Stderr, err)
	return int(exit.CodeOf(err))
}

// printError gives each of several collected errors a paragraph of its own. Where errors in a row end with the same advice,
// as when every host refuses the login, only the last has it.
func printError(w io.Writer, err error) {
	if err == nil || err.Error() == "" {
		return
	}
	causes := exit.Causes(err)
	for i, cause := range causes {
		text := strings.TrimSpace(cause.Error())
		if first, advice, _ := strings.Cut(text, "\n"); i+1 < len(causes) && !strings.HasSuffix(first, ":") {
			if _, next, _ := strings.Cut(strings.TrimSpace(causes[i+1].Error()), "\n"); advice == next {
				text = first
			}
		}
		fmt.Fprintln(w, "error:", strings.ReplaceAll(text, "\n", "\n  "))
	}
}

// catchInterrupts returns gentle, which the first Ctrl-C cancels, and hard, which the second does. onFirst is told in between.
func catchInterrupts(ctx context.Context, onFirst func()) (gentle, hard context.Context, release func()) {
	hard, stopHard := context.WithCancel(ctx)
	gentle, stopGently := context.WithCancel(hard)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Catching SIGPIPE keeps a run alive when the reader of its output has gone.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for _, stop := range []func(){func() { stopGently(); onFirst() }, stopHard} {
			select {
			case <-signals:
				stop()
			case <-hard.Done():
				return
			}
		}
	}()
	return gentle, hard, func() {
		signal.Stop(signals)
		stopHard()
	}
}
