package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/words"
)

// mostFindings bounds the rows of hosts that pass one check with differing values.
const mostFindings = 4

type Preflight struct{ preflight.Report }

// text has one table, in which hosts with the same result share a row, and then each problem with its remedy.
func (report Preflight) text(style styles) string {
	var out strings.Builder
	rows := []string{"CHECK\tRESULT\tFOUND\tHOSTS"}
	for _, row := range foldPassing(report.Results) {
		hosts := cmp.Or(words.List(row.Hosts), "-")
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", row.Check, row.Level, Printable(row.Found), Printable(hosts)))
	}
	fmt.Fprintln(&out, words.Table(rows))
	for _, kind := range []struct {
		level preflight.Level
		style lipgloss.Style
	}{{preflight.Note, style.faint}, {preflight.Warning, style.warning}, {preflight.Unreachable, style.bad}, {preflight.Refused, style.bad}} {
		for _, result := range report.At(kind.level) {
			fmt.Fprintln(&out, kind.style.Render(string(kind.level)+":"), indent(Printable(result.String()), "  "))
		}
	}
	if problems := len(report.At(preflight.Refused)) + len(report.At(preflight.Unreachable)); problems > 0 {
		fmt.Fprintln(&out, style.bad.Render("Preflight failed: "+words.Count(problems, "problem")+"."))
	} else {
		warnings := words.Count(len(report.At(preflight.Warning)), "warning")
		fmt.Fprintln(&out, style.good.Render("Preflight passed on "+words.Count(report.Hosts, "host")+", with "+warnings+"."))
	}
	return out.String()
}

// foldPassing keeps the table short for many hosts, whose free disk, say, all differs.
func foldPassing(results []preflight.Result) []preflight.Result {
	var rows []preflight.Result
	passing, last := map[string]int{}, map[string]int{}
	for _, result := range results {
		if result.Level == preflight.OK {
			if passing[result.Check]++; passing[result.Check] > mostFindings {
				row := &rows[last[result.Check]]
				row.Found, row.Hosts = "others; see -o json", slices.Concat(row.Hosts, result.Hosts)
				continue
			}
			last[result.Check] = len(rows)
		}
		rows = append(rows, result)
	}
	return rows
}
