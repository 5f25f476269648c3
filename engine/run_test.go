package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/engine"
)

// run returns each task's outcome, with the root cause of a skipped one.
func run(ctx context.Context, t *testing.T, options engine.Options, tasks ...engine.Task) (map[string]string, error) {
	t.Helper()
	report, err := graph(t, tasks...).Run(ctx, options)
	if err != nil {
		t.Fatal(err)
	}
	outcomes := map[string]string{}
	for _, result := range report.Results {
		outcomes[result.ID] = strings.TrimSpace(string(result.Outcome) + " " + result.Cause)
	}
	return outcomes, report.Err()
}

func expect(t *testing.T, got, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func sleeping(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func inGroup(host string, task engine.Task) engine.Task {
	task.Host, task.Group = host, "roll"
	return task
}

func TestATaskWaitsOnlyForItsOwnNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var waited time.Duration
		_, err := run(t.Context(), t, engine.Options{},
			doing("slow", sleeping(time.Hour)), doing("quick", sleeping(time.Second)),
			doing("next", func(context.Context) error { waited = time.Since(began); return nil }, "quick"))
		if err != nil || waited != time.Second {
			t.Errorf("next started after %v: %v", waited, err)
		}
	})
}

func TestAFailureSkipsOnlyItsDependants(t *testing.T) {
	disk := errors.New("disk full")
	got, err := run(t.Context(), t, engine.Options{},
		doing("a", func(context.Context) error { return disk }), task("a2", "a"), task("a3", "a2", "c"),
		doing("b", func(context.Context) error { panic("boom") }), task("c"), task("c2", "c"))
	expect(t, got, map[string]string{
		"a": "failed", "a2": "skipped a", "a3": "skipped a", "b": "failed", "c": "succeeded", "c2": "succeeded",
	})
	if !errors.Is(err, disk) || !strings.Contains(err.Error(), "boom") || !strings.HasPrefix(err.Error(), "2 errors") {
		t.Errorf("want the two root causes, got %v", err)
	}
}

func TestStopLetsRunningTasksEndAndCancelDoesNot(t *testing.T) {
	for want, cancelAfter := range map[string]time.Duration{"succeeded": time.Hour, "interrupted": 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			stop := make(chan struct{})
			time.AfterFunc(time.Second, func() { close(stop) })
			ctx, cancel := context.WithTimeout(t.Context(), cancelAfter)
			defer cancel()
			wait := doing("wait", sleeping(time.Minute))
			wait.Interruptible = true
			deaf := doing("write", func(context.Context) error { time.Sleep(time.Minute); return nil })
			got, err := run(ctx, t, engine.Options{Stop: stop}, deaf, wait, task("later", "write"))
			expect(t, got, map[string]string{"write": want, "wait": "interrupted", "later": "interrupted"})
			if !errors.Is(err, engine.ErrInterrupted) {
				t.Errorf("got %v", err)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestAGroupStopsAtItsFirstFailureButFinishesHostsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := run(t.Context(), t, engine.Options{Groups: map[string]engine.Group{"roll": {Limit: 2, StopOnFailure: true}}},
			inGroup("a", doing("a1", func(context.Context) error { return errors.New("no") })), inGroup("a", task("a2", "a1")),
			inGroup("b", doing("b1", sleeping(time.Second))), inGroup("b", task("b2", "b1")),
			inGroup("c", task("c1")), inGroup("c", task("c2", "c1")))
		expect(t, got, map[string]string{
			"a1": "failed", "a2": "skipped a1", "b1": "succeeded", "b2": "succeeded", "c1": "skipped a1", "c2": "skipped a1",
		})
	})
}

func TestAGroupThatCannotProceedFailsInsteadOfHanging(t *testing.T) {
	got, _ := run(t.Context(), t, engine.Options{Groups: map[string]engine.Group{"roll": {Limit: 1}}},
		inGroup("a", task("a1")), inGroup("b", task("b1", "a1")), inGroup("a", task("a2", "b1")))
	expect(t, got, map[string]string{"a1": "succeeded", "b1": "failed", "a2": "skipped b1"})
}

func TestRandomGraphsKeepOrderAndLimits(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		options := engine.Options{
			Parallel: rapid.IntRange(1, 6).Draw(t, "parallel"), PerHost: rapid.IntRange(1, 2).Draw(t, "perHost"),
			Groups: map[string]engine.Group{"g": {Limit: 2}},
		}
		var tasks []engine.Task
		doomed := map[string]bool{}
		for i := range rapid.IntRange(1, 30).Draw(t, "tasks") {
			fails := rapid.IntRange(0, 9).Draw(t, "fails") == 9
			next := doing(fmt.Sprint(i), func(context.Context) error {
				if fails {
					return errors.New("planted")
				}
				return nil
			})
			if next.Host = rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "host"); next.Host == "" {
				next.Group = "g"
			}
			doomed[next.ID] = fails
			for _, earlier := range tasks {
				if rapid.IntRange(0, 7).Draw(t, "edge") == 7 {
					next.Needs = append(next.Needs, earlier.ID)
					doomed[next.ID] = doomed[next.ID] || doomed[earlier.ID]
				}
			}
			tasks = append(tasks, next)
		}
		ended, onHost, running := map[string]engine.Outcome{}, map[string]int{}, 0
		options.OnEvent = func(event engine.Event) {
			host := event.Task.Host
			if event.Kind == engine.TaskEnded {
				ended[event.Task.ID] = event.Result.Outcome
				if !event.Result.Started.IsZero() {
					running, onHost[host] = running-1, onHost[host]-1
				}
				return
			}
			running, onHost[host] = running+1, onHost[host]+1
			if running > options.Parallel || onHost[""] > 2 || (host != "" && onHost[host] > options.PerHost) {
				t.Fatalf("%d tasks run: %v", running, onHost)
			}
			for _, need := range event.Task.Needs {
				if ended[need] != engine.Succeeded {
					t.Fatalf("%s started before %s succeeded", event.Task.ID, need)
				}
			}
		}
		g, err := engine.NewGraph(tasks)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := g.Run(context.Background(), options); err != nil {
			t.Fatal(err)
		}
		for id, wantFailure := range doomed {
			if ended[id] == "" || (ended[id] == engine.Succeeded) == wantFailure {
				t.Fatalf("%s ended as %q", id, ended[id])
			}
		}
	})
}
