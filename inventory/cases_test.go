package inventory

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/inventory/vault"
)

// refusals holds the start of the error for each case that Ansible refuses.
var refusals = map[string]string{
	"29-cyclic-children":          "hosts.ini:12: groups are children of one another, in a loop: a > b > c > a",
	"30-undefined-child-group":    `hosts.ini:6: [k8s_cluster:children] includes the undefined group "calico_rr"`,
	"31-vars-for-undefined-group": `hosts.ini:4: [k8s_cluster:vars] is for the undefined group "k8s_cluster"`,
	"32-semicolon-after-host":     "hosts.ini:2: expected key=value after the host's name, but word 3 has no '='\nA ';' starts no comment",
	"34-yaml-hosts-as-list":       `hosts.yaml:2: "hosts" of group "all" must be a map, but it is a list`,
	"35-vars-file-two-documents":  "group_vars/all.yml:3: a second YAML document starts here",
	"36-vault-wrong-password":     "group_vars/all.yml:1: cannot be decrypted with the given vault password",
}

// likeCleanFiles holds the answers where Ansible trips over a byte order mark, and this package does not.
var likeCleanFiles = map[string]string{
	"23-bom-ini-comment": `{"_meta": {"hostvars": {"node1": {"ip": "192.0.2.1"}}, "profile": "inventory_legacy"},
		"all": {"children": ["ungrouped", "kube_node"]}, "kube_node": {"hosts": ["node1"]}}`,
	"33-bom-ini-section": `{"_meta": {"hostvars": {}, "profile": "inventory_legacy"},
		"all": {"children": ["ungrouped", "kube_node"]}, "kube_node": {"hosts": ["node1"]}}`,
}

func TestCases(t *testing.T) { testCasesIn(t, "testdata/cases") }

// TestRealInventories reads a folder of further cases, laid out like testdata/cases.
func TestRealInventories(t *testing.T) {
	folder := os.Getenv("DROVER_REAL_INVENTORIES")
	if folder == "" {
		t.Skip("DROVER_REAL_INVENTORIES is not set")
	}
	testCasesIn(t, folder)
}

func testCasesIn(t *testing.T, folder string) {
	for _, dir := range casesIn(t, folder) {
		name := filepath.Base(dir)
		t.Run(name, func(t *testing.T) {
			inv, err := Load(caseOptions(t, dir))
			if want, refused := refusals[name]; refused {
				wantErrors(t, err, want)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			got, want := listing(t, inv), optionalFile(t, dir, "expected.json")
			if clean, ok := likeCleanFiles[name]; ok {
				sameJSON(t, clean, got)
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the listing differs (-ansible +got):\n%s", diff)
			}
			checkResolved(t, dir, inv)
		})
	}
}

func casesIn(t testing.TB, folder string) (dirs []string) {
	markers, _ := filepath.Glob(filepath.Join(folder, "*", "hosts-file"))
	if len(markers) == 0 {
		t.Fatalf("%s holds no cases", folder)
	}
	for _, marker := range markers {
		dirs = append(dirs, filepath.Dir(marker))
	}
	return dirs
}

func caseOptions(t testing.TB, dir string) Options {
	options := Options{Sources: []string{filepath.Join(dir, "inventory", strings.TrimSpace(optionalFile(t, dir, "hosts-file")))}}
	if password := strings.TrimSpace(optionalFile(t, dir, "vault-password")); password != "" {
		options.VaultPasswords = []vault.Password{{Secret: password}}
	}
	return options
}

func checkResolved(t *testing.T, dir string, inv *Inventory) {
	for line := range strings.Lines(optionalFile(t, dir, "environment")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		t.Setenv(name, value)
	}
	var resolved map[string]map[string]json.RawMessage
	var failing map[string]string
	for name, into := range map[string]any{"expected-resolved.json": &resolved, "expected-errors.json": &failing} {
		if text := optionalFile(t, dir, name); text != "" {
			if err := json.Unmarshal([]byte(strings.ReplaceAll(text, "<inventory_dir>", inv.Dir())), into); err != nil {
				t.Fatal(err)
			}
		}
	}
	resolver := inv.Resolver(Context{})
	for host, variables := range resolved {
		for name := range failing {
			if value, err := resolver.Get(host, name); err == nil || errors.Is(err, ErrNotSet) {
				t.Errorf("%s of %s = %v, %v; want a failure", name, host, value, err)
			}
		}
		for name, want := range variables {
			t.Run(host+"/"+name, func(t *testing.T) {
				value, err := resolver.Get(host, name)
				if err != nil {
					t.Fatal(err)
				}
				sameJSON(t, string(want), string(value.JSON(true)))
			})
		}
	}
}

// TestSavedListingsLoadBack reads each of Ansible's answers as a source.
func TestSavedListingsLoadBack(t *testing.T) {
	for _, dir := range casesIn(t, "testdata/cases") {
		if want := optionalFile(t, dir, "expected.json"); want != "" {
			t.Run(filepath.Base(dir), func(t *testing.T) {
				sameJSON(t, want, listing(t, mustLoad(t, Options{Sources: []string{filepath.Join(dir, "expected.json")}})))
			})
		}
	}
}

func optionalFile(t testing.TB, dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}

func listing(t testing.TB, inv *Inventory) string {
	var out bytes.Buffer
	if err := inv.WriteList(&out, nil, true); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// sameJSON tells 3 from 3.0.
func sameJSON(t *testing.T, want, got string) {
	t.Helper()
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return value
	}
	if diff := cmp.Diff(decode(want), decode(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
