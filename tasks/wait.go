package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/spec"
)

// checkTimeout is how long servers that were healthy a moment ago may take to be so again.
const checkTimeout = 2 * time.Minute

// retry returns the last try's error.
func retry(ctx context.Context, bounds spec.Retry, try func() error) error {
	for tried := 0; ; tried++ {
		err := try()
		if err == nil || tried >= bounds.Times || errors.Is(err, kube.ErrAPIDown) || poll.Sleep(ctx, bounds.Delay) != nil {
			return err
		}
	}
}

// await repeats check until it passes, for as long as the operator allows a wait.
func (e *Env) await(ctx context.Context, report reporter, check func(context.Context) error) error {
	return poll.Until(ctx, e.WaitTimeout, report.say, check)
}

// awaitBriefly is for what should hold already. It rides out the gaps that a server's restart leaves.
func (e *Env) awaitBriefly(ctx context.Context, report reporter, check func(context.Context) error) error {
	return poll.Until(ctx, min(e.WaitTimeout, checkTimeout), report.say, check)
}
