package ui

import (
	"fmt"
	"io"
	"strings"
)

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// WriteDot prints the graph for Graphviz, with a box around each host's tasks.
func (p Plan) WriteDot(w io.Writer) error {
	quote := func(text string) string { return `"` + dotEscaper.Replace(Printable(text)) + `"` }
	var out strings.Builder
	fmt.Fprintf(&out, "digraph plan {\n  label=%s;\n  rankdir=LR;\n  node [shape=box];\n", quote(p.headline()))
	for i, part := range p.byHost() {
		fmt.Fprintf(&out, "  subgraph cluster_%d {\n    label=%s;\n", i, quote(part.heading()))
		for _, task := range part.tasks {
			fmt.Fprintf(&out, "    %s [label=%s, tooltip=%s];\n", quote(task.ID), quote(task.Title), quote(strings.Join(task.Reasons, "\n")))
		}
		out.WriteString("  }\n")
	}
	for _, task := range p.Tasks {
		for _, need := range task.Needs {
			fmt.Fprintf(&out, "  %s -> %s;\n", quote(need), quote(task.ID))
		}
	}
	out.WriteString("}\n")
	_, err := io.WriteString(w, out.String())
	return err
}
