package observe

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// LogComponents are the names that LogRequest takes. The first three are no pods.
var LogComponents = strings.Fields(
	"rke2 kubelet containerd etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy cloud-controller-manager")

// LogRequest asks for a component's log, from the host's own files.
type LogRequest struct {
	Component, Unit string
	Data            rke2.DataDir
	// Since is how far back to go. Without it, the last Lines are read.
	Since  time.Duration
	Lines  int
	Follow bool
}

type starter interface {
	Start(ctx context.Context, script string) (*remote.Process, error)
}

// Read ends with the log or, when it follows, with the context.
func (r LogRequest) Read(ctx context.Context, host starter, line func(string)) error {
	process, err := host.Start(ctx, script("logs", shell.Vars{
		"root": "", "component": r.Component, "unit": r.Unit, "data": r.Data, "follow": r.Follow,
		"seconds": int(r.Since.Seconds()), "lines": r.Lines,
	}))
	if err != nil {
		return err
	}
	defer process.Close()
	if !r.Follow {
		_ = process.Stdin.Close() // a lost link shows in Wait
	}
	r.filter(process.Stdout, line)
	return process.Wait()
}

var leadingTime = regexp.MustCompile(`^(?:time=")?(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d))`)

// filter takes the host's time from the first line, and drops what comes before the first line that is recent enough.
func (r LogRequest) filter(log io.Reader, line func(string)) {
	lines := bufio.NewReader(log)
	first, _ := lines.ReadString('\n')
	now, _ := time.Parse("2006-01-02T15:04:05-0700\n", first) // without it no line is too old
	since, recent := now.Add(-r.Since), r.Since == 0 || r.Component == "rke2"
	for {
		text, err := lines.ReadString('\n')
		if text = strings.TrimSuffix(text, "\n"); !recent {
			at, known := rke2.KubeletTime(text, since)
			if match := leadingTime.FindStringSubmatch(text); match != nil {
				at, _ = time.Parse(time.RFC3339Nano, match[1]) // one that is no time counts as old
				known = true
			}
			recent = known && !at.Before(since)
		}
		if recent && text != "" {
			line(rke2.ContainerLines(text)[0])
		}
		if err != nil {
			return
		}
	}
}
