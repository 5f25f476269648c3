package doctor

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/words"
)

// noteLastChange names what drover last did to a cluster that has a fault. A run that did not succeed may only have
// met the fault, so the last one that did succeed is named too.
func (e *exam) noteLastChange() {
	if len(e.report.Findings) == 0 {
		return
	}
	for _, run := range slices.Backward(e.History) {
		switch {
		case run.Routine:
			continue
		case e.report.LastChange == nil:
			e.report.LastChange = &run
			e.note("the last change was %s\nFor the others: %s", e.spellRun(run), e.drover("history").Line)
		case run.Outcome == history.Succeeded:
			e.note("the last change that succeeded was %s", e.spellRun(run))
		}
		if run.Outcome == history.Succeeded {
			return
		}
	}
}

func (e *exam) spellRun(run history.Run) string {
	text := fmt.Sprintf("'%s' by %s, %s ago", run.Command, run.Who(), span(e.Now.Sub(run.Started)))
	if run.Git != nil {
		text += ", at commit " + run.Git.String()
	}
	if touched := slices.Concat(run.Hosts, prefixed("the add-on ", run.Addons)); len(touched) > 0 {
		text += ", on " + words.List(touched)
	}
	return text + " (" + string(run.Outcome) + ")"
}
