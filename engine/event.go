package engine

import "time"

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
