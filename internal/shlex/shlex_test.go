package shlex

import (
	"slices"
	"testing"
)

func TestSplitAsPython(t *testing.T) {
	for text, want := range map[string][]string{
		"-o  a=b\n-q#x ''":                      {"-o", "a=b", "-q#x", ""},
		`-o ProxyCommand='ssh -o \"a b\" gate'`: {"-o", `ProxyCommand=ssh -o \"a b\" gate`},
		`-o ProxyCommand=nc\ %h\ \$PORT`:        {"-o", "ProxyCommand=nc %h $PORT"},
		`"a \"b\" \'c\' \\"`:                    {`a "b" \'c\' \`},
	} {
		if got, err := Split(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
