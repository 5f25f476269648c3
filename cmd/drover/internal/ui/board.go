package ui

import (
	"time"

	"github.com/drover-rke2/drover/engine"
)

// board is the state of a run, as its events tell it.
type board struct {
	tasks map[string]*taskState
	// hosts are in the order of their first tasks; the tasks without a host come last, under the empty name.
	hosts  []string
	onHost map[string][]*taskState

	began         time.Time
	ended, failed int
}

type taskState struct {
	engine.Task
	started  time.Time
	progress engine.Progress
	// outcome is empty until the task ends.
	outcome engine.Outcome
}

func newBoard(tasks []engine.Task) *board {
	b := &board{tasks: map[string]*taskState{}, onHost: map[string][]*taskState{}}
	for _, task := range tasks {
		if b.onHost[task.Host] == nil && task.Host != "" {
			b.hosts = append(b.hosts, task.Host)
		}
		b.tasks[task.ID] = &taskState{Task: task}
		b.onHost[task.Host] = append(b.onHost[task.Host], b.tasks[task.ID])
	}
	if b.onHost[""] != nil {
		b.hosts = append(b.hosts, "")
	}
	return b
}

func (b *board) apply(event engine.Event) {
	if b.began.IsZero() {
		b.began = event.Time
	}
	task := b.tasks[event.Task.ID]
	switch event.Kind {
	case engine.TaskStarted:
		task.started = event.Time
	case engine.TaskProgressed:
		task.progress = event.Progress
	case engine.TaskEnded:
		task.outcome = event.Result.Outcome
		b.ended++
		if task.outcome == engine.Failed {
			b.failed++
		}
	}
}

// activity is what a host is about. The order is that of the claim to a place on a small screen.
type activity int

const (
	failed activity = iota
	working
	waiting
	abandoned
	finished
)

// row is one host or, merged, several that do the same.
type row struct {
	hosts    []string
	activity activity
	text     string
	progress engine.Progress
	since    time.Time
}

func (b *board) rowOf(host string) row {
	r := row{hosts: []string{host}, activity: finished, text: "done"}
	for _, task := range b.onHost[host] {
		switch {
		case task.outcome == "" && !task.started.IsZero():
			return row{r.hosts, working, task.Title, task.progress, task.started}
		case task.outcome == engine.Failed:
			r.activity, r.text = failed, "failed to "+task.Title
		case task.outcome == "" && r.activity > waiting:
			r.activity, r.text = waiting, b.awaited(task)
		case task.outcome != "" && task.outcome != engine.Succeeded && r.activity > abandoned:
			r.activity, r.text = abandoned, "did not "+task.Title
		}
	}
	return r
}

func (b *board) awaited(task *taskState) string {
	var open []*taskState
	for _, id := range task.Needs {
		if need := b.tasks[id]; need.outcome == "" {
			open = append(open, need)
		}
	}
	switch {
	case len(open) == 0:
		return "waits for a free place to " + task.Title
	case len(open) > 2:
		return "waits for the others"
	case open[0].Host == "":
		return "waits for drover to " + open[0].Title
	}
	return "waits for " + open[0].Host + " to " + open[0].Title
}
