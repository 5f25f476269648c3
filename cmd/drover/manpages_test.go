package main

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

var (
	manDir     = flag.String("man-dir", "", "keep the man pages in this folder, as make dist does")
	manVersion = flag.String("man-version", "devel", "the version in the man pages' footer")
)

// TestManPages writes a page for each command. Where there is a groff, each must render without a warning and say all that the help says.
func TestManPages(t *testing.T) {
	dir := cmp.Or(*manDir, t.TempDir())
	root := newRootCommand()
	root.DisableAutoGenTag = true
	for _, cmd := range allCommands(root) {
		prepareManPage(cmd)
	}
	if err := doc.GenManTree(root, &doc.GenManHeader{Source: "drover " + *manVersion, Manual: "drover manual"}, dir); err != nil {
		t.Fatal(err)
	}
	_, noGroff := exec.LookPath("groff")
	for _, cmd := range allCommands(newRootCommand()) {
		page := filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1")
		if cmd.Name() == "help" {
			continue
		}
		if _, err := os.Stat(page); err != nil {
			t.Error(err)
		} else if noGroff == nil {
			checkManPage(t, cmd, page)
		}
	}
}

func checkManPage(t *testing.T, cmd *cobra.Command, page string) {
	var warnings strings.Builder
	groff := exec.Command("groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=500n", page)
	groff.Stderr = &warnings
	rendered, err := groff.Output()
	if err != nil || warnings.Len() > 0 {
		t.Errorf("groff %s: %v\n%s", page, err, &warnings)
	}
	texts := []string{cmd.Short, cmd.Long, cmd.Example}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, usage := pflag.UnquoteUsage(f); !f.Hidden {
			texts = append(texts, "--"+f.Name, usage)
		}
	})
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, text := range texts {
		if !strings.Contains(oneLine(string(rendered)), oneLine(text)) {
			t.Errorf("%s lacks %q", filepath.Base(page), text)
		}
	}
}

// prepareManPage turns a command's help, which is plain text, into the Markdown that cobra's generator takes it for.
func prepareManPage(cmd *cobra.Command) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "#", `\#`).Replace
	indented := regexp.MustCompile(`(?m)(^[ \t]+\S.*\n?)+`)
	var long strings.Builder
	description := cmp.Or(cmd.Long, cmd.Short+".")
	blocks := indented.FindAllString(description, -1)
	for i, prose := range indented.Split(description, -1) {
		long.WriteString(escape(prose))
		if i < len(blocks) {
			long.WriteString("\n```\n" + strings.TrimSuffix(blocks[i], "\n") + "\n```\n")
		}
	}
	// The generator's own list of options shows defaults where the help names values, as in --limit=[].
	long.WriteString("\n\n# OPTIONS\n")
	cmd.InitDefaultHelpFlag()
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		f.Hidden = true
		value, usage := pflag.UnquoteUsage(f)
		term := "**--" + f.Name + "**"
		if f.Shorthand != "" {
			term = "**-" + f.Shorthand + "**, " + term
		}
		if f.NoOptDefVal == "" {
			term += " *" + value + "*"
		}
		if !slices.Contains([]string{"", "[]", "0", "0s", "false"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		long.WriteString("\n" + term + "\n: " + escape(usage) + "\n")
	})
	cmd.Use, cmd.Long = cmd.Use+" [flags]", long.String()
}
