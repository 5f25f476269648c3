package jinja

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// checkRenderable fails if a template panics, or gives something other than plain values.
func checkRenderable(t *testing.T, text string, vars variables) {
	t.Helper()
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("%s: panic: %v", text, r)
		}
	}()
	if result, err := render(text, Env{Vars: vars}); err == nil && !isPlain(result.Value) {
		t.Errorf("%s gives %#v", text, result.Value)
	}
}

func isPlain(v any) bool {
	switch v := v.(type) {
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !isPlain(item) })
	case *Dict:
		return isPlain(v.keys) && isPlain(v.values)
	}
	return isScalar(v)
}

func FuzzRender(f *testing.F) {
	for _, c := range recordedCases(f) {
		f.Add(c.template)
	}
	vars := recordedVariables(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, reach := range []string{"file", "password", "realpath", "exists", "dir"} {
			if strings.Contains(text, reach) {
				t.Skip("the result depends on the machine's files")
			}
		}
		checkRenderable(t, text, vars)
	})
}

// Random bytes seldom spell a call, so every builtin also meets every kind of value.
func TestBuiltinsTakeAnyValue(t *testing.T) {
	values := []string{
		"none", "0", "(-3)", "(2 ** 70)", "1.5", "''", "'a'", "'10.0.0.0/8'", "[]", "[[1], 'a', none]", "{'a': {}}", "missing", "range",
	}
	var calls []string
	for prefix, registry := range map[string]map[string]*function{
		" | ": filters, " is ": tests, ".": methodsOfText, " .": methodsOfList, ". ": methodsOfDict,
	} {
		for name := range maps.Keys(registry) {
			if name == registry[name].name && isCased(rune(name[0])) {
				calls = append(calls, prefix+name)
			}
		}
	}
	for _, call := range calls {
		for i, input := range values {
			checkRenderable(t, "{{ "+input+call+"() }}", nil)
			for j, first := range values {
				checkRenderable(t, "{{ "+input+call+"("+first+") }}", nil)
				checkRenderable(t, "{{ "+input+call+"("+first+", "+values[(i+j)%len(values)]+") }}", nil)
			}
		}
	}
}
