package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/lipgloss"

	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/words"
)

// mostFindings bounds the rows of hosts that pass one check with differing values.
const mostFindings = 4

// Preflight is the report of preflight as a result.
type Preflight struct{ preflight.Report }

// WriteText prints one table, in which hosts with the same result share a row, and then each problem with its remedy.
func (report Preflight) WriteText(w io.Writer) error {
	style := stylesFor(w)
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHECK\tRESULT\tFOUND\tHOSTS")
	for _, row := range foldPassing(report.Results) {
		hosts := words.List(row.Hosts)
		if len(row.Hosts) == 0 {
			hosts = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Check, row.Level, Printable(row.Found), Printable(hosts))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	out.WriteString("\n")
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
		fmt.Fprintln(&out, style.good.Render("Preflight passed on "+words.Count(report.Hosts,
			"host")+", with "+words.Count(len(report.At(preflight.Warning)), "warning")+"."))
	}
	_, err := io.WriteString(w, out.String())
	return err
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
