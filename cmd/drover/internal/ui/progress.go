package ui

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover-rke2/drover/engine"
)

const (
	frameInterval = 100 * time.Millisecond
	// lineInterval spaces a task's progress lines in a pipe.
	lineInterval = 5 * time.Second
)

// Progress follows a run: as a live view on a terminal, and as plain lines elsewhere.
type Progress struct {
	console *Console
	title   string

	mu    sync.Mutex
	board *board
	// untold holds the running tasks whose latest progress has had no line.
	untold map[string]bool

	// The first event starts the view, so it cannot draw over a gate's prompt.
	begin   sync.Once
	stop    chan struct{}
	drawing sync.WaitGroup
}

func (c *Console) Follow(title string, tasks []engine.Task) *Progress {
	return &Progress{console: c, title: title, board: newBoard(tasks), untold: map[string]bool{}, stop: make(chan struct{})}
}

func (p *Progress) Event(event engine.Event) {
	p.mu.Lock()
	p.board.apply(event)
	p.untold[event.Task.ID] = event.Kind == engine.TaskProgressed
	p.mu.Unlock()
	if p.console.size == nil {
		p.begin.Do(func() { p.drawing.Go(p.printWaits) })
		p.printLine(event)
		return
	}
	p.begin.Do(func() { p.drawing.Go(p.draw) })
	if event.Kind == engine.TaskEnded && event.Result.Outcome == engine.Failed {
		failure := subject(event.Task.Host, event.Task.Title) + ": " + firstLine(event.Result.Err.Error())
		p.console.print(p.console.styles.bad.Render("✗") + " " + p.console.clean(failure))
	}
}

// End takes the live view away.
func (p *Progress) End() {
	close(p.stop)
	p.drawing.Wait()
	p.console.show(nil)
}

func (p *Progress) draw() {
	ticker := time.NewTicker(frameInterval)
	defer ticker.Stop()
	for {
		width, height := p.console.size()
		p.mu.Lock()
		frame := p.board.frame(view{p.console.styles, p.console.clean, time.Now(), width, height - 2}, p.title)
		p.mu.Unlock()
		p.console.show(frame)
		select {
		case <-ticker.C:
		case <-p.stop:
			return
		}
	}
}

func (p *Progress) printLine(event engine.Event) {
	state, detail := "start", ""
	switch result := event.Result; {
	case event.Kind == engine.TaskStarted:
	case event.Kind == engine.TaskProgressed:
		return
	case result.Outcome == engine.Succeeded:
		state, detail = "done", " ("+spellDuration(result.Ended.Sub(result.Started))+")"
	case result.Outcome == engine.Failed:
		state, detail = "FAIL", ": "+firstLine(result.Err.Error())
	case result.Outcome == engine.Skipped:
		state, detail = "skip", ", as "+result.Cause+" failed"
	case result.Started.IsZero():
		return
	default:
		state = "stop"
	}
	p.line(event.Time, state, subject(event.Task.Host, event.Task.Title)+detail)
}

// printWaits says, now and then, what the tasks that take long have last reported.
func (p *Progress) printWaits() {
	ticker := time.NewTicker(lineInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			p.mu.Lock()
			for _, id := range slices.Sorted(maps.Keys(p.untold)) {
				if task := p.board.tasks[id]; p.untold[id] && now.Sub(task.started) >= lineInterval/2 {
					p.line(now, "wait", subject(task.Host, task.Title)+": "+describeProgress(task.progress))
					delete(p.untold, id)
				}
			}
			p.mu.Unlock()
		case <-p.stop:
			return
		}
	}
}

func (p *Progress) line(at time.Time, state, text string) {
	p.console.Printf("%s %-5s %s", at.Format(time.TimeOnly), state, text)
}

func subject(host, title string) string {
	if host == "" {
		return title
	}
	return host + ": " + title
}

func describeProgress(progress engine.Progress) string {
	unit, name, digits := 1e6, "MB", 1
	if size := max(progress.Done, progress.Total); size < 1e3 {
		unit, name, digits = 1, "bytes", 0
	} else if size < 1e6 {
		unit, name = 1e3, "kB"
	}
	switch done := float64(progress.Done) / unit; {
	case progress.Total > 0:
		return fmt.Sprintf("%.*f of %.*f %s", digits, done, digits, float64(progress.Total)/unit, name)
	case progress.Done > 0:
		return fmt.Sprintf("%.*f %s", digits, done, name)
	}
	return firstLine(progress.Message)
}

func spellDuration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
