package engine

// Group limits how many hosts are in the middle of the group's tasks. A host takes a place when its first
// task of the group starts and leaves it when its last one ends, which makes a sliding window.
// A task without a host counts as a host of its own.
type Group struct {
	// Limit is the number of places; 0 is no limit.
	Limit int
	// StopOnFailure admits no further host once one of the group's tasks has failed.
	StopOnFailure bool
}

// place is one host's stay in one group.
type place struct{ group, host, task string }

func placeOf(task Task) place {
	if task.Host == "" {
		return place{group: task.Group, task: task.ID}
	}
	return place{group: task.Group, host: task.Host}
}

// limiter counts what runs. Only the scheduler's goroutine touches it.
type limiter struct {
	options   Options
	running   int
	onHost    map[string]int
	remaining map[place]int
	taken     map[place]bool
	inGroup   map[string]int
	// stoppedBy holds, per stopped group, the ID of the task that failed.
	stoppedBy map[string]string
}

func newLimiter(tasks []Task, options Options) *limiter {
	l := &limiter{
		options: options, onHost: map[string]int{}, remaining: map[place]int{},
		taken: map[place]bool{}, inGroup: map[string]int{}, stoppedBy: map[string]string{},
	}
	for _, task := range tasks {
		l.remaining[placeOf(task)]++
	}
	return l
}

func (l *limiter) admits(task Task) bool {
	below := func(count, limit int) bool { return limit <= 0 || count < limit }
	return below(l.running, l.options.Parallel) &&
		(task.Host == "" || below(l.onHost[task.Host], l.options.PerHost)) &&
		(l.taken[placeOf(task)] || below(l.inGroup[task.Group], l.options.Groups[task.Group].Limit))
}

// barredBy names the failed task that keeps this one out of its group for good, if any.
func (l *limiter) barredBy(task Task) string {
	if l.taken[placeOf(task)] {
		return ""
	}
	return l.stoppedBy[task.Group]
}

func (l *limiter) started(task Task) {
	l.running++
	l.onHost[task.Host]++
	if at := placeOf(task); !l.taken[at] {
		l.taken[at] = true
		l.inGroup[task.Group]++
	}
}

func (l *limiter) ended(task Task, result Result) {
	if !result.Started.IsZero() {
		l.running--
		l.onHost[task.Host]--
	}
	at := placeOf(task)
	if l.remaining[at]--; l.remaining[at] == 0 && l.taken[at] {
		l.inGroup[task.Group]--
	}
	if result.Outcome == Failed && l.options.Groups[task.Group].StopOnFailure && l.stoppedBy[task.Group] == "" {
		l.stoppedBy[task.Group] = task.ID
	}
}
