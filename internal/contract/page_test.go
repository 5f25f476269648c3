package contract

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/contract/table"
)

const pageIntroduction = `# Compatibility with Kubespray

<!-- Generated from internal/contract/table by: go test ./internal/contract -update -->

This page answers for %d variables, %d tags, and the playbooks and roles of Kubespray 2.20 to 2.32.
'drover explain NAME' gives one answer with its type and default, and 'drover validate' gives those for an inventory.
[variables.md](variables.md) says how values are read.

| Class | Meaning |
|---|---|
| supported | It means the same. |
| adapter | Its intent is kept, by other means. |
| conditional | It holds under the premise that its row states. |
| unsupported | It cannot be honoured. Kubespray’s default is accepted; the row says what another value leads to. |

A name with a '*' covers each of Kubespray’s names that has no row of its own. A variable whose condition does not hold is
inactive, and is never evaluated. "Always written" marks a variable whose Kubespray default is written when it is unset;
for other variables with a target, nothing is written and the default of RKE2 or its chart counts.
`

func TestCompatibilityPageIsCurrent(t *testing.T) {
	var page strings.Builder
	fmt.Fprintf(&page, strings.ReplaceAll(pageIntroduction, "'", "`"), len(table.Variables()), len(tagNames()))
	cell := strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;").Replace
	row := func(names []string, class table.Class, cells ...string) {
		fmt.Fprintf(&page, "| `%s` | %s |", strings.Join(names, "`, `"), class)
		for _, text := range cells {
			page.WriteString(" " + cell(text) + " |")
		}
		page.WriteString("\n")
	}
	head := func(title string, columns ...string) {
		fmt.Fprintf(&page, "\n## %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
	}

	head("Playbooks", "Playbook", "Class", "With drover")
	for _, playbook := range table.Playbooks {
		row([]string{playbook.Name}, playbook.Class, playbook.Effect)
	}
	head("Tags", "Tags", "Class", "With drover", "Can be skipped alone")
	for _, tag := range table.Tags {
		row(tag.Names, tag.Class, tag.Effect, map[bool]string{true: "no", false: "yes"}[tag.Part])
	}
	head("Roles", "Roles", "Class", "With drover")
	for _, role := range table.Roles {
		row(role.Names, role.Class, role.Effect)
	}
	var topics []string
	for _, r := range table.Rows() {
		topics = appendNew(topics, r.Topic)
	}
	for _, topic := range topics {
		head("Variables: "+topic, "Variables", "Class", "With drover", "Active when")
		for _, r := range table.Rows() {
			if r.Topic == topic {
				row(r.Names, r.Class, rowText(r), r.Condition())
			}
		}
	}
	golden(t, "../../docs/compatibility.md", page.String())
}

func rowText(r *table.Row) string {
	parts := []string{r.Description()}
	if r.Always {
		parts = append(parts, "Always written.")
	}
	if len(r.Choices) > 0 {
		lead := map[bool]string{true: "One of: ", false: "Also accepted: "}[r.Handling == table.Translate]
		parts = append(parts, lead+strings.Join(r.Choices, ", ")+".")
	}
	if r.Class == table.Unsupported || r.Handling == table.RefuseIfChanged {
		parts = append(parts,
			map[table.Handling]string{table.Ignore: "No effect.", table.WarnIfChanged: "A warning.", table.RefuseIfChanged: "Refused."}[r.Handling])
	}
	parts = slices.DeleteFunc(append(parts, r.Instead), func(part string) bool { return part == "" })
	if len(parts) > 1 && !strings.HasSuffix(parts[0], ".") {
		parts[0] += "."
	}
	return strings.Join(parts, " ")
}
