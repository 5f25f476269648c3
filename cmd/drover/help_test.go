package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// allCommands lists cmd and all commands below it.
func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = append(all, allCommands(child)...)
		}
	}
	return all
}

var (
	substitution = regexp.MustCompile(`[$<]\(([^()]*)\)`)
	shellWord    = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
)

// droverCalls returns the arguments of each call of drover in a line of shell.
func droverCalls(line string) (calls [][]string) {
	for _, inner := range substitution.FindAllStringSubmatch(line, -1) {
		calls = append(calls, droverCalls(inner[1])...)
	}
	atStart, inCall := true, false
	for _, word := range shellWord.FindAllString(substitution.ReplaceAllString(line, "X"), -1) {
		switch {
		case word == "#":
			return calls
		case word == "|" || word == "&&" || word == "$" || word == "--" && !inCall || word[0] == '>':
			atStart, inCall = word[0] != '>', false
		case inCall:
			calls[len(calls)-1] = append(calls[len(calls)-1], strings.NewReplacer(`'`, "", `"`, "").Replace(word))
		case atStart && (word == "drover" || word == "bin/drover"):
			calls, inCall = append(calls, nil), true
		default:
			atStart = false
		}
	}
	return calls
}

// parseCall checks a command line as drover would before it runs anything.
func parseCall(args []string) (*cobra.Command, error) {
	cmd, rest, err := newRootCommand().Find(args)
	if err != nil {
		return nil, err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return nil, err
	}
	if help, _ := cmd.Flags().GetBool("help"); help {
		return cmd, nil
	}
	for _, err := range []error{cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()} {
		if err != nil {
			return nil, err
		}
	}
	return cmd, nil
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range allCommands(newRootCommand()) {
		shown := false
		for line := range strings.Lines(cmd.Example) {
			for _, args := range droverCalls(line) {
				called, err := parseCall(args)
				if err != nil {
					t.Errorf("%s: example %q: %v", cmd.CommandPath(), args, err)
					continue
				}
				shown = shown || !called.HasSubCommands() && strings.HasPrefix(called.CommandPath()+" ", cmd.CommandPath()+" ")
			}
		}
		if !shown {
			t.Errorf("no example of %s runs it", cmd.CommandPath())
		}
	}
}

func TestTheExampleCheckFindsMistakes(t *testing.T) {
	for line, want := range map[string]string{
		`drover id -i a --dry-run`:                               "unknown flag",
		`drover node delete a`:                                   "unknown command",
		`drover node add -i a`:                                   "NAME",
		`true && drover plan -o yaml | cat`:                      "use one of",
		`drover reset --confirm "reset:$(drover id --limit a)"`:  "unknown flag",
		`bin/lab exec -- bin/drover converge --wait-timeout ten`: "invalid",
	} {
		if _, err := parseCall(droverCalls(line)[0]); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
