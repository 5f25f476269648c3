package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// History is also the JSON form.
type History struct {
	Runs []history.Run `json:"runs"`
	// Earlier counts the older runs that are left out. Unread says why a server's copy is.
	Earlier int      `json:"earlier"`
	Unread  []string `json:"unread"`
}

// tableRow is a line of a table, whatever its cells hold.
func tableRow(cells ...string) string {
	return strings.Join(pick.Map(cells, func(cell string) string {
		return cmp.Or(strings.Join(strings.Fields(Printable(cell)), " "), "-")
	}), "\t")
}

func (h History) text(style styles) string {
	var out strings.Builder
	rows := []string{"STARTED (UTC)\tWHO\tCOMMAND\tCOMMIT\tOUTCOME\tTOOK\tGATES\tTOUCHED"}
	for _, run := range h.Runs {
		commit, took, outcome := "", "", string(run.Outcome)
		if run.Git != nil {
			commit = run.Git.String()
		}
		if !run.Ended.IsZero() {
			took = spellDuration(run.Ended.Sub(run.Started))
		}
		if run.Outcome == history.Failed && len(run.FailedTasks) > 0 {
			outcome += " at " + run.FailedTasks[0]
		}
		touched := slices.Concat(run.Hosts, pick.Map(run.Addons, func(name string) string { return "add-on " + name }))
		rows = append(rows, tableRow(run.Started.UTC().Format(time.DateTime), run.Who(), strings.TrimPrefix(run.Command, "drover "), commit,
			outcome, took, strings.Join(run.Gates, " "), words.List(touched)))
	}
	if len(h.Runs) == 0 {
		rows = []string{"No change is recorded."}
	}
	out.WriteString(words.Table(rows))
	if h.Earlier > 0 {
		fmt.Fprintln(&out, style.faint.Render(words.Count(h.Earlier, "earlier run")+" left out; --last 0 lists all."))
	}
	for _, unread := range h.Unread {
		fmt.Fprintln(&out, style.warning.Render("note:"), "a server's copy was not read:", firstLine(Printable(unread)))
	}
	return out.String()
}
