// Package poll waits for a condition, with a deadline.
package poll

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = time.Second
)

// ErrDeadline ends a wait whose condition has not come about.
var ErrDeadline = errors.New("gave up")

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks a reason that waiting will not fix.
func Permanent(err error) error { return permanentError{err} }

func IsPermanent(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return permanent
}

// Until calls check until it returns nil. Any other answer is the reason to keep waiting: it goes to waiting
// whenever it changes, and the last one is in the error at the deadline. The time that a check takes counts
// towards the pause, so one that blocks until something happens is followed at once by the next.
func Until(ctx context.Context, timeout time.Duration, waiting func(reason string), check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error
	for pause := firstPause; ; pause = min(pause*5/4, longestPause) {
		next := time.After(pause)
		reason := check(limited)
		if reason == nil {
			return nil
		}
		if IsPermanent(reason) {
			return reason
		}
		// A check that the deadline cut short says less than the one before it.
		if last == nil || (limited.Err() == nil && reason.Error() != last.Error()) {
			last = reason
			waiting(reason.Error())
		}
		select {
		case <-next:
		case <-limited.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return fmt.Errorf("%w after %s: %w", ErrDeadline, timeout, last)
		}
	}
}

// Sleep waits for d, and returns the context's error if that has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
