package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/engine"
)

func TestTimingsAccountForTheWholeCommand(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(1000+seconds, 0) }
	var timeline Timeline
	timeline.begin("connecting with hunter2", at(0))
	timeline.begin("", at(1))
	timeline.AddRun(&engine.Report{Results: []engine.Result{
		{ID: "found:s1", Host: "s1", Title: "bootstrap the cluster", Started: at(2), Ended: at(7)},
		{ID: "prepare:a1", Host: "a1", Title: "prepare the host", Started: at(2), Ended: at(3)},
		{ID: "healthy", Title: "wait", After: "found:s1", Started: at(7), Ended: at(10)},
		{ID: "skipped"},
	}})
	got := timeline.Between(at(0), at(10), strings.NewReplacer("hunter2", "***").Replace).Text()
	want := `    START      TOOK SHARE  WAITED FOR
    0.00s     1.00s   10%  connecting with ***
    1.00s     1.00s   10%  drover's own work, or a prompt
    2.00s     5.00s   50%  s1: bootstrap the cluster
    7.00s     3.00s   30%  wait
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
