package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/panics"
)

// Options steer one run. The zero value has no limits and opens no gate.
type Options struct {
	// Parallel limits the tasks that run at once, and PerHost those on one host; 0 is no limit.
	Parallel, PerHost int
	Groups            map[string]Group

	// Phrases open gates. Ask, when set, is called for each gate that they leave shut.
	Phrases []string
	Ask     func(Gate) (string, error)

	// Stop, once closed, starts no further task and lets running ones reach their end.
	// To stop at once, cancel the context.
	Stop <-chan struct{}
	// OnEvent receives every event, in order, on the goroutine that called Run.
	OnEvent func(Event)
}

// Run executes the graph. The error says why nothing was started, such as a *GateError;
// how the tasks went is in the report.
func (g *Graph) Run(ctx context.Context, options Options) (*Report, error) {
	if err := openGates(g.Gates(), options.Phrases, options.Ask); err != nil {
		return nil, err
	}
	gentle, stopGently := context.WithCancel(ctx)
	defer stopGently()
	s := &scheduler{
		graph: g, options: options, limits: newLimiter(g.tasks, options),
		results: make([]Result, len(g.tasks)), unmet: make([]int, len(g.tasks)),
		messages: make(chan message), closed: make(chan struct{}),
		hard: ctx, gentle: gentle, stopGently: stopGently,
	}
	defer close(s.closed)
	for i, task := range g.tasks {
		s.results[i] = Result{ID: task.ID, Host: task.Host, Title: task.Title}
		if s.unmet[i] = len(g.needs[i]); s.unmet[i] == 0 {
			s.ready = append(s.ready, i)
		}
	}
	s.loop()
	return &Report{Results: s.results}, nil
}

// message goes from a task's goroutine to the scheduler, which alone touches the run's state.
type message struct {
	task     int
	progress *Progress
	err      error
}

type scheduler struct {
	graph   *Graph
	options Options
	limits  *limiter
	results []Result
	unmet   []int
	// ready holds, sorted, the tasks whose needs are met.
	ready []int
	// lastEnded is the ID of the task that ran and ended last. Each end is followed by the starts that it allows.
	lastEnded string

	messages chan message
	closed   chan struct{}

	hard, gentle context.Context
	stopGently   context.CancelFunc
}

func (s *scheduler) loop() {
	stop := s.options.Stop
	for s.hard.Err() == nil {
		select {
		case <-stop:
			s.stopGently()
			stop = nil
		default:
		}
		if s.gentle.Err() == nil {
			s.startReady()
		}
		if s.limits.running == 0 {
			break
		}
		select {
		case m := <-s.messages:
			s.receive(m)
		case <-stop:
		case <-s.hard.Done():
		}
	}
	for i := range s.results {
		if s.results[i].Outcome == "" {
			s.end(i, Interrupted, nil, "")
		}
	}
}

func (s *scheduler) startReady() {
	for len(s.ready) > 0 {
		before := len(s.ready)
		s.ready = slices.DeleteFunc(s.ready, func(i int) bool {
			task := s.graph.tasks[i]
			if cause := s.limits.barredBy(task); cause != "" {
				s.end(i, Skipped, nil, cause)
				return true
			}
			if !s.limits.admits(task) {
				return false
			}
			s.start(i)
			return true
		})
		if s.limits.running > 0 {
			return
		}
		if len(s.ready) == before {
			// Nothing runs, so no place will ever come free.
			i := s.ready[0]
			s.ready = s.ready[1:]
			s.end(i, Failed, fmt.Errorf("every place in group %q is held by a host that waits for another", s.graph.tasks[i].Group), "")
		}
	}
}

func (s *scheduler) start(i int) {
	task := s.graph.tasks[i]
	s.limits.started(task)
	s.results[i].Started, s.results[i].After = time.Now(), s.lastEnded
	s.emit(Event{Kind: TaskStarted, Task: task})
	ctx := s.contextOf(task)
	send := func(m message) {
		select {
		case s.messages <- m:
		case <-s.closed:
		}
	}
	go func() {
		var err error
		report := func(progress Progress) { send(message{task: i, progress: &progress}) }
		if recovered := panics.Try(func() { err = task.Run(ctx, report) }); recovered != nil {
			err = recovered.AsError()
		}
		send(message{task: i, err: err})
	}()
}

func (s *scheduler) contextOf(task Task) context.Context {
	if task.Interruptible {
		return s.gentle
	}
	return s.hard
}

func (s *scheduler) receive(m message) {
	task := s.graph.tasks[m.task]
	switch {
	case s.results[m.task].Outcome != "":
	case m.progress != nil:
		s.emit(Event{Kind: TaskProgressed, Task: task, Progress: *m.progress})
	case m.err == nil:
		s.end(m.task, Succeeded, nil, "")
	case s.contextOf(task).Err() != nil:
		s.end(m.task, Interrupted, beyondCancellation(m.err), "")
	default:
		s.end(m.task, Failed, m.err, "")
	}
}

// beyondCancellation is nil for an error that says only that its task was cancelled.
func beyondCancellation(err error) error {
	text := err.Error()
	if errors.Is(err, context.Canceled) && strings.HasSuffix(text, context.Canceled.Error()) && !strings.Contains(text, "\n") {
		return nil
	}
	return err
}

func (s *scheduler) end(i int, outcome Outcome, err error, cause string) {
	task, result := s.graph.tasks[i], &s.results[i]
	result.Outcome, result.Err, result.Cause = outcome, err, cause
	if !result.Started.IsZero() {
		result.Ended, s.lastEnded = time.Now(), task.ID
	}
	s.limits.ended(task, *result)
	s.emit(Event{Kind: TaskEnded, Task: task, Result: *result})
	if outcome == Failed {
		cause = task.ID
	}
	for _, dependant := range s.graph.dependants[i] {
		switch {
		case s.results[dependant].Outcome != "" || outcome == Interrupted:
		case outcome != Succeeded:
			s.end(dependant, Skipped, nil, cause)
		default:
			if s.unmet[dependant]--; s.unmet[dependant] == 0 {
				at, _ := slices.BinarySearch(s.ready, dependant)
				s.ready = slices.Insert(s.ready, at, dependant)
			}
		}
	}
}

func (s *scheduler) emit(event Event) {
	if s.options.OnEvent != nil {
		event.Time = time.Now()
		s.options.OnEvent(event)
	}
}
