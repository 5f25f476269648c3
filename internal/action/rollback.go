package action

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
)

// Trial tries new files. If they fail it puts the old ones back, and fails all the same, so that the change goes no further.
type Trial struct {
	// Try ends with the files proven. Rollback writes the old ones and waits until they work again.
	Try, Rollback Action
	// Subject names the old files, as in "its old files".
	Subject string
}

func (t Trial) Run(ctx context.Context, env *Env, report Reporter) error {
	cause := t.Try.Run(ctx, env, report)
	// The record still holds the old files, so a run that is cut short leaves the trial to the next.
	if _, untried := errors.AsType[notTried](cause); untried || cause == nil || ctx.Err() != nil || errors.Is(cause, remote.ErrUnreachable) ||
		errors.Is(cause, observe.ErrSystemdHangs) {
		return cause
	}
	env.Warn(fmt.Sprintf("the change has failed; putting %s back", t.Subject))
	if err := t.Rollback.Run(ctx, env, report); err != nil {
		return fmt.Errorf("%w\nThe rollback to %s has failed too: %w", cause, t.Subject, err)
	}
	return fmt.Errorf("%w\nThe change was rolled back, and %s work again. Correct the inventory, and run again.", cause, t.Subject)
}
