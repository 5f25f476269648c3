package engine_test

import (
	"context"
	"slices"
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
