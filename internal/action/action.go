// Package action holds what a task does to a host or the API. It knows neither why, nor in which order.
package action

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/spec"
)

// Action does a task's work. It is plain data until it runs, and safe to run again.
type Action interface {
	Run(ctx context.Context, env *Env, report Reporter) error
}

// Sequence runs actions in order.
type Sequence []Action

func (s Sequence) Run(ctx context.Context, env *Env, report Reporter) error {
	for _, action := range s {
		if err := action.Run(ctx, env, report); err != nil {
			return err
		}
	}
	return nil
}

// WithAdvice adds the next step to an action's failure.
type WithAdvice struct {
	Action
	Advice string
}

func (a WithAdvice) Run(ctx context.Context, env *Env, report Reporter) error {
	err := a.Action.Run(ctx, env, report)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n%s", err, a.Advice)
	}
	return err
}

const (
	// ScriptTimeout bounds a script that only writes files and talks to systemd.
	ScriptTimeout = 5 * time.Minute
	// slowScriptTimeout bounds one that downloads or installs.
	slowScriptTimeout = time.Hour
	// A script that has run for watchInterval has its host's systemd asked, as often again. So many questions in a row
	// without an answer take a minute and more, which a busy systemd does not need.
	watchInterval  = 5 * time.Second
	MostUnanswered = 5
)

// Env is what tasks act through.
type Env struct {
	Hosts map[string]Host
	API   API
	// WaitTimeout bounds each wait for a unit or for the cluster's health.
	WaitTimeout time.Duration
	// Warn tells the operator of something that does not fail its task.
	Warn func(message string)
	// Confirm asks the operator. It is nil without a terminal.
	Confirm func(ctx context.Context, question string) (bool, error)

	releases    release.Cache
	authorities authorities
}

type Reporter func(engine.Progress)

func (r Reporter) Say(message string) { r(engine.Progress{Message: message}) }

// run runs a script on a host, with a deadline.
func (e *Env) run(ctx context.Context, host string, timeout time.Duration, script string) (string, error) {
	return RunWatched(ctx, e.Hosts[host], timeout, script)
}

// do is run for a script whose output does not matter.
func (e *Env) do(ctx context.Context, host string, timeout time.Duration, script string) error {
	_, err := e.run(ctx, host, timeout, script)
	return err
}

// RunWatched does not wait for the deadline of a long step on a host whose systemd hangs: nothing there would end it.
func RunWatched(ctx context.Context, host observe.Runner, timeout time.Duration, script string) (string, error) {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the host did not finish within %s", timeout))
	defer cancel()
	watched, abandon := context.WithCancelCause(limited)
	defer abandon(nil)
	go func() {
		for unanswered := 0; poll.Sleep(watched, watchInterval) == nil; {
			if !observe.SystemdHangs(watched, host) {
				unanswered = 0
			} else if unanswered++; unanswered == MostUnanswered {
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

// CheckTimeout is how long servers that were healthy a moment ago may take to be so again.
const CheckTimeout = 2 * time.Minute

// Retry returns the last try's error.
func Retry(ctx context.Context, bounds spec.Retry, try func() error) error {
	for tried := 0; ; tried++ {
		err := try()
		if err == nil || tried >= bounds.Times || errors.Is(err, kube.ErrAPIDown) || poll.Sleep(ctx, bounds.Delay) != nil {
			return err
		}
	}
}

// Await repeats check until it passes, for as long as the operator allows a wait.
func (e *Env) Await(ctx context.Context, report Reporter, check func(context.Context) error) error {
	return poll.Until(ctx, e.WaitTimeout, report.Say, check)
}

// AwaitBriefly is for what should hold already. It rides out the gaps that a server's restart leaves.
// A server that is still checking its pods gets the time of a start: after a power cut, that check can take many minutes.
func (e *Env) AwaitBriefly(ctx context.Context, report Reporter, check func(context.Context) error) error {
	starting := false
	err := poll.Until(ctx, min(e.WaitTimeout, CheckTimeout), report.Say, func(ctx context.Context) error {
		err := check(ctx)
		starting = starting || errors.Is(err, observe.ErrCheckingPods)
		return err
	})
	if err != nil && starting && e.WaitTimeout > CheckTimeout {
		return poll.Until(ctx, e.WaitTimeout-CheckTimeout, report.Say, check)
	}
	return err
}
