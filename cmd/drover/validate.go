package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/markdown"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check an inventory, and report what carries over from Kubespray",
		Long: "validate reads the inventory as every other command does, and connects to nothing.\n" +
			"It reports all refusals at once, and ends with exit code 3 if there is one.\n\n" +
			"With --strict it also refuses a variable that nothing reads, and a file of variables that is passed over.\n" +
			"A variable that a template names is read.",
		Example: "  drover validate -i inventory\n  drover validate -i inventory -o markdown > migration.md",
	}
	source, output := addInventoryFlags(cmd), addOutputFlag(cmd, formatMarkdown)
	verbose := cmd.Flags().BoolP("verbose", "v", false, "also say what becomes of each variable")
	strict := cmd.Flags().Bool("strict", false, "refuse a variable that nothing reads, and suggest the nearest name")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		inv, err := source.load(cmd, contract.DerivedGroups())
		if err != nil {
			return err
		}
		translation := translateLoaded(inv)
		if *strict {
			refuseUnreadFiles(translation, inv)
			translation.RefuseUnread()
		}
		report := validation{translation, translation.Refusal() == nil}
		text := report.text(*verbose)
		switch output.format {
		case formatMarkdown:
			text = report.markdown()
		case formatText:
			for _, warning := range translation.Warnings() {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", strings.ReplaceAll(warning, "\n", "\n  "))
			}
			printError(cmd.ErrOrStderr(), translation.Refusal())
		}
		if err := output.print(report.json(), text); err != nil || report.valid {
			return err
		}
		return exit.Quiet(exit.Refused)
	}
	return cmd
}

// translateOffline reads the inventory without any host's facts. The inventory's own warnings join the findings.
func translateOffline(cmd *cobra.Command, source *inventoryFlags) (*contract.Translation, error) {
	inv, err := source.load(cmd, contract.DerivedGroups())
	if err != nil {
		return nil, err
	}
	return translateLoaded(inv), nil
}

func translateLoaded(inv *inventory.Inventory) *contract.Translation {
	translation := contract.Translate(inv, contract.Observed{})
	for _, warning := range inv.Warnings() {
		// The inventory warns of every group with nearly a known name, and the contract refuses those that do harm.
		refused := func(f contract.Finding) bool { return f.Variable == "" && f.Origin == warning.Origin.String() }
		if slices.ContainsFunc(translation.Of(contract.Refusal), refused) {
			continue
		}
		translation.Findings = append(translation.Findings,
			contract.Finding{Severity: contract.Warning, Origin: warning.Origin.String(), Reason: warning.Message})
	}
	return translation
}

func refuseUnreadFiles(translation *contract.Translation, inv *inventory.Inventory) {
	unread := inv.UnreadFiles()
	for i, f := range translation.Findings {
		if slices.ContainsFunc(unread, func(w inventory.Warning) bool { return w.Origin.String() == f.Origin && w.Message == f.Reason }) {
			translation.Findings[i].Severity = contract.Refusal
		}
	}
}

type validation struct {
	*contract.Translation
	valid bool
}

// outcomeHeadings lead each list of variables. Refused ones are told of in their findings.
var outcomeHeadings = map[contract.Outcome]string{
	contract.Carried:     "Carried over",
	contract.Adapted:     "Changes meaning: the intent is kept by other means, or under a premise",
	contract.NoEffect:    "Without effect: these can be removed",
	contract.Inactive:    "Inactive: these belong to something that is switched off",
	contract.Own:         "Your own: neither Kubespray nor drover reads these",
	contract.NotHonoured: "Not honoured",
}

func (v validation) verdict() string {
	switch refusals, warnings := len(v.Of(contract.Refusal)), len(v.Of(contract.Warning)); {
	case refusals > 0:
		return "The inventory is refused: " + words.Count(refusals, "refusal") + ", " + words.Count(warnings, "warning") + "."
	case warnings > 0:
		return "The inventory is valid, with " + words.Count(warnings, "warning") + "."
	}
	return "The inventory is valid."
}

