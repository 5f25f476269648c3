package soak

import (
	"bytes"
	"regexp"
	"strings"
	"time"
)

// boundary is a line of drover's progress that says that a task has begun or ended.
type boundary struct {
	// edge is start or done.
	edge, task string
}

// launch is the start of the process. Its "task" is the login, the lease, the observing and the planning.
var launch = boundary{"start", "drover"}

func (b boundary) String() string { return b.edge + " " + b.task }

// host is the host of the task, or empty.
func (b boundary) host() string {
	if host, _, found := strings.Cut(b.task, ": "); found && !strings.Contains(host, " ") {
		return host
	}
	return ""
}

var (
	progressLine = regexp.MustCompile(`^\d\d:\d\d:\d\d (start|done) +(.*?)(?: \([0-9.hms]+\))?$`)
	// particulars are the parts of a title that differ between runs: local paths, times and addresses.
	particulars = regexp.MustCompile(`\S*/drover-lab-\S*|\d{6,}|\d+\.\d+\.\d+\.\d+|(?:at|from) server\d$`)
)

// boundaryWriter takes drover's stderr, and reports each boundary as soon as its line is whole.
type boundaryWriter struct {
	seen    func(boundary)
	pending []byte
}

func (w *boundaryWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	for {
		line, rest, whole := bytes.Cut(w.pending, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		if w.pending = rest; progressLine.Match(line) {
			parts := progressLine.FindStringSubmatch(string(line))
			w.seen(boundary{parts[1], particulars.ReplaceAllString(parts[2], "*")})
		}
	}
}

// timeline holds when an undisturbed run passed each boundary.
type timeline map[boundary]time.Time

// length is how long the task that starts at b took, or zero if the run had no such task.
func (l timeline) length(b boundary) time.Duration {
	if ended, ok := l[boundary{"done", b.task}]; ok && b.edge == "start" {
		return ended.Sub(l[b])
	}
	return 0
}
