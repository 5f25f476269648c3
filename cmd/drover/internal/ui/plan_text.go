package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// text has the plan host by host, and ends with what matters most.
func (p Plan) text(style styles) string {
	var out strings.Builder
	shown := firstShown{}
	for _, part := range p.byHost() {
		fmt.Fprintln(&out, style.strong.Render(Printable(part.heading())))
		for _, task := range part.tasks {
			fmt.Fprintf(&out, "  %s  %s\n", Printable(task.Title), style.faint.Render("["+Printable(task.ID)+"]"))
			if len(task.Needs) > 0 {
				fmt.Fprintf(&out, "    after: %s\n", Printable(words.List(task.Needs)))
			}
			for _, reason := range task.Reasons {
				// A file's own line says as much.
				if !slices.ContainsFunc(task.Files, func(file FileDiff) bool { return file.Diff != "" && strings.HasPrefix(reason, file.Path+" ") }) {
					fmt.Fprintf(&out, "    why: %s\n", indent(Printable(reason), "         "))
				}
			}
			for _, file := range task.Files {
				writeFileText(&out, style, file, part.host, shown)
			}
			writeObjectsText(&out, style, task.Objects)
		}
		out.WriteString("\n")
	}
	for _, restart := range p.Restarts {
		fmt.Fprintf(&out, "%s %s\n", style.warning.Render("restart:"), Printable(restart.Host+": "+strings.Join(restart.Reasons, "; ")))
	}
	for _, note := range p.Notes {
		fmt.Fprintf(&out, "%s %s\n", style.warning.Render("note:"), indent(Printable(note), "  "))
	}
	for _, gate := range p.Gates {
		fmt.Fprintf(&out, "%s %s\n", style.bad.Render("destructive:"), indent(Printable(gate.Loss+"\nIt needs --confirm "+gate.Phrase), "  "))
	}
	fmt.Fprintln(&out, style.strong.Render(p.headline()))
	return out.String()
}

func writeFileText(out io.Writer, style styles, file FileDiff, host string, shown firstShown) {
	head := "    " + file.Action + " " + file.Path
	if file.Mode != "" {
		head += " (" + file.Mode + ")"
	}
	if other, same := shown.elsewhere(host, file); same {
		fmt.Fprintln(out, Printable(head+", as on "+other))
		return
	}
	fmt.Fprintln(out, Printable(head))
	writeDiffText(out, style, file.Diff)
}

func writeDiffText(out io.Writer, style styles, diff string) {
	for line := range strings.Lines(diff) {
		line = Printable(strings.TrimSuffix(line, "\n"))
		switch {
		case strings.HasPrefix(line, "+"):
			line = style.good.Render(line)
		case strings.HasPrefix(line, "-"):
			line = style.bad.Render(line)
		case strings.HasPrefix(line, "@@"):
			line = style.faint.Render(line)
		}
		fmt.Fprintln(out, "      "+line)
	}
}

// Disturbances is the summary that comes before the question whether to go ahead.
func (p Plan) Disturbances() string {
	var lines []string
	for _, task := range p.Tasks {
		if plan.Kind(task.Kind).Disturbs() {
			lines = append(lines, fmt.Sprintf("%s %s: %s", task.Kind, task.Host, strings.Join(task.Reasons, "; ")))
		}
	}
	lines = words.Cap(lines, 30)
	for _, note := range p.Notes {
		lines = append(lines, "note: "+note)
	}
	for _, gate := range p.Gates {
		lines = append(lines, "destructive: "+gate.Loss)
	}
	return strings.Join(append(lines, p.headline()), "\n")
}
