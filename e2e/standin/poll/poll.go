// Package poll repeats work at intervals much shorter than RKE2's, and complains about as often as RKE2 does.
package poll

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
)

// Sleep pauses, and reports whether ctx is still live.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Until retries attempt until it succeeds, logging failures under a prefix. It fails only when ctx ends.
func Until(ctx context.Context, prefix string, attempt func(context.Context) error) error {
	complain := complainer(prefix)
	for pause := 50 * time.Millisecond; ; pause = min(pause+pause/4, 500*time.Millisecond) {
		err := bounded(ctx, attempt)
		if err == nil {
			return nil
		}
		if !Sleep(ctx, pause) {
			return ctx.Err()
		}
		complain(err)
	}
}

// Every runs work at an interval until ctx ends, logging failures under a prefix.
func Every(ctx context.Context, interval time.Duration, prefix string, work func(context.Context) error) {
	complain := complainer(prefix)
	for live := true; live; live = Sleep(ctx, interval) {
		if err := bounded(ctx, work); err != nil && ctx.Err() == nil {
			complain(err)
		}
	}
}

func bounded(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return work(ctx)
}

func complainer(prefix string) func(error) {
	var last time.Time
	return func(err error) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			logrus.Infof("%s: %v", prefix, err)
		}
	}
}
