package markdown

import "testing"

func TestTextStaysText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Text("a|b\n<img src=x> [c](d) *e*"), `a\|b<br>&lt;img src=x&gt; \[c\](d) \*e\*`},
		{Code("plain"), "`plain`"},
		{Code("a`b\nc"), "`` a`b c ``"},
		{Block("diff", "+```\n+````x\n"), "`````diff\n+```\n+````x\n`````\n"},
		{Block("diff", ""), ""},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
