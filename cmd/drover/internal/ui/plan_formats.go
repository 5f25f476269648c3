package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/drover-rke2/drover/internal/markdown"
	"github.com/drover-rke2/drover/internal/pick"
)

// Markdown is the plan for a pull request. It says what the text says, and cuts no diff short.
func (p Plan) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "## drover plan\n\n%s\n", markdown.Text(strings.TrimSpace(p.headline()+" "+p.assurance())))
	section := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "\n### %s\n\n- %s\n", title, strings.Join(items, "\n- "))
		}
	}
	section("Destructive", pick.Map(p.losses(), func(g Gate) string {
		return markdown.Text(g.Loss) + " It needs " + markdown.Code("--confirm "+g.Phrase) + "."
	}))
	section("Restarts", pick.Map(p.disturbances(), entry.markdown))
	section("Left as they are", pick.Map(p.leftOut(), markdown.Text))
	section("Notes", pick.Map(p.Notes, markdown.Text))
	section("Steps", pick.Map(p.steps(false), entry.markdown))
	if p.Verbose {
		p.writeTasksMarkdown(&out)
	}
	p.writeObjectsMarkdown(&out)
	return Printable(out.String())
}

// markdown is an item of a list, without its bullet.
func (e entry) markdown() string {
	lines := []string{markdown.Text(e.text)}
	if len(e.diff) > 0 {
		lines = append(lines, strings.TrimSpace(markdown.Block("diff", strings.Join(e.diff, "\n"))))
	}
	for _, item := range append(pick.Map(e.parts, entry.markdown), pick.Map(e.causes, markdown.Text)...) {
		lines = append(lines, "- "+item)
	}
	return indent(strings.Join(lines, "\n"), "  ")
}

func (p Plan) writeTasksMarkdown(out io.Writer) {
	shown := firstShown{}
	for _, part := range p.byHost() {
		fmt.Fprintf(out, "\n### %s\n\n| Task | After | Why |\n|---|---|---|\n", markdown.Text(part.heading()))
		for _, task := range part.tasks {
			fmt.Fprintf(out, "| %s | %s | %s |\n",
				markdown.Text(task.Title), markdown.Text(strings.Join(task.Needs, ", ")), markdown.Text(strings.Join(task.Reasons, "; ")))
		}
		for _, task := range part.tasks {
			for _, file := range task.Files {
				fmt.Fprintf(out, "\n%s %s", file.Action, markdown.Code(file.Path))
				if other, same := shown.elsewhere(part.host, file); same {
					fmt.Fprintf(out, ", as on %s\n", markdown.Text(other))
				} else {
					fmt.Fprintf(out, "\n\n%s", markdown.Block("diff", file.Diff))
				}
			}
		}
	}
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
