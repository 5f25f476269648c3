package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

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
