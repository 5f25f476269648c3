package ui

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/doctor"
	"github.com/drover-rke2/drover/internal/words"
)

const mostSymptoms = 6

type Diagnosis struct{ doctor.Report }

// text has each finding with its evidence and its next command, then the notes.
func (d Diagnosis) text(style styles) string {
	var out strings.Builder
	rows := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&out, "   %s %s\n", style.faint.Render(fmt.Sprintf("%-9s", label)), indent(Printable(line), strings.Repeat(" ", 13)))
			label = ""
		}
	}
	for i, f := range d.Findings {
		fmt.Fprintf(&out, "%d. %s %s\n", i+1, style.strong.Render(Printable(f.Subject)), style.bad.Render("["+string(f.Code)+"]"))
		rows("cause:", f.Cause)
		rows("evidence:", f.Evidence...)
		rows("explains:", words.Cap(f.Explains, mostSymptoms)...)
		rows("remedy:", f.Remedy)
		if f.Next.Host == "" {
			rows("next:", f.Next.Line)
		} else {
			rows("next:", "as root on "+f.Next.Host+":", f.Next.Line)
		}
		out.WriteString("\n")
	}
	for _, note := range d.Notes {
		fmt.Fprintln(&out, style.warning.Render("note:"), indent(Printable(note), "  "))
	}
	switch len(d.Findings) {
	case 0:
		fmt.Fprintln(&out, style.good.Render("No findings in cluster "+d.ClusterID+"."))
	case 1:
		fmt.Fprintln(&out, style.bad.Render("1 finding."))
	default:
		fmt.Fprintln(&out, style.bad.Render(words.Count(len(d.Findings), "finding")+". Causes come first, so begin at the top."))
	}
	return out.String()
}
