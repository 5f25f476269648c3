package secret

import (
	"strings"
	"testing"
)

func TestMaskFindsEachSpelling(t *testing.T) {
	var m Masker
	m.Add(`pa"ss'wo rd`, "first line\nsecond line\nthe third and longest line", "abc", "server", "")
	for text, want := range map[string]string{
		`x pa"ss'wo rd y`:    "x ******** y",
		`"pa\"ss'wo rd"`:     `"********"`,
		`'pa"ss''wo rd'`:     `'********'`,
		"?p=pa%22ss%27wo+rd": "?p=********",
		"k: |\n  first line\n  second line\n  the third and longest line\nl: 1": "k: |\n  ********\nl: 1",
		"saw the third and longest line":                                        "saw ********",
		`restart the server "server"`:                                           `restart the server "********"`,
		"rke2_token: RKE2 would refuse it":                                      "rke2_token: RKE2 would refuse it",
		"http://me:unknown@proxy:3128/x":                                        "http://me:********@proxy:3128/x",
		"https://0123456789abcdefghij@git/a":                                    "https://********@git/a",
		"https://team@git/a":                                                    "https://team@git/a",
		"abcdef, ops@example.org":                                               "abcdef, ops@example.org",
	} {
		if got := m.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestDiffShowsThatASecretChangedButNotHow(t *testing.T) {
	var m Masker
	m.Add("new-secret", "ab")
	before := "debug: false\ntoken: \"never-known\"\nlabel: forgotten\npin: ab\npassword: |\n  line one\n  line two\nlast: 1\n"
	after := "debug: true\ntoken: \"new-secret\"\npin: ab\nlast: 1\n"
	diff := m.Diff([]byte(before), []byte(after), []int{3})
	for _, leak := range []string{"never-known", "new-secret", "forgotten", "pin: ab", "line one", "line two", "\x00"} {
		if strings.Contains(diff, leak) {
			t.Errorf("the diff shows %q:\n%s", leak, diff)
		}
	}
	for _, want := range []string{
		"-debug: false\n", "+debug: true\n", "-token: ********\n", "+token: ********\n", " pin: ********\n", " last: 1\n",
	} {
		if !strings.Contains(diff, want) {
			t.Errorf("the diff lacks %q:\n%s", want, diff)
		}
	}
}
