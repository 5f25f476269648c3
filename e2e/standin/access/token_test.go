package access

import (
	"strings"
	"testing"
)

func TestParseToken(t *testing.T) {
	hash := strings.Repeat("a", 64)
	for text, want := range map[string]Token{
		"plain:text":                     {Password: "plain:text"},
		"K10" + hash + "::server:a:b":    {CAHash: hash, User: "server", Password: "a:b"},
		"K10::node:word":                 {User: "node", Password: "word"},
		"abcdef.0123456789abcdef":        {Bearer: "abcdef.0123456789abcdef"},
		"K10::abcdef.0123456789abcdef":   {Bearer: "abcdef.0123456789abcdef"},
		"abcdef.0123456789abcdef-longer": {Password: "abcdef.0123456789abcdef-longer"},
	} {
		if got, err := ParseToken(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestNotAServerPassword(t *testing.T) {
	for _, text := range []string{"", "K10word", "K10short::server:word", "K10::server:", "abcdef.0123456789abcdef"} {
		if got, err := Password(text); err == nil {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
