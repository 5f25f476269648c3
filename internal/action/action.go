// Package action holds what a task does to a host or the API. It knows neither why, nor in which order.
package action

import (
	"context"
	"fmt"
)

// Action does a task's work. It is plain data until it runs, and safe to run again.
type Action interface {
	Run(ctx context.Context, env *Env, report reporter) error
}

// Sequence runs actions in order.
type Sequence []Action

func (s Sequence) Run(ctx context.Context, env *Env, report reporter) error {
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

func (a WithAdvice) Run(ctx context.Context, env *Env, report reporter) error {
	err := a.Action.Run(ctx, env, report)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n%s", err, a.Advice)
	}
	return err
}
