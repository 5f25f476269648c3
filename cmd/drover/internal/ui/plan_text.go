package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/drover-rke2/drover/internal/words"
)

// The short plan has at most this many lines of one diff, and this many parts or causes of one step.
const (
	mostDiffLines = 20
	mostParts     = 15
)

// text begins with what matters most. The steps follow, or with Verbose each host's tasks.
func (p Plan) text(style styles) string {
	var out strings.Builder
	p.writeHead(&out, style)
	switch {
	case len(p.Tasks) == 0:
	case p.Verbose:
		p.writeTasks(&out, style)
	default:
		out.WriteString("\n")
		for _, step := range p.steps(true) {
			fmt.Fprintln(&out, style.strong.Render(Printable(step.text)))
			step.writeDetails(&out, style, "  ")
		}
		fmt.Fprintf(&out, "\n%s\n", style.faint.Render(moreWithVerbose))
	}
	return out.String()
}

const moreWithVerbose = "-v shows each host's tasks, with their order and whole diffs."

// Head is what comes before the question whether to go ahead.
func (p Plan) Head() string {
	var out strings.Builder
	p.writeHead(&out, stylesFor(&out))
	return strings.TrimSpace(out.String())
}

func (p Plan) writeHead(out io.Writer, style styles) {
	fmt.Fprintln(out, style.strong.Render(p.headline()))
	for _, gate := range p.losses() {
		fmt.Fprintf(out, "%s %s\n", style.bad.Render("destructive:"), indent(Printable(gate.Loss+"\nIt needs --confirm "+gate.Phrase), "  "))
	}
	if assurance := p.assurance(); assurance != "" {
		fmt.Fprintln(out, assurance)
	}
	for _, e := range p.disturbances() {
		fmt.Fprintln(out, style.warning.Render(Printable(e.text)))
		e.writeDetails(out, style, "  ")
	}
	for _, hosts := range p.leftOut() {
		fmt.Fprintf(out, "%s %s\n", style.warning.Render("left out:"), indent(Printable(hosts), "  "))
	}
	for _, note := range p.Notes {
		fmt.Fprintf(out, "%s %s\n", style.warning.Render("note:"), indent(Printable(note), "  "))
	}
}

func (e entry) writeDetails(out io.Writer, style styles, margin string) {
	writeDiffText(out, style, margin, strings.Join(words.Cap(e.diff, mostDiffLines), "\n"))
	for i, part := range e.parts {
		if i == mostParts {
			fmt.Fprintf(out, "%sand %d more\n", margin, len(e.parts)-i)
			break
		}
		fmt.Fprintln(out, margin+strings.ReplaceAll(Printable(part.text), "\n", "\n  "+margin))
		part.writeDetails(out, style, margin+"  ")
	}
	writeCausesText(out, style, margin, words.Cap(e.causes, mostParts))
}

func writeCausesText(out io.Writer, style styles, margin string, causes []string) {
	for _, cause := range causes {
		fmt.Fprintln(out, margin+style.busy.Render(Printable(cause)))
	}
}

func (p Plan) writeTasks(out io.Writer, style styles) {
	const margin = "      "
	shown := firstShown{}
	for _, part := range p.byHost() {
		fmt.Fprintf(out, "\n%s\n", style.strong.Render(Printable(part.heading())))
		for _, task := range part.tasks {
			fmt.Fprintf(out, "  %s  %s\n", Printable(task.Title), style.faint.Render("["+Printable(task.ID)+"]"))
			if len(task.Needs) > 0 {
				fmt.Fprintf(out, "    after: %s\n", Printable(words.List(task.Needs)))
			}
			for _, reason := range task.Reasons {
				if !task.fileSays(reason) {
					fmt.Fprintf(out, "    why: %s\n", indent(Printable(reason), "         "))
					writeCausesText(out, style, margin, spellCauses(task.causesOf(reason), false))
				}
			}
			writeCausesText(out, style, "    ", spellCauses(task.causesOf(""), true))
			for _, file := range task.Files {
				if other, same := shown.elsewhere(part.host, file); same {
					fmt.Fprintln(out, Printable("    "+file.head()+", as on "+other))
				} else {
					fmt.Fprintln(out, Printable("    "+file.head()))
					writeDiffText(out, style, margin, file.Diff)
				}
				writeCausesText(out, style, margin, spellCauses(task.causesOf(file.Path), true))
			}
			for _, object := range task.Objects {
				fmt.Fprintln(out, "    "+indent(Printable(objectHead(object)), margin))
				writeDiffText(out, style, margin, object.Diff)
			}
		}
	}
}

func writeDiffText(out io.Writer, style styles, margin, diff string) {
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
		fmt.Fprintln(out, margin+line)
	}
}
