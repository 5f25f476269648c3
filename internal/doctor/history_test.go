package doctor

import (
	"slices"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/history"
)

func TestAFaultNamesTheLastChange(t *testing.T) {
	run := func(command string, hours time.Duration, outcome history.Outcome) history.Run {
		return history.Run{
			Command: command, User: "ana", Machine: "pc", Started: now.Add(-hours * time.Hour), Outcome: outcome, Hosts: []string{"s1"},
			Routine: command == "snapshot",
		}
	}
	w := newWorld()
	w.History = []history.Run{
		run("converge", 9, history.Succeeded), run("upgrade", 8, history.Succeeded), run("converge", 4, history.Failed),
		run("restart", 3, history.Unfinished), run("snapshot", 2, history.Succeeded),
	}
	e := &exam{Evidence: w.Evidence}
	if e.noteLastChange(); e.report.LastChange != nil || e.report.Notes != nil {
		t.Errorf("without a finding: %+v", e.report)
	}
	w.Gaps = []string{"a fault"}
	report := Examine(w.Evidence)
	want := []string{
		"the last change was 'restart' by ana@pc, 3 hours ago, on s1 (unfinished)\nFor the others: drover history -i 'my inventory'",
		"the last change that succeeded was 'upgrade' by ana@pc, 8 hours ago, on s1 (succeeded)",
	}
	if !slices.Equal(last(report.Notes, 2), want) || report.LastChange.Command != "restart" {
		t.Errorf("got %q, %+v", report.Notes, report.LastChange)
	}
}
