package vaultfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/inventory/vault"
)

var (
	plainKey, prodKey, devKey = vault.Password{Secret: "p"}, vault.Password{ID: "prod", Secret: "q"}, vault.Password{ID: "dev", Secret: "r"}
	allKeys                   = []vault.Password{plainKey, prodKey, devKey, {Secret: "new"}}
	// In these tests <PASSWORD/ID/text/gap> stands for an envelope with that gap between its lines.
	placeholder = regexp.MustCompile(`(?s)<(\w+)/(\w*)/([^<>]*?)/([^/<>]*)>`)
)

func encrypted(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		part := placeholder.FindStringSubmatch(found)
		envelope, _ := vault.Encrypt([]byte(part[3]), vault.Password{ID: part[2], Secret: part[1]})
		return strings.ReplaceAll(strings.TrimSpace(string(envelope)), "\n", part[4])
	})
}

// decrypted is the reverse of encrypted.
func decrypted(text string) string {
	for _, e := range slices.Backward(findEnvelopes(text)) {
		plain, key, _ := vault.Open([]byte(e.envelope), allKeys)
		text = text[:e.from] + fmt.Sprintf("<%s/%s/%s/%s>", key.Secret, key.ID, plain, e.gap) + text[e.to:]
	}
	return text
}

const variables = `---
# The logins.
user:   admin   # spaced out
pässword: &pw !vault | # yearly
          <p//it's hunter2/
          >

again: *pw
db:
  - name: one
    key: !vault |-
      <q/prod/line one
line two
/
      >
  - {name: two, key: !vault "<p//echoed
/\n>", port: 1}
face: 1
`

func open(t *testing.T, content string, keys Keys) *Draft {
	t.Helper()
	draft, err := Open(File{Path: "a.yml", Content: []byte(content)}, keys)
	if err != nil {
		t.Fatal(err)
	}
	return draft
}

func TestInlineValuesAreShownInPlace(t *testing.T) {
	const want = `---
# The logins.
user:   admin   # spaced out
pässword: &pw !vault 'it''s hunter2' # yearly

again: *pw
db:
  - name: one
    key: !vault:prod |
      line one
      line two
  - {name: two, key: !vault "echoed\n", port: 1}
face: 1
`
	clean := encrypted(variables)
	for _, content := range []string{clean, byteOrderMark + strings.ReplaceAll(clean, "\n", "\r\n")} {
		draft := open(t, content, Keys{Passwords: allKeys})
		if diff := cmp.Diff(want, string(draft.Text)); diff != "" {
			t.Fatal(diff)
		}
		sealed, err := draft.Seal([]byte(strings.Replace(want, "face: 1", "face: 2", 1)))
		if diff := cmp.Diff(strings.Replace(content, "face: 1", "face: 2", 1), string(sealed)); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
}

func TestInlineEdits(t *testing.T) {
	const ten = "\n          "
	for _, c := range []struct{ typed, over, stored, instead string }{
		{"plain words #", "'it''s hunter2' #", "plain words", "it's hunter2"},
		{"line 2", "line two", "line 2", "line two"},
		{"'x', port", `"echoed\n", port`, "x", "echoed\n"},
		{"new: !vault 0123\nface:", "face:", "new: !vault |" + ten + "<p//0123/" + ten + ">\nface:", "face:"},
		{"new: !vault:dev >\n  a\n  b\nface:", "face:", "new: !vault |" + ten + "<r/dev/a b\n/" + ten + ">\nface:", "face:"},
		{"user: !vault admin ", "user:   admin   # spaced out", "user: !vault | " + ten + "<p//admin/" + ten + ">",
			"user:   admin   # spaced out"},
		{"db:\n  - zero\n", "db:\n", "db:\n  - zero\n", "db:\n"},
	} {
		draft := open(t, encrypted(variables), Keys{Passwords: allKeys})
		sealed, err := draft.Seal([]byte(strings.Replace(string(draft.Text), c.over, c.typed, 1)))
		if diff := cmp.Diff(strings.Replace(variables, c.instead, c.stored, 1), decrypted(string(sealed))); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", c.typed, err, diff)
		}
	}
}

