// Package wake runs a control loop that sleeps until something changes. The loop reads the API afresh each time,
// so it keeps no cache that an outage or a restored snapshot could leave stale.
package wake

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	retry = time.Second
	// settle lets a burst of changes cost one pass.
	settle = 100 * time.Millisecond
)

// Signal remembers that a pass is pending.
type Signal chan struct{}

// New returns a signal that is already raised.
func New() Signal {
	s := make(Signal, 1)
	s.Raise()
	return s
}

// Raise asks for a pass.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Watchable is a client of one resource.
type Watchable interface {
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Follow raises the signal whenever the selected objects may have changed, until ctx ends.
func (s Signal) Follow(ctx context.Context, resource Watchable, selected metav1.ListOptions) {
	for ctx.Err() == nil {
		if changes, err := resource.Watch(ctx, selected); err == nil {
			s.Raise()
			for range changes.ResultChan() {
				s.Raise()
			}
			changes.Stop()
		}
		Sleep(ctx, retry)
	}
}

// Loop calls pass whenever the signal is raised, and again after an error, until ctx ends. It reports an error once in a row.
func (s Signal) Loop(ctx context.Context, pass func(context.Context) error, report func(error)) {
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case <-s:
		}
		err := pass(ctx)
		if err == nil || ctx.Err() != nil {
			reported = ""
			Sleep(ctx, settle)
			continue
		}
		if err.Error() != reported {
			reported = err.Error()
			report(err)
		}
		Sleep(ctx, retry)
		s.Raise()
	}
}

// Sleep waits for a while, and reports whether ctx still lives.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
