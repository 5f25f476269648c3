package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"
)

// Outcome is how a task ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	// Skipped tasks never started, because of another task's failure.
	Skipped Outcome = "skipped"
	// Interrupted tasks were cut short, or never started, because the run was stopped.
	Interrupted Outcome = "interrupted"
)

// ErrInterrupted is among a report's errors when the run was stopped before its end.
var ErrInterrupted = errors.New("interrupted")

// Result is how one task ended.
type Result struct {
	ID, Host, Title string
	Outcome         Outcome
	// Err is set for a failed task, and for an interrupted one that had more to say than that.
	Err error
	// Cause is, for a skipped task, the ID of the failed task at the root.
	Cause string
	// After is the ID of the task whose end let this one start: its last need, or one that made room. It is empty
	// for a task that started at once.
	After string
	// Started and Ended are zero for a task that never started.
	Started, Ended time.Time
}

// Report holds a result for every task, in the graph's order.
type Report struct {
	Results []Result
}

// Count returns how many tasks ended that way.
func (r *Report) Count(outcome Outcome) int {
	count := 0
	for _, result := range r.Results {
		if result.Outcome == outcome {
			count++
		}
	}
	return count
}

// CriticalPath returns, in order, the tasks that the run's end waited for. Only making one of them faster shortens the run.
func (r *Report) CriticalPath() []Result {
	byID := make(map[string]Result, len(r.Results))
	var last Result
	for _, result := range r.Results {
		if byID[result.ID] = result; result.Ended.After(last.Ended) {
			last = result
		}
	}
	var path []Result
	for ; last.ID != "" && len(path) < len(r.Results); last = byID[last.After] {
		path = append(path, last)
	}
	slices.Reverse(path)
	return path
}

// Err collects every root cause, and nothing that merely followed from one. It is nil if all tasks succeeded.
func (r *Report) Err() error {
	var causes *multierror.Error
	for _, result := range r.Results {
		switch {
		case result.Err == nil:
		case result.Host == "":
			causes = multierror.Append(causes, fmt.Errorf("%s: %w", result.Title, result.Err))
		default:
			causes = multierror.Append(causes, fmt.Errorf("%s: %s: %w", result.Host, result.Title, result.Err))
		}
	}
	if r.Count(Interrupted) > 0 {
		causes = multierror.Append(causes, ErrInterrupted)
	}
	return causes.ErrorOrNil()
}

// Progress says what a running task is doing or waiting for.
type Progress struct {
	Message string
	// Done and Total count bytes. Total is 0 when unknown.
	Done, Total int64
}

// EventKind says what happened to a task.
type EventKind int

// The kinds of event. Every task gets exactly one TaskEnded, even if it never started.
const (
	TaskStarted EventKind = iota
	TaskProgressed
	TaskEnded
)

// Event is one thing that happened in a run.
type Event struct {
	Kind EventKind
	Time time.Time
	Task Task
	// Progress is set for TaskProgressed, and Result for TaskEnded.
	Progress Progress
	Result   Result
}
