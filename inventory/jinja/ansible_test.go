package jinja

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// variables is a Mapping over a Go map. An error among its values is returned as one.
type variables map[string]any

func (v variables) Lookup(name string) (any, bool, error) {
	value, ok := v[name]
	if err, failed := value.(error); failed {
		return nil, false, err
	}
	return value, ok, nil
}

func (v variables) Keys() []string { return slices.Sorted(maps.Keys(v)) }

func render(text string, env Env) (Result, error) {
	parsed, err := Parse(text)
	if err != nil {
		return Result{}, err
	}
	return parsed.Render(env)
}

func mustRender(tb testing.TB, text string, vars variables) any {
	tb.Helper()
	result, err := render(text, Env{Vars: vars})
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	return result.Value
}

func asJSON(tb testing.TB, value any) string {
	tb.Helper()
	return mustRender(tb, "{{ value | to_json }}", variables{"value": value}).(string)
}

func recordedVariables(tb testing.TB) variables {
	tb.Helper()
	text, err := os.ReadFile("testdata/variables.json")
	if err != nil {
		tb.Fatal(err)
	}
	vars := variables{}
	for name, value := range mustRender(tb, "{{ text | from_json }}", variables{"text": string(text)}).(*Dict).All() {
		vars[name.(string)] = value
	}
	return vars
}

type recordedCase struct{ template, answer string }

// recordedCases reads the answers that testdata/record.py got from Ansible.
func recordedCases(tb testing.TB) (cases []recordedCase) {
	tb.Helper()
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			template, answer, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
			cases = append(cases, recordedCase{strings.ReplaceAll(template, "⏎", "\n"), answer})
		}
	}
	if len(cases) == 0 {
		tb.Fatal("testdata holds no cases")
	}
	return cases
}

func TestAnswersAsAnsibleDoes(t *testing.T) {
	vars := recordedVariables(t)
	before := asJSON(t, vars)
	for _, c := range recordedCases(t) {
		result, err := render(c.template, Env{Vars: vars})
		got := asJSON(t, result.Value)
		if _, ok := errors.AsType[*UndefinedError](err); ok {
			got = "undefined"
		} else if err != nil {
			got = "error"
		}
		if got != c.answer {
			t.Errorf("%s\n got %s (error: %v)\nwant %s", c.template, got, err, c.answer)
		}
	}
	if after := asJSON(t, vars); after != before {
		t.Errorf("templates changed their input:\n%s\nwas\n%s", after, before)
	}
}