func namesOf(usages []contract.Usage) []string {
	return pick.Map(usages, func(usage contract.Usage) string { return usage.Name })
}

func (v validation) text(verbose bool) string {
	var out strings.Builder
	for _, outcome := range contract.Outcomes {
		usages := v.With(outcome)
		if !verbose || len(usages) == 0 || outcomeHeadings[outcome] == "" {
			continue
		}
		fmt.Fprintf(&out, "%s\n", outcomeHeadings[outcome])
		for _, usage := range usages {
			fmt.Fprintf(&out, "  %s\n", strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", usage.Name, usage.Origin, usage.Note), ": "))
		}
		out.WriteString("\n")
	}
	for _, line := range v.Summary() {
		out.WriteString(line + "\n")
	}
	if own := v.With(contract.Own); !verbose && len(own) > 0 {
		out.WriteString("Your own:  " + words.List(namesOf(own)) + "\n")
	}
	for _, note := range v.Notes() {
		out.WriteString("Note:      " + note + "\n")
	}
	out.WriteString(v.verdict())
	if !verbose && len(v.Variables) > 0 {
		out.WriteString(" -v says what becomes of each variable.")
	}
	return out.String() + "\n"
}

func (v validation) markdown() string {
	var out strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			out.WriteString("| " + markdown.Text(cell) + " ")
		}
		out.WriteString("|\n")
	}
	head := func(title string, columns ...string) {
		fmt.Fprintf(&out, "\n### %s\n\n", title)
		row(columns...)
		out.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
	}
	fmt.Fprintf(&out, "## From Kubespray to drover\n\n**%s**\n\n%s", v.verdict(), markdown.Block("text", strings.Join(v.Summary(), "\n")))
	for _, note := range v.Notes() {
		out.WriteString("\n" + markdown.Text(note) + "\n")
	}
	for _, severity := range []contract.Severity{contract.Refusal, contract.Warning} {
		findings := v.Of(severity)
		if len(findings) > 0 {
			head(map[contract.Severity]string{contract.Refusal: "Refusals", contract.Warning: "Warnings"}[severity],
				"Where", "What", "Why", "Instead")
		}
		for _, f := range findings {
			row(f.Origin, f.Subject(), f.Reason, f.Instead)
		}
	}
	for _, outcome := range []contract.Outcome{contract.Adapted, contract.NoEffect, contract.Carried, contract.Inactive, contract.Own} {
		usages := v.With(outcome)
		switch {
		case len(usages) == 0:
		case outcome == contract.Inactive || outcome == contract.Own:
			fmt.Fprintf(&out, "\n### %s\n\n%s\n", outcomeHeadings[outcome], markdown.Text(strings.Join(namesOf(usages), ", ")))
		default:
			head(outcomeHeadings[outcome], "Variable", "Where", "With drover")
			for _, usage := range usages {
				row(usage.Name, usage.Origin, usage.Note)
			}
		}
	}
	return out.String()
}

func (v validation) json() any {
	type node struct {
		Host string `json:"host"`
		Name string `json:"name"`
		Role string `json:"role"`
	}
	nodes := pick.Map(v.Cluster.Nodes, func(n *spec.Node) node { return node{n.Host, n.Name, n.Role.String()} })
	version := cmp.Or(v.Cluster.Release.Version, v.Cluster.Release.Kubernetes).OrEmpty()
	return struct {
		Valid     bool               `json:"valid"`
		Cluster   string             `json:"cluster"`
		Version   string             `json:"version,omitempty"`
		Nodes     []node             `json:"nodes"`
		Findings  []contract.Finding `json:"findings"`
		Variables []contract.Usage   `json:"variables"`
	}{v.valid, v.Cluster.Name, version, nodes, v.Findings, append([]contract.Usage{}, v.Variables...)}
}
