package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/inventory/vault"
)

func TestValues(t *testing.T) {
	r := tree{
		"hosts": "a.example.com inline=1.10\n",
		"group_vars/all.yml": `version: 1.30
handed_on: "{{ version }}"
nested: {80: ["{{ port }}", "{{ omit }}"], own: "{{ nested.last }}", gone: "{{ omit }}", last: ~}
gone: "{{ omit }}"
overridden: inventory
address: "{{ ansible_host }} {{ hostvars[inventory_hostname].ansible_host | d('none') }}"
`}.mustLoad(t, Options{}).Resolver(Context{Defaults: map[string]any{
		"port": 6443, "overridden": "default", "names": []string{"{{ inventory_hostname_short }}", "{{ overridden }}"},
	}})
	at := func(line int) Origin { return Origin{"group_vars/all.yml", line} }
	for name, want := range map[string]Value{
		"inline":    {Data: 1.1, Text: "1.10", Origin: Origin{"hosts", 1}},
		"version":   {Data: 1.3, Text: "1.30", Origin: at(1)},
		"handed_on": {Data: 1.3, Text: "1.30", Origin: at(2)},
		"nested":    {Data: map[string]any{"80": []any{int64(6443)}, "own": nil, "last": nil}, Origin: at(3)},
		"address":   {Data: "a.example.com none", Text: "a.example.com none", Origin: at(6)},
		"port":      {Data: int64(6443), Text: "6443", Default: true},
		"names":     {Data: []any{"a", "inventory"}, Default: true},
	} {
		got := *mustGet(t, r, "a.example.com", name)
		got.marked = nil
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(Value{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	for _, name := range []string{"gone", "unknown", "ansible_host", "ansible_ssh_user"} {
		if _, err := r.Get("a.example.com", name); !errors.Is(err, ErrNotSet) {
			t.Errorf("%s: got %v, want ErrNotSet", name, err)
		}
	}
}

func TestRenderFailures(t *testing.T) {
	r := tree{"hosts": "a", "group_vars/all.yml": `outer: "{{ inner }}"
inner:
  ok: 1
  bad: "{{ missing }}"
ping: "{{ pong }}"
pong: "{{ hostvars.a.ping | default(1) }}"
uses_default: "{{ broken_default }}"
shell: "{{ lookup('pipe', 'id') }}"
` + repeat(maxTemplateDepth+1, func(i int) string { return fmt.Sprintf("chain%d: \"{{ chain%d }}\"\n", i, i+1) }),
	}.mustLoad(t, Options{}).Resolver(Context{Defaults: map[string]any{"broken_default": "{{ missing }}"}})
	for name, want := range map[string]string{
		"inner":        "group_vars/all.yml:4: inner: 'missing' is undefined",
		"outer":        "group_vars/all.yml:1: outer: 'missing' is undefined (in inner, group_vars/all.yml:4)",
		"ping":         "in a loop: ping > pong > ping",
		"uses_default": "(in the default of broken_default)",
		"shell":        "pipe",
		"chain0":       "more than 100 deep",
	} {
		if _, err := r.Get("a", name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if got, err := r.Render("a", "{{ inner.ok }}"); err != nil || got.Text != "1" {
		t.Errorf("a broken neighbour spoilt inner.ok: %v, %v", got, err)
	}
}

func TestFacts(t *testing.T) {
	r := tree{"hosts": "seen\nunseen\nfixed ip=192.0.2.3\n", "group_vars/all.yml": `address: "{{ ip | default(ansible_default_ipv4.address) }}"
guess: "{{ ansible_eth0.ipv4.address | default('none') }}"
peer: "{{ hostvars.seen.ansible_facts.default_ipv4.address }}"
peers: "{{ groups.all | map('extract', hostvars, 'address') | list }}"
`}.mustLoad(t, Options{}).Resolver(Context{Facts: map[string]map[string]any{
		"seen": {"ansible_default_ipv4": map[string]string{"address": "192.0.2.1"}},
	}})
	for _, c := range []struct{ host, name, want string }{
		{"unseen", "address", ""}, {"seen", "address", "192.0.2.1"}, {"fixed", "address", "192.0.2.3"},
		{"seen", "guess", "none"}, {"unseen", "guess", ""},
		{"unseen", "peer", "192.0.2.1"}, {"seen", "peers", ""}, {"unseen", "ansible_architecture", ""},
	} {
		got, err := r.Get(c.host, c.name)
		if c.want == "" && !errors.Is(err, ErrNeedsFacts) || c.want != "" && (err != nil || got.Text != c.want) {
			t.Errorf("%s of %s = %v, %v; want %q", c.name, c.host, got, err, c.want)
		}
	}
}

func TestSecrets(t *testing.T) {
	inline := "!vault |\n    " + strings.ReplaceAll(optionalFile(t, "vault/testdata", "1.1.txt"), "\n", "\n    ")
	files := tree{
		"hosts":                    "a\nb\n",
		"group_vars/all/vault.yml": optionalFile(t, "vault/testdata", "variables.yml"),
		"group_vars/all/main.yml": `auth:
  user: admin
  password: ` + inline + `
encoded: "{{ auth.password | b64encode }}"
user: "{{ auth.user }}"
remote: "x-{{ hostvars.b.vault_token }}"
failing: "{{ {}[vault_token] }}"
`}
	r := files.mustLoad(t, Options{VaultPasswords: []vault.Password{{Secret: "open-sesame"}}}).Resolver(Context{})
	const masked = `"` + Mask + `"`
	for name, want := range map[string]struct {
		json    string
		secrets []string
	}{
		"auth":       {`{"password": ` + masked + `, "user": "admin"}`, []string{"hunter2-secret"}},
		"encoded":    {masked, []string{"hunter2-secret", "aHVudGVyMi1zZWNyZXQ="}},
		"user":       {`"admin"`, nil},
		"remote":     {`"x-` + Mask + `"`, []string{"file-secret"}},
		"vault_port": {masked, nil},
		"vault_pin":  {masked, []string{"12345678"}},
	} {
		for _, host := range []string{"a", "b"} {
			got := mustGet(t, r, host, name)
			if string(got.JSON(false)) != want.json || !slices.Equal(got.Secrets, want.secrets) || got.Secret != strings.Contains(want.json, Mask) {
				t.Errorf("%s = %s, secret %v, secrets %q; want %v", name, got.JSON(false), got.Secret, got.Secrets, want)
			}
		}
	}
	if _, err := r.Get("a", "failing"); err == nil || strings.Contains(err.Error(), "file-secret") {
		t.Errorf("want an error without the secret, got %v", err)
	}

	delete(files, "group_vars/all/vault.yml")
	r = files.mustLoad(t, Options{}).Resolver(Context{})
	if _, err := r.Get("a", "auth"); !errors.Is(err, vault.ErrNoPassword) ||
		!strings.HasPrefix(err.Error(), "group_vars/all/main.yml:3: auth: encrypted") {
		t.Errorf("without a password: %v", err)
	}
	mustGet(t, r, "a", "user")
}

func TestOnlyTheSecretInATemplateIsMasked(t *testing.T) {
	inline := "!vault |\n  " + strings.ReplaceAll(optionalFile(t, "vault/testdata", "1.1.txt"), "\n", "\n  ")
	r := tree{"hosts": "a\n", "word": "from-a-file\n", "group_vars/all.yml": "v: " + inline + `
db_password: admin
user: admin
url: "https://bob:{{ v }}@proxy"
nested: "{{ url }}/x"
joined: "{{ 'say ' ~ v ~ ' twice' }}"
config: "user {{ user }}\na {{ v | b64encode }} b {{ v | hash('sha1') }}\nend"
merged: "{{ [{'name': 'web', 'motto': v}] + [{'name': user}] }}"
dumped: "{{ {'a': v, 'b': user} | to_json }}"
looked_up: "say {{ lookup('password', 'word') }} twice"
clear: "{{ user }} x-{{ db_password }}"
encoded: "{{ db_password | b64encode }}"
`}.mustLoad(t, Options{Sources: []string{"hosts"}, VaultPasswords: []vault.Password{{Secret: "open-sesame"}}}).Resolver(Context{})
	for name, want := range map[string]string{
		"url": `"https://bob:*@proxy"`, "nested": `"https://bob:*@proxy/x"`, "joined": `"say * twice"`, "config": `"user admin\na * b *\nend"`,
		"merged": `[{"motto": "*", "name": "web"}, {"name": "admin"}]`, "dumped": `"{\"a\": \"*\", \"b\": \"admin\"}"`,
		"looked_up": `"say * twice"`, "clear": `"admin x-*"`, "encoded": `"*"`, "user": `"admin"`,
	} {
		if got := strings.ReplaceAll(string(mustGet(t, r, "a", name).JSON(false)), Mask, "*"); got != want {
			t.Errorf("%s = %s, want %s", name, got, want)
		}
	}
	for name, want := range map[string][]string{"db_password": nil, "url": nil, "clear": {"x-admin"}, "joined": {"hunter2-secret"}} {
		if got := mustGet(t, r, "a", name).Inconspicuous; !slices.Equal(got, want) {
			t.Errorf("%s: %q must be searched for, want %q", name, got, want)
		}
	}
}

func TestHostsShareValues(t *testing.T) {
	r := tree{"hosts": "[one]\na ip=1\nb ip=2\n[two]\nc\nd base=own\n", "group_vars/all.yml": `base: /etc
dir: "{{ base }}/ssl"
ips: "{{ groups.one | map('extract', hostvars, 'ip') | list }}"
name: "{{ inventory_hostname }}"
mine: "{{ group_names }}"
`}.mustLoad(t, Options{}).Resolver(Context{})
	for name, want := range map[string]string{"base": "abc", "dir": "abc", "ips": "abcd", "name": "a", "mine": "ab"} {
		sharing := ""
		for _, host := range []string{"a", "b", "c", "d"} {
			if mustGet(t, r, host, name) == mustGet(t, r, "a", name) {
				sharing += host
			}
		}
		if sharing != want {
			t.Errorf("%s is shared by %s, want %s", name, sharing, want)
		}
	}
}

// TestCacheChangesNothing compares a Resolver that has seen other hosts with a new one, on random inventories.
func TestCacheChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	names, hosts := rapid.SampledFrom([]string{"p", "q", "r", "s"}), rapid.SampledFrom([]string{"a", "b", "c"})
	forms := rapid.SampledFrom([]string{
		"X", "{{Y}}X", "{{Y|d(Z)}}", "{{Y~Z}}", "{{Y if Z is defined else 1}}", "{{hostvars.H.Y|d(0)}}",
		"{{inventory_hostname}}", "{{group_names}}", "{{lookup('vars','Y',default=2)}}", "{{hostvars[inventory_hostname].Y}}",
	})
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		text.WriteString("[one]\na\nb\n[two]\nb\nc\n")
		for i, start := range rapid.SliceOfN(rapid.SampledFrom([]string{
			"[all:vars]\n", "[one:vars]\n", "[two:vars]\n", "[all]\na ", "[all]\nc ",
		}), 3, 12).Draw(t, "places") {
			fill := strings.NewReplacer("X", fmt.Sprint("x", i), "Y", names.Draw(t, "Y"), "Z", names.Draw(t, "Z"), "H", hosts.Draw(t, "H"))
			fmt.Fprintf(&text, "%s%s=%q\n", start, names.Draw(t, "name"), fill.Replace(forms.Draw(t, "form")))
		}
		inv, err := loadText(text.String())
		if err != nil {
			t.Fatal(err)
		}
		used := inv.Resolver(Context{})
		for range 20 {
			host, name := hosts.Draw(t, "host"), names.Draw(t, "variable")
			got, err := used.Get(host, name)
			want, wantErr := inv.Resolver(Context{}).Get(host, name)
			if (err == nil) != (wantErr == nil) || err == nil && !cmp.Equal(got.Data, want.Data) {
				t.Fatalf("%s of %s = %v, %v; want %v, %v in\n%s", name, host, got, err, want, wantErr, &text)
			}
		}
	})
}
