package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/sample"
)

func TestSampleMakefileNamesRealCommandsAndPassesPhrases(t *testing.T) {
	makefile, err := sample.Files.ReadFile("Makefile")
	recipes := regexp.MustCompile(`(?m)^\t\$\(DROVER\)((?: [a-z][-a-z]*)+).*`).FindAllSubmatch(makefile, -1)
	if err != nil || len(recipes) == 0 {
		t.Fatalf("no recipes: %v", err)
	}
	for _, recipe := range recipes {
		words := strings.Fields(string(recipe[1]))
		if cmd, _, err := newRootCommand().Find(words); err != nil || !cmd.HasParent() || cmd.HasSubCommands() {
			t.Errorf("drover has no command %s", recipe[1])
		} else if gated := cmd.Flag("confirm") != nil; gated != strings.Contains(string(recipe[0]), "$(CONFIRM_FLAG)") {
			t.Errorf("%s: it must have $(CONFIRM_FLAG) just if the command takes --confirm", recipe[0])
		}
	}
}
