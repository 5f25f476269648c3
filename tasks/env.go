package tasks

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/remote"
)

const (
	// scriptTimeout bounds a script that only writes files and talks to systemd.
	scriptTimeout = 5 * time.Minute
	// slowScriptTimeout bounds one that downloads or installs.
	slowScriptTimeout = time.Hour
	// A script that has run for watchInterval has its host's systemd asked, as often again. So many questions in a row
	// without an answer take a minute and more, which a busy systemd does not need.
	watchInterval  = 5 * time.Second
	mostUnanswered = 5
)

// Env is what tasks act through.
type Env struct {
	Hosts map[string]*remote.Host
	API   *kube.Client
	// WaitTimeout bounds each wait for a unit or for the cluster's health.
	WaitTimeout time.Duration
	// Warn tells the operator of something that does not fail its task.
	Warn func(message string)
	// Confirm asks the operator. It is nil without a terminal.
	Confirm func(ctx context.Context, question string) (bool, error)

	releases    release.Cache
	authorities authorities
}

type reporter func(engine.Progress)

func (r reporter) say(message string) { r(engine.Progress{Message: message}) }

// run runs a script on a host, with a deadline.
func (e *Env) run(ctx context.Context, host string, timeout time.Duration, script string) (string, error) {
	return runWatched(ctx, e.Hosts[host], timeout, script)
}

// runWatched does not wait for the deadline of a long step on a host whose systemd hangs: nothing there would end it.
func runWatched(ctx context.Context, host observe.Runner, timeout time.Duration, script string) (string, error) {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the host did not finish within %s", timeout))
	defer cancel()
	watched, abandon := context.WithCancelCause(limited)
	defer abandon(nil)
	go func() {
		for unanswered := 0; poll.Sleep(watched, watchInterval) == nil; {
			if !observe.SystemdHangs(watched, host) {
				unanswered = 0
			} else if unanswered++; unanswered == mostUnanswered {
				abandon(observe.ErrSystemdHangs)
			}
		}
	}()
	output, err := host.Run(watched, script)
	if err != nil && ctx.Err() == nil && watched.Err() != nil {
		return "", context.Cause(watched)
	}
	return string(output), err
}