func TestNoEditSavesASecretInTheClear(t *testing.T) {
	draft := open(t, encrypted(variables), Keys{Passwords: allKeys[:2]})
	for _, c := range []struct{ typed, over, want string }{
		{"'other'", "!vault 'it''s hunter2'", "line 4: the value has lost its !vault"},
		{"  # - {name: two", "  - {name: two", "stands in a comment"},
		{"new: '!vault hunter3'\nface:", "face:", "or in quotes"},
		{"face: 1 # was line two", "face: 1", "the text of db[0].key also stands without"},
		{"new: !valut hunter3\nface:", "face:", "line 13: this tag is unknown"},
		{"new: !vault'hunter3'\nface:", "face:", "this tag is unknown"},
		{"new: !vault:prod'hunter3'\nface:", "face:", "needs a value"},
		{"new: !vault\nface:", "face:", "needs a value"},
		{"new: !vault [hunter3]\nface:", "face:", "only a text"},
		{"new: !vault hunter\n  3\nface:", "face:", "in quotes or as a block"},
		{"new: !vault:dev x\nface:", "face:", `no password has the vault id "dev"`},
		{"new: *hunter3\nface:", "face:", "invalid YAML"},
		{"", string(draft.Text), "empty"},
	} {
		_, err := draft.Seal([]byte(strings.Replace(string(draft.Text), c.over, c.typed, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %q", c.typed, err, c.want)
		}
	}
}

func TestValuesOfOtherPasswordsStay(t *testing.T) {
	content := encrypted(variables)
	draft := open(t, content, Keys{Passwords: []vault.Password{prodKey, {Secret: "mistyped"}}})
	if sealed, err := draft.Seal(draft.Text); err != nil || string(sealed) != content || len(draft.Shut) != 2 {
		t.Errorf("got %s, %v, %v", sealed, err, draft.Shut)
	}
	if _, err := draft.Seal(append(draft.Text, "new: !vault x"...)); err == nil {
		t.Error("a new value got a password that opens none of its kind")
	}
}

func TestAnyTextSurvivesTheEditor(t *testing.T) {
	pieces := []string{"a", " ", "\n", "\n", "\r", "\t", "'", `"`, `\`, "#", ": ", "- ", "é", "\u2028", "\x00", "---", "{{"}
	places := []string{"a: !vault |\n  %s\n         \n # note\nb: 1\n", "- - !vault |\n    %s\n- b\n", "a:\n  b: !vault |\n   %s"}
	rapid.Check(t, func(r *rapid.T) {
		value := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(r, "value"), "")
		place := rapid.SampledFrom(places).Draw(r, "place")
		envelope, _ := vault.Encrypt([]byte(value), plainKey)
		lead, _, _ := strings.Cut(place, "%s")
		content := fmt.Sprintf(place, strings.ReplaceAll(strings.TrimSpace(string(envelope)), "\n", lead[strings.LastIndex(lead, "\n"):]))
		draft, err := Open(File{Content: []byte(content)}, Keys{Passwords: allKeys[:1]})
		if err != nil {
			r.Fatal(err)
		}
		if sealed, err := draft.Seal(draft.Text); err != nil || strings.TrimSpace(string(sealed)) != strings.TrimSpace(content) {
			r.Fatalf("%s\nbecame\n%s\n%v", draft.Text, sealed, err)
		}
	})
}

func TestRekey(t *testing.T) {
	texts := map[string]string{
		"vars.yml":  variables + "# old: !vault |\n#   <p//gone/\n#   >\n",
		"crlf.yml":  "a: !vault |\r\n  <p//a/\r\n  >\r\nadd: b",
		"list.json": `{"a": {"__ansible_vault": "<p//a/\n>\n"}}`,
		"tls.key":   "<p//\x00\xff/\n>\n",
	}
	var files []File
	for path, text := range texts {
		files = append(files, File{Path: path, Content: []byte(encrypted(text))})
	}
	files = append(files, File{Path: "README.md", Content: []byte(encrypted("As in:\n\n    <other//example/\n    >\n"))})
	rekey := Rekey{Old: allKeys[:1], New: vault.Password{Secret: "new"}, OnlyID: "default"}
	plan, err := rekey.Plan(files)
	if err != nil || plan.Items != 6 || len(plan.Changes) != 4 || len(plan.Left) != 1 {
		t.Fatalf("got %+v, %v", plan, err)
	}
	for _, change := range plan.Changes {
		if diff := cmp.Diff(strings.ReplaceAll(texts[change.Path], "<p/", "<new/"), decrypted(string(change.New))); diff != "" {
			t.Error(change.Path, diff)
		}
	}

	killed := slices.Clone(files)
	killed[0].Content = plan.Changes[0].New
	if rest, err := rekey.Plan(killed); err != nil || len(rest.Changes) != 3 || rest.Items+rest.Already != 6 {
		t.Errorf("after a kill: %+v, %v", rest, err)
	}
	for want, rekey := range map[string]Rekey{
		"vars.yml:16: cannot be decrypted":       {Old: allKeys[:1], New: rekey.New},
		"have different passwords":               {Old: allKeys, New: rekey.New},
		`nothing there has the vault id "stage"`: {Old: allKeys, New: rekey.New, OnlyID: "stage"},
	} {
		if _, err := rekey.Plan(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRekeyReachesValuesInAnEncryptedFile(t *testing.T) {
	outer, _ := vault.Encrypt([]byte(encrypted("a: !vault |\n  <q/prod/a/\n  >\n")), devKey)
	plan, err := Rekey{Old: allKeys[:3], New: vault.Password{Secret: "new"}, OnlyID: "prod"}.Plan([]File{{Path: "a.yml", Content: outer}})
	if err != nil {
		t.Fatal(err)
	}
	inner, key, err := vault.Open(plan.Changes[0].New, allKeys)
	if got := decrypted(string(inner)); err != nil || key != devKey || got != "a: !vault |\n  <new/prod/a/\n  >\n" {
		t.Errorf("got %q under %v, %v", got, key, err)
	}
}
