package tasks

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
)

// stuckHost never ends the script "work". Its systemd answers every so many questions, or never for 0.
type stuckHost struct{ every, asked int }

func (h *stuckHost) Run(ctx context.Context, script string) ([]byte, error) {
	if script == "work" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if h.asked++; h.every > 0 && h.asked%h.every == 0 {
		return nil, nil
	}
	return []byte("systemd=hangs\n"), nil
}

func TestALongStepEndsEarlyOnlyIfSystemdHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := action.RunWatched(t.Context(), &stuckHost{}, time.Hour, "work"); !errors.Is(err, observe.ErrSystemdHangs) {
			t.Errorf("with a systemd that hangs: %v", err)
		}
		if _, err := action.RunWatched(t.Context(), &stuckHost{every: action.MostUnanswered}, time.Hour, "work"); err == nil ||
			!strings.Contains(err.Error(), "within 1h") {
			t.Errorf("with a busy one: %v", err)
		}
	})
}
