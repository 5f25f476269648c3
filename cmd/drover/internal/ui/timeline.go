package ui

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/drover-rke2/drover/engine"
)

const (
	// betweenSteps is the time that no status and no task accounts for.
	betweenSteps = "drover's own work, or a prompt"
	shortestGap  = 10 * time.Millisecond
)

// Timeline is what a command has waited for, one thing after another: its statuses, and the critical path of each run.
type Timeline struct {
	mu    sync.Mutex
	spans []span
	// status is the span that is still open, if it has a text.
	status span
}

type span struct {
	what, task string
	from, to   time.Time
}

// begin ends the open status, and opens another unless what is empty.
func (t *Timeline) begin(what string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.status.what != "" {
		t.status.to = now
		t.spans = append(t.spans, t.status)
	}
	t.status = span{what: what, from: now}
}

// AddRun adds the tasks that a run has waited for.
func (t *Timeline) AddRun(report *engine.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, result := range report.CriticalPath() {
		t.spans = append(t.spans, span{subject(result.Host, result.Title), result.ID, result.Started, result.Ended})
	}
}

// Timings account for all of a command's time. They are also the JSON form.
type Timings []Timing

// Timing is one thing that was waited for. Start counts from the command's own.
type Timing struct {
	What    string  `json:"what"`
	Task    string  `json:"task,omitempty"`
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
}

// Between returns the timings of a command that began and ended then.
func (t *Timeline) Between(began, ended time.Time, mask func(string) string) Timings {
	t.mu.Lock()
	defer t.mu.Unlock()
	var timings Timings
	reached := began
	add := func(s span) {
		timings = append(timings, Timing{mask(s.what), s.task, seconds(s.from.Sub(began)), seconds(s.to.Sub(s.from))})
		reached = s.to
	}
	fillUpTo := func(next time.Time) {
		if next.Sub(reached) >= shortestGap {
			add(span{what: betweenSteps, from: reached, to: next})
		}
	}
	for _, s := range t.spans {
		fillUpTo(s.from)
		add(s)
	}
	fillUpTo(ended)
	return timings
}

// Text has a line for each, with its share of the whole.
func (t Timings) Text() string {
	if len(t) == 0 {
		return ""
	}
	last := t[len(t)-1]
	whole := max(last.Start+last.Seconds, time.Millisecond.Seconds())
	var out strings.Builder
	fmt.Fprintf(&out, "%9s %9s %5s  %s\n", "START", "TOOK", "SHARE", "WAITED FOR")
	for _, timing := range t {
		fmt.Fprintf(&out, "%8.2fs %8.2fs %4.0f%%  %s\n", timing.Start, timing.Seconds, 100*timing.Seconds/whole, Printable(timing.What))
	}
	return out.String()
}

func seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }
