package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/importer"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/sample"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --out DIR",
		Short: "Turn an inventory of the lablabs role or of rke2-ansible into a repository for drover",
		Long: `Import writes a repository that describes the same cluster in drover's variables, and says what became of each old one.
It connects to nothing, changes nothing of the old inventory, and overwrites nothing. Vault values stay encrypted.

Run it where you ran ansible-playbook. If the playbook sets variables too, name it with --playbook.`,
		Example: "  drover import -i inventory --out ../my-cluster\n" +
			"  drover import -i hosts.ini --playbook site.yml --vault-password-file .vault-password --out ../my-cluster",
		Args: cobra.NoArgs,
	}
	flags, output := addInventoryFlags(cmd), addOutputFlag(cmd)
	out := cmd.Flags().String("out", "", "write the repository into this `folder`")
	playbook := cmd.Flags().String("playbook", "", "also read the variables of the play that runs the role, in this `file`")
	role := cmd.Flags().String("role", "", "the role's `name`, lablabs or rke2-ansible, if the inventory does not tell")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "also say what becomes of each variable")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *out == "":
			return exit.Refusef("no folder was given for the new repository\nName one with --out.")
		case *role != "" && !slices.Contains(table.RKE2Roles, table.RKE2Role(*role)):
			return exit.Refusef("--role must be lablabs or rke2-ansible, and is %q", *role)
		}
		source, err := readImportSource(cmd, flags, *playbook, *out)
		if err != nil {
			return err
		}
		source.Role = table.RKE2Role(*role)
		frame, err := sample.Layout{Version: droverVersion()}.Frame()
		if err != nil {
			return err
		}
		report, err := importer.Import(source, frame, *out)
		if err != nil {
			return exit.Refuse(err)
		}
		return output.print(report, importText(report, *out, *verbose, *playbook != ""))
	}
	return cmd
}

func readImportSource(cmd *cobra.Command, flags *inventoryFlags, playbook, out string) (source importer.Source, err error) {
	if source.Playbook.Dir = "."; playbook != "" {
		if source.Playbook, err = importer.ReadPlaybook(playbook); err != nil {
			return source, exit.Refuse(err)
		}
	}
	flags.extraVars, flags.playbookDir = slices.Concat(source.Playbook.ExtraVars, flags.extraVars), source.Playbook.Dir
	if source.Inventory, err = flags.load(cmd, nil); err != nil {
		return source, err
	}
	printWarnings(cmd, source.Inventory.Warnings())
	source.Passwords = flags.passwords
	// The user's and the machine's settings hold in the new repository too.
	if _, err := os.Stat("ansible.cfg"); err == nil {
		source.Config = flags.config
	}
	sources := flags.sources
	if len(sources) == 0 {
		sources = flags.config.Inventory
	}
	for _, dir := range append(source.Inventory.Folders(), source.Playbook.Dir) {
		sources = append(slices.Clip(sources), filepath.Join(dir, "group_vars"), filepath.Join(dir, "host_vars"))
	}
	for _, folder := range sources {
		if liesIn(out, inventory.ExpandPath(folder)) {
			return source, exit.Refusef("%s lies in the inventory %s, where Ansible would read its files\nChoose a folder beside it.", out, folder)
		}
	}
	return source, nil
}

// liesIn reports whether a path, which need not exist, is a folder or below it, whichever links name that folder.
func liesIn(path, folder string) bool {
	outer, _ := os.Stat(folder)  // what is missing is the same as nothing
	path, _ = filepath.Abs(path) // without a working folder, nothing was loaded
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, _ := os.Stat(path); os.SameFile(info, outer) {
			return true
		}
	}
	return false
}

var fateHeadings = []struct {
	fate  table.Fate
	words string
}{
	{table.Translated, "translated"}, {table.WithoutEffect, "without effect"}, {table.NotCarriedOver, "not carried over"},
	{importer.Own, "your own or Ansible's"},
}

func importText(report *importer.Report, dir string, verbose, sawPlaybook bool) string {
	var out strings.Builder
	section := func(heading string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "\n%s\n", heading)
		}
		for _, item := range items {
			fmt.Fprintf(&out, "  %s\n", strings.ReplaceAll(item, "\n", "\n    "))
		}
	}
	fmt.Fprintf(&out, "Wrote %s into %s, for %s and %s of %s.\n", words.Count(len(report.Files), "file"), dir,
		words.Count(len(report.Servers), "server"), words.Count(len(report.Agents), "agent"), report.Role.Title())
	var counts []string
	for _, heading := range fateHeadings {
		variables := pick.Where(report.Variables, func(v importer.Variable) bool { return v.Fate == heading.fate })
		if counts = append(counts, fmt.Sprintf("%d %s", len(variables), heading.words)); verbose {
			section("Variables: "+heading.words, pick.Map(variables, func(v importer.Variable) string {
				return strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", v.Name, v.Origin, v.Note), ": ")
			}))
		}
	}
	if !verbose {
		fmt.Fprintf(&out, "Variables: %s. -v says what becomes of each.\n", strings.Join(counts, ", "))
	}
	section("To review", report.Review)
	findings := &contract.Translation{Findings: report.Findings}
	section("Warnings on the new inventory", findings.Warnings())
	section("To correct in the new inventory, which drover refuses until then",
		pick.Map(findings.Of(contract.Refusal), contract.Finding.String))
	if !sawPlaybook {
		out.WriteString("\nVariables that the playbook sets were not read. If it has any, import again with --playbook.\n")
	}
	fmt.Fprintf(&out, "\nStop running the role. Then, in %s:\n  drover plan\n  drover converge\n", dir)
	return out.String()
}
