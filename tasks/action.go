package tasks

import (
	"context"
	"fmt"
	"time"
)

// action does a task's work. It is plain data until it runs, and safe to run again.
type action interface {
	run(ctx context.Context, env *Env, report reporter) error
}

// script is an action that needs nothing but shell text.
type script struct {
	host    string
	timeout time.Duration
	text    string
}

func (s script) run(ctx context.Context, env *Env, _ reporter) error {
	_, err := env.run(ctx, s.host, s.timeout, s.text)
	return err
}

// sequence runs actions in order.
type sequence []action

func (s sequence) run(ctx context.Context, env *Env, report reporter) error {
	for _, step := range s {
		if err := step.run(ctx, env, report); err != nil {
			return err
		}
	}
	return nil
}

// advised adds the next step to an action's failure.
type advised struct {
	action
	advice string
}

func (a advised) run(ctx context.Context, env *Env, report reporter) error {
	err := a.action.run(ctx, env, report)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n%s", err, a.advice)
	}
	return err
}
