package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-rke2/drover/engine"
)

func TestCriticalPathFollowsNeedsAndPlaces(t *testing.T) {
	lasting := func(id, host string, seconds time.Duration, needs ...string) engine.Task {
		return engine.Task{ID: id, Host: host, Needs: needs, Run: func(ctx context.Context, _ func(engine.Progress)) error {
			return sleeping(seconds * time.Second)(ctx)
		}}
	}
	tasks := []engine.Task{
		lasting("quick", "a", 1), lasting("slow", "b", 5), lasting("beside", "b", 4),
		lasting("both", "c", 2, "quick", "slow"), lasting("long", "d", 6),
	}
	for perHost, want := range [][]string{{"slow", "both"}, {"slow", "beside"}} {
		synctest.Test(t, func(t *testing.T) {
			report, err := graph(t, tasks...).Run(t.Context(), engine.Options{PerHost: perHost})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, result := range report.CriticalPath() {
				got = append(got, result.ID)
			}
			if !slices.Equal(got, want) {
				t.Errorf("with PerHost %d the path is %v, want %v", perHost, got, want)
			}
		})
	}
}

func TestAStoppedTaskKeepsWhatItHadToSay(t *testing.T) {
	stop := make(chan struct{})
	ending := func(id string, more error) engine.Task {
		return engine.Task{ID: id, Title: id, Interruptible: true, Run: func(ctx context.Context, _ func(engine.Progress)) error {
			<-ctx.Done()
			return errors.Join(fmt.Errorf("wait: %w", ctx.Err()), more)
		}}
	}
	graph, err := engine.NewGraph([]engine.Task{ending("quiet", nil), ending("drain", errors.New("still cordoned")), {
		ID: "stop", Run: func(context.Context, func(engine.Progress)) error { close(stop); return nil },
	}})
	if err != nil {
		t.Fatal(err)
	}
	report, _ := graph.Run(t.Context(), engine.Options{Stop: stop})
	if text := report.Err().Error(); report.Count(engine.Interrupted) != 2 || !strings.Contains(text, "still cordoned") ||
		strings.Contains(text, "quiet") {
		t.Errorf("the report says: %s", text)
	}
}
