package ui

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/tasks/plan"
)

// The JSON is also what a saved plan holds.
func TestAPlanShowsNeitherOldNorNewSecrets(t *testing.T) {
	file := func(age, more string) *observe.File {
		return &observe.File{Mode: 0o600, Content: []byte(strings.ReplaceAll(`spec:
  valuesContent: |
    encryptionKey: AGE-MARK
    env:
      - name: AWS_SECRET_ACCESS_KEY
        value: AGE-MARK
    motto: say AGE-vaulted-MARK twice
    proxy: bob:AGE-MARK@AGE.example.org
    secretName: AGE-name
    tls: |
      -----BEGIN PRIVATE KEY-----
      AGEMARK
      -----END PRIVATE KEY-----
`, "AGE", age) + more)}
	}
	var then, now secret.Masker
	then.Add("old-vaulted-MARK", "gone-MARK")
	now.Add("new-vaulted-MARK")
	change := action.FileChange{Path: "/etc/x.yaml", Before: file("old", "    extra: gone-MARK\n"), After: file("new", "")}
	change.SecretLinesBefore = then.Lines(change.Before.Content)
	p := NewPlan(&plan.Plan{Tasks: []plan.Task{
		{Kind: plan.KindConfigure, Host: "a", Title: "fetch from bob:MARK@mirror", Files: []action.FileChange{change}},
	}}, &now)
	var out strings.Builder
	out.WriteString(Text(p, &out) + p.Markdown() + p.Dot())
	if err := json.NewEncoder(&out).Encode(p); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "MARK") {
		t.Errorf("a secret is shown:\n%s", &out)
	}
	for _, want := range []string{
		"-    encryptionKey: ********\n", "+    encryptionKey: ********\n", "-    motto: say ******** twice\n", "-    extra: ********\n",
		"-    proxy: bob:********@old.example.org\n", "+    secretName: new-name\n", "- name: AWS_SECRET_ACCESS_KEY\n",
	} {
		if diff := p.Tasks[0].Files[0].Diff; !strings.Contains(diff, want) {
			t.Errorf("the diff lacks %q:\n%s", want, diff)
		}
	}
}
