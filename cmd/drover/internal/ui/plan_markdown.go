package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/drover-rke2/drover/internal/markdown"
)

// WriteMarkdown prints the plan for a pull request: what matters most first, then each host's tasks.
func (p Plan) WriteMarkdown(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## drover plan\n\n%s\n", markdown.Text(p.headline()))
	section := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "\n### %s\n\n- %s\n", title, strings.Join(items, "\n- "))
		}
	}
	section("Destructive", each(p.Gates, func(g Gate) string {
		return markdown.Text(g.Loss) + " It needs " + markdown.Code("--confirm "+g.Phrase) + "."
	}))
	section("Left as they are", each(p.Held, func(h Hold) string { return markdown.Code(h.Host) + ": " + markdown.Text(h.Reason) }))
	section("Restarts", each(p.Restarts, func(r Restart) string {
		return markdown.Code(r.Host) + ": " + markdown.Text(strings.Join(r.Reasons, "; "))
	}))
	section("Notes", each(p.Notes, markdown.Text))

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
	_, err := io.WriteString(w, Printable(out.String()))
	return err
}

func each[T any](items []T, spell func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(item)
	}
	return texts
}
