package inventory

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/inventory/sops"
)

// fakeSOPS unwraps the values of sopsFile, in which ~ stands for a line break, and counts its runs.
const fakeSOPS = `#!/bin/sh
echo run >>runs
sed -e '/^sops:/,$d' -e 's/ENC\[AES256_GCM,\(.*\)\]/\1/' | tr '~' '\n'
`

func sopsFile(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		text.WriteString(name + ": ENC[AES256_GCM," + value + "]\n")
	}
	return text.String() + "sops:\n  age: [{recipient: age1one}]\n  mac: ENC[AES256_GCM,]\n"
}

func sopsTree() tree {
	return tree{
		"sops":                             fakeSOPS,
		"inv/hosts":                        "[child]\na\n[parent:children]\nchild\n",
		"inv/group_vars/all.sops.yml":      sopsFile("lines: |~  one~  two", "of_all: all", "top: file", "url: '{{ plain }}/x'"),
		"inv/group_vars/all.sops.yaml":     sopsFile("top: shadowed"),
		"inv/group_vars/all/a.sops.yml":    sopsFile("top: folder", "later: sops"),
		"inv/group_vars/all/z.yml":         "later: plain\nplain: text\nlooked: \"{{ lookup('community.sops.sops', 'a.yml') }}\"",
		"inv/group_vars/parent.sops.yml":   sopsFile("deeper: parent", "own: group"),
		"inv/group_vars/child.yml":         "deeper: child\nof_all: child",
		"inv/host_vars/a.yml":              sopsFile("own: host", "unnamed: opened"),
		"inv/host_vars/a.sops.yml":         sopsFile("own: sops"),
		"inv/host_vars/elsewhere.sops.yml": sopsFile("own: nobody's"),
		"inv/files/a.yml":                  sopsFile("k: v"),
	}
}

func TestSOPSRanksAsInAnsible(t *testing.T) {
	options := Options{Sources: []string{"inv/hosts"}, SOPS: &sops.Program{Path: "./sops"}}
	inv := sopsTree().mustLoad(t, options)
	r := inv.Resolver(Context{})
	for name, want := range map[string]string{
		"top": "folder", "later": "sops", "deeper": "parent", "of_all": "child", "own": "sops", "unnamed": "opened", "url": "text/x",
		"lines": "one\ntwo\n", "looked": "k: v",
	} {
		if got := mustGet(t, r, "a", name); got.Data != want || got.Secret == (name == "of_all") {
			t.Errorf("%s is %q, secret %v; want %q", name, got.Data, got.Secret, want)
		}
	}
	if got := mustGet(t, r, "a", "url").Origin.String(); got != "inv/group_vars/all.sops.yml:4" {
		t.Errorf("url is from %s", got)
	}
	if slices.Contains(inv.Names(), "sops") {
		t.Error("the metadata is a variable")
	}
	if warnings := inv.Warnings(); len(warnings) != 2 || !strings.Contains(warnings[1].Message, `no host "elsewhere"`) {
		t.Errorf("got the warnings %v", warnings)
	}
	if report := inv.CheckVault(); len(report.Opened) != 7 || report.Failed != nil {
		t.Errorf("got %+v", report)
	}
	mustLoad(t, options)
	if runs, err := os.ReadFile("runs"); err != nil || strings.Count(string(runs), "run") != 8 {
		t.Errorf("eight files took these runs: %s, %v", runs, err)
	}
}

func TestSOPSWithoutItsKey(t *testing.T) {
	files := sopsTree()
	files["sops"] = "#!/bin/sh\nexit 128"
	inv := files.mustLoad(t, Options{Sources: []string{"inv/hosts"}, SOPS: &sops.Program{Path: "./sops"}})
	r := inv.Resolver(Context{})
	mustGet(t, r, "a", "plain")
	const want = "inv/host_vars/a.sops.yml:1: own: encrypted with SOPS for age1one, and no key at hand opens it"
	if _, err := r.Get("a", "own"); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if report := inv.CheckVault(); len(report.Failed) != 7 || inv.Locked() == nil || slices.Contains(inv.Names(), "sops") {
		t.Errorf("got %+v", report)
	}

	_, err := tree{
		"hosts.yml": sopsFile("all: x"), "group_vars/all.sops.yml": "a: b", "group_vars/all/a.sops.yml": "<<<<<<< HEAD\n" + sopsFile("a: b"),
	}.load(t, Options{SOPS: &sops.Program{Path: "./missing"}})
	wantErrors(t, err, "hosts.yml: encrypted with SOPS for age1one, and the program ./missing was not found",
		"all.sops.yml: named like a file of SOPS, but not encrypted", "a.sops.yml: encrypted with SOPS, but")
}
