package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Summary is how a run went, without secrets. It is also the JSON form.
type Summary struct {
	ClusterID string `json:"cluster_id"`
	Version   string `json:"version"`
	// OK says that all was done; Changed, that a task which changes something was started.
	OK      bool         `json:"ok"`
	Changed bool         `json:"changed"`
	Seconds float64      `json:"seconds"`
	Tasks   []TaskResult `json:"tasks"`
	Held    []Hold       `json:"held"`
	Result  Result       `json:"result,omitempty"`
	// Timings are set for --timings.
	Timings Timings `json:"timings,omitempty"`
}

// Result is what an operation has to report besides its tasks. It is also the JSON form.
type Result interface {
	text(styles) string
}

// Text spells a result, in colour if that suits w.
func Text(result Result, w io.Writer) string { return result.text(stylesFor(w)) }

type TaskResult struct {
	ID      string         `json:"id"`
	Kind    plan.Kind      `json:"kind"`
	Host    string         `json:"host,omitempty"`
	Title   string         `json:"title"`
	Outcome engine.Outcome `json:"outcome"`
	Seconds float64        `json:"seconds"`
	Error   string         `json:"error,omitempty"`
	// Cause is the ID of the failed task for whose sake this one was skipped.
	Cause string `json:"cause,omitempty"`
}

// NewSummary takes the report of a plan's run, which took that long.
func NewSummary(p *plan.Plan, report *engine.Report, took time.Duration, masker *secret.Masker) Summary {
	summary := Summary{
		ClusterID: p.ClusterID, Version: p.Version.OrEmpty(), OK: report.Err() == nil && len(p.Held) == 0,
		Seconds: seconds(took), Tasks: []TaskResult{}, Held: holdsOf(p, masker),
	}
	for i, result := range report.Results {
		task := TaskResult{
			ID: result.ID, Kind: p.Tasks[i].Kind, Host: result.Host, Title: masker.Mask(result.Title),
			Outcome: result.Outcome, Seconds: seconds(result.Ended.Sub(result.Started)), Cause: result.Cause,
		}
		if result.Err != nil {
			task.Error = masker.Mask(result.Err.Error())
		}
		summary.Changed = summary.Changed || (!result.Started.IsZero() && !task.Kind.OnlyWaits())
		summary.Tasks = append(summary.Tasks, task)
	}
	return summary
}

// text has a line for each kind of thing that was done, and one for the whole.
func (s Summary) text(style styles) string {
	var out strings.Builder
	var titles []string
	hosts := map[string][]string{}
	counts := map[engine.Outcome]int{}
	for _, task := range s.Tasks {
		counts[task.Outcome]++
		if task.Outcome != engine.Succeeded || !task.Kind.Notable() {
			continue
		}
		titles = pick.Add(titles, task.Title)
		if task.Host != "" {
			hosts[task.Title] = append(hosts[task.Title], task.Host)
		}
	}
	for _, title := range titles {
		if len(hosts[title]) > 0 {
			title += ": " + words.List(hosts[title])
		}
		fmt.Fprintln(&out, style.good.Render("✓"), Printable(title))
	}

	if s.Result != nil {
		out.WriteString(s.Result.text(style))
	}
	var parts []string
	for _, outcome := range []engine.Outcome{engine.Failed, engine.Skipped, engine.Interrupted} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	if len(s.Held) > 0 {
		parts = append(parts, words.Count(len(s.Held), "host")+" left out")
	}
	done := words.Count(counts[engine.Succeeded], "task") + " done"
	if len(s.Tasks) == 0 {
		done = "nothing to do"
	}
	took := spellDuration(time.Duration(s.Seconds * float64(time.Second)))
	fmt.Fprintln(&out, style.strong.Render(fmt.Sprintf("%s: %s (%s).",
		nameCluster(s.ClusterID, s.Version), strings.Join(append([]string{done}, parts...), ", "), took)))
	return out.String()
}
