package ui

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/markdown"
	"github.com/drover-rke2/drover/internal/pick"
)

// Markdown is the plan for a pull request: what matters most first, then each host's tasks.
func (p Plan) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "## drover plan\n\n%s\n", markdown.Text(p.headline()))
	section := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "\n### %s\n\n- %s\n", title, strings.Join(items, "\n- "))
		}
	}
	section("Destructive", pick.Map(p.Gates, func(g Gate) string {
		return markdown.Text(g.Loss) + " It needs " + markdown.Code("--confirm "+g.Phrase) + "."
	}))
	section("Left as they are", pick.Map(p.Held, func(h Hold) string { return markdown.Code(h.Host) + ": " + markdown.Text(h.Reason) }))
	section("Restarts", pick.Map(p.Restarts, func(r Restart) string {
		return markdown.Code(r.Host) + ": " + markdown.Text(strings.Join(r.Reasons, "; "))
	}))
	section("Notes", pick.Map(p.Notes, markdown.Text))

	shown := firstShown{}
	for _, part := range p.byHost() {
		fmt.Fprintf(&out, "\n### %s\n\n| Task | After | Why |\n|---|---|---|\n", markdown.Text(part.heading()))
		for _, task := range part.tasks {
			fmt.Fprintf(&out, "| %s | %s | %s |\n",
				markdown.Text(task.Title), markdown.Text(strings.Join(task.Needs, ", ")), markdown.Text(strings.Join(task.Reasons, "; ")))
		}
		for _, task := range part.tasks {
			for _, file := range task.Files {
				fmt.Fprintf(&out, "\n%s %s", file.Action, markdown.Code(file.Path))
				if other, same := shown.elsewhere(part.host, file); same {
					fmt.Fprintf(&out, ", as on %s\n", markdown.Text(other))
				} else {
					fmt.Fprintf(&out, "\n\n%s", markdown.Block("diff", file.Diff))
				}
			}
		}
	}
	p.writeObjectsMarkdown(&out)
	return Printable(out.String())
}

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Dot is the graph for Graphviz, with a box around each host's tasks.
func (p Plan) Dot() string {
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
	return out.String()
}
