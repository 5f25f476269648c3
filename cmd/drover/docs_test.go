package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const repository = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`([^`\n]+)`")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// readFiles maps each file of the repository that matches to its text.
func readFiles(t *testing.T, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		if err != nil || paths == nil {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	pages := readFiles(t, "README.md", "docs/*.md")
	anchorOf := func(title string) string {
		return strings.ReplaceAll(regexp.MustCompile(`[^-\w ]`).ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	}
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), ""), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			titles := captures(heading, fencedBlock.ReplaceAllString(pages[target], ""))
			if _, err := os.Stat(target); err != nil ||
				anchor != "" && !slices.ContainsFunc(titles, func(title string) bool { return anchorOf(title) == anchor }) {
				t.Errorf("%s: broken link %s", path, match[0])
			}
		}
	}
}

func TestDocsNameRealCommands(t *testing.T) {
	var targets []string
	for _, makefile := range readFiles(t, "Makefile", "*/Makefile", "*/*.mk") {
		targets = append(targets, captures(regexp.MustCompile(`(?m)^([a-z0-9-]+):`), makefile)...)
	}
	root, makeCall := newRootCommand(), regexp.MustCompile(`(?m)^make ([a-z][-a-z0-9 ]*)`)
	for path, text := range readFiles(t, "README.md", "docs/*.md") {
		var code []string
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "sh" {
				continue
			}
			for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
				code = append(code, line)
				for _, args := range droverCalls(line) {
					if _, err := parseCall(args); err != nil {
						t.Errorf("%s: %s: %v", path, strings.TrimSpace(line), err)
					}
				}
			}
		}
		for _, span := range captures(codeSpan, fencedBlock.ReplaceAllString(text, "")) {
			code = append(code, span)
			for _, args := range droverCalls(span) {
				for _, word := range unknownWords(root, args[:slices.Index(append(args, "--"), "--")]) {
					t.Errorf("%s: `%s`: drover has no %s there", path, span, word)
				}
			}
		}
		for _, target := range strings.Fields(strings.Join(captures(makeCall, strings.Join(code, "\n")), " ")) {
			if !slices.Contains(targets, target) {
				t.Errorf("%s: no Makefile has the target %s", path, target)
			}
		}
	}
}

// unknownWords checks a command as running text names it: in part, and with alternatives such as add\|remove.
func unknownWords(cmd *cobra.Command, args []string) (unknown []string) {
	if len(args) > 0 && cmd.HasSubCommands() && 'a' <= args[0][0] && args[0][0] <= 'z' {
		for name := range strings.SplitSeq(args[0], `\|`) {
			if at := slices.IndexFunc(cmd.Commands(), func(c *cobra.Command) bool { return c.Name() == name }); at >= 0 {
				unknown = append(unknown, unknownWords(cmd.Commands()[at], args[1:])...)
			} else {
				unknown = append(unknown, name)
			}
		}
		return unknown
	}
	cmd.InitDefaultHelpFlag()
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && cmd.Flag(name) == nil && (len(name) != 1 || cmd.Flags().ShorthandLookup(name) == nil) {
			unknown = append(unknown, arg)
		}
	}
	return unknown
}
