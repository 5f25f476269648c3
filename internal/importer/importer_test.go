package importer

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/drover-rke2/drover/internal/adopt"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

var passwords = []vault.Password{{Secret: "first"}, {ID: "prod", Secret: "second"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unpack writes an archive's files into the working folder. NAME.vault is encrypted as NAME, and SEALED(text) is an inline value.
func unpack(t *testing.T, archive *txtar.Archive) {
	t.Chdir(t.TempDir())
	seal := func(text string, password vault.Password) string {
		sealed, err := vault.Encrypt([]byte(text), password)
		must(t, err)
		return string(sealed)
	}
	for _, file := range archive.Files {
		text := string(file.Data)
		for before, rest, found := strings.Cut(text, "SEALED("); found; before, rest, found = strings.Cut(text, "SEALED(") {
			plain, after, _ := strings.Cut(rest, ")")
			text = before + `!vault "` + strings.ReplaceAll(seal(plain, passwords[0]), "\n", `\n`) + `"` + after
		}
		name, sealed := strings.CutSuffix(file.Name, ".vault")
		if sealed {
			text = seal(text, passwords[1])
		}
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

func runImport(t *testing.T, dir string) (*Report, error) {
	t.Helper()
	source := Source{Passwords: passwords, Playbook: Playbook{Dir: "."}}
	var err error
	if _, missing := os.Stat("site.yml"); missing == nil {
		source.Playbook, err = ReadPlaybook("site.yml")
		must(t, err)
	}
	source.Inventory, err = inventory.Load(inventory.Options{
		Sources: []string{"old"}, VaultPasswords: passwords, ExtraVars: source.Playbook.ExtraVars, PlaybookDir: ".",
	})
	must(t, err)
	return Import(source, map[string][]byte{"Makefile": nil}, dir)
}

// readAll joins the files below a folder, each after its name.
func readAll(t *testing.T, dir string) (all string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if all += "-- " + path + " --\n"; err == nil && !entry.IsDir() {
			content, err := os.ReadFile(path)
			all += string(content)
			return err
		}
		return err
	}))
	return all
}

// TestTheClusterStaysWhatItIs imports each archive of testdata. In one, live/HOST is the config.yaml that the role gives a host, and
// adoption must find nothing to add or change. Each line of want/WHAT must be in the report, the files, or a host's rendered files;
// with a ! before it, it must not.
func TestTheClusterStaysWhatItIs(t *testing.T) {
	names, err := filepath.Glob("testdata/*.txtar")
	must(t, err)
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		must(t, err)
		t.Run(filepath.Base(name), func(t *testing.T) {
			unpack(t, archive)
			report, err := runImport(t, "new")
			must(t, err)
			texts := takeOver(t, report)
			texts["files"], texts["report"] = readAll(t, "new"), strings.Join(report.Review, "\n")
			for _, v := range report.Variables {
				texts["report"] += "\n" + v.Name + " " + v.Origin + " " + string(v.Fate)
			}
			if strings.Contains(texts["files"]+texts["report"], "marker") || strings.Contains(texts["report"], "no longer comes to the same") {
				t.Errorf("a secret is in the clear, or a template has changed:\n%s\n%s", texts["files"], texts["report"])
			}
			for _, file := range archive.Files {
				if what, is := strings.CutPrefix(file.Name, "want/"); is {
					expect(t, what, texts[what], string(file.Data))
				}
			}
		})
	}
}

func expect(t *testing.T, what, text, lines string) {
	var wrong []string
	for line := range strings.Lines(lines) {
		part, absent := strings.CutPrefix(strings.TrimSpace(line), "!")
		if strings.Contains(strings.Join(strings.Fields(text), " "), part) == absent {
			wrong = append(wrong, line)
		}
	}
	if wrong != nil {
		t.Errorf("%s does not fit %q:\n%s", what, wrong, text)
	}
}

// takeOver compares the new inventory with the live files, as the first converge does. It returns what drover makes of each host.
func takeOver(t *testing.T, report *Report) map[string]string {
	inv, err := inventory.Load(inventory.Options{
		Sources: []string{"new/inventory"}, Ignore: []string{"credentials"}, VaultPasswords: passwords, Derived: contract.DerivedGroups(),
	})
	must(t, err)
	observed := contract.Observed{Facts: map[string]spec.Facts{}, Version: rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 1}}
	for i, host := range slices.Concat(report.Servers, report.Agents) {
		observed.Facts[host] = factsOf(host, i+1)
	}
	translation := contract.Translate(inv, observed)
	must(t, translation.Refusal())
	in := adopt.Input{Cluster: translation.Cluster, Version: observed.Version, Origin: func(host, variable string) string {
		return inv.Written(host)[variable].Origin.String()
	}}
	texts := map[string]string{}
	for _, node := range in.Cluster.Nodes {
		live := &observe.Host{Facts: observed.Facts[node.Host], Files: map[string]observe.File{"/proc/swaps": {Content: []byte("\n/swap")}}}
		content, err := os.ReadFile("live/" + node.Host)
		must(t, err)
		runs, err := rke2.ParseConfig(content)
		must(t, err)
		for path, name := range map[string]string{rke2.ProxyPath(node.Role): "live/environment", rke2.RegistriesPath: "live/registries"} {
			if content, err := os.ReadFile(name); err == nil {
				live.Files[path] = observe.File{Content: content}
			}
		}
		in.Nodes = append(in.Nodes, adopt.Node{Node: node, Live: live, Runs: runs})
		texts[node.Host] = describe(t, in.Cluster, node)
	}
	if c := adopt.Compare(in); !c.Lines.Empty() || c.Obstacles != nil || c.Changes != nil {
		t.Errorf("the takeover would change something:\n%s%q\n%q\n%s", &c.Lines, c.Obstacles, c.Changes, readAll(t, "new"))
	}
	return texts
}

func factsOf(host string, number int) spec.Facts {
	address := func(text string, bits int) spec.Address {
		return spec.Address{Interface: "eth0", Prefix: netip.PrefixFrom(netip.MustParseAddr(text+strconv.Itoa(number)), bits)}
	}
	return spec.Facts{Hostname: "os-" + host, DefaultIPv4: address("192.0.2.", 24), DefaultIPv6: address("2001:db8::", 64)}
}

func describe(t *testing.T, cluster *spec.Cluster, node *spec.Node) string {
	files, err := cluster.Files(node, rke2.Tokens{Server: cluster.Token, Agent: cluster.AgentToken})
	must(t, err)
	text := fmt.Sprintln("role", node.Role, "labels", node.Labels, "taints", node.Taints, "joins", cluster.Endpoint.Registration+".",
		"addons", len(cluster.Addons), "release", cluster.Release.Version, cluster.Release.ArtifactURL)
	for _, file := range files {
		text += file.Path + "\n" + string(file.Content)
	}
	for _, file := range node.Site.Files {
		text += file.Dest + "\n" + string(file.Content)
	}
	return text
}

const twoHosts = "-- old/hosts --\n[masters]\nm1\n[workers]\nw1\n"

func TestARefusalLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct{ files, want string }{
		"no role":    {"-- old/hosts --\n[kube_control_plane]\nm1\n", "no group or variable of the lablabs role"},
		"no servers": {"-- old/hosts --\n[nodes]\nm1 rke2_cni=cilium\n", "the group masters, which has no hosts"},
		"a missing file": {
			twoHosts + "-- old/group_vars/all.yml --\nrke2_custom_manifests: [gone.yaml]\n", "all.yml:1: rke2_custom_manifests: gone.yaml",
		},
		"an empty path":  {twoHosts + "-- old/group_vars/all.yml --\nrke2_static_pods: ['']\n", "rke2_static_pods: the path is empty"},
		"broken options": {twoHosts + "-- old/group_vars/all.yml --\nrke2_server_options: ['a: [']\n", "does not make valid YAML"},
		"a list for a map": {
			"-- old/hosts --\n[rke2_servers]\nm1\n-- old/group_vars/all.yml --\nrke2_config: [a]\n", "rke2_config has a list or a text",
		},
		"a group of Kubespray's": {twoHosts + "[kube-master]\nw1\n", "w1 is in a group of Kubespray's"},
		"a file in the way":      {twoHosts + "-- a/new/Makefile --\nmine\n", "already has Makefile"},
		"a folder in the way":    {twoHosts + "-- a/new/inventory/other --\nmine\n", "already has inventory"},
		"a file for the folder":  {twoHosts + "-- a/new --\nmine\n", "cannot write into"},
	} {
		t.Run(name, func(t *testing.T) {
			unpack(t, txtar.Parse([]byte(c.files)))
			before := readAll(t, ".")
			if _, err := runImport(t, "a/new"); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
			if diff := cmp.Diff(before, readAll(t, ".")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Whatever the depth and the priority of its groups, each host keeps each of its own variables, with its type.
func TestOwnVariablesKeepTheirValues(t *testing.T) {
	unpack(t, txtar.Parse([]byte(`-- old/hosts --
lb a=lb
[masters]
m[1:2]
[workers]
w1 a=host
w2
[zone]
m1
w2
[zone:vars]
ansible_group_priority=5
b=zone
[masters:vars]
b=masters
[site:children]
workers
-- old/group_vars/all.yml --
a: all
c: all
odd: ["yes", "0640", 0640, 1.5, ~, "", "a\n  b", "=", "2001-01-01", !unsafe "{{ x }}", {"no": {}}, 12345678901234567890123]
version: 1.30
-- old/group_vars/site.yml --
c: site
d: site
-- old/group_vars/workers.yml --
c: "{{ d }} and {{ groups.masters | join(',') }}"
-- host_vars/w2.yml --
d: beside the playbook
`)))
	_, err := runImport(t, "new")
	must(t, err)
	values := func(options inventory.Options) map[string]any {
		inv, err := inventory.Load(options)
		must(t, err)
		all, resolver := map[string]any{}, inv.Resolver(inventory.Context{})
		for _, host := range inv.Hosts("all") {
			for name := range strings.FieldsSeq("a b c d odd version") {
				if v, err := resolver.Get(host, name); err == nil {
					all[host+" "+name] = []any{v.Data, v.Text}
				}
			}
		}
		return all
	}
	before := values(inventory.Options{Sources: []string{"old"}, PlaybookDir: "."})
	after := values(inventory.Options{Sources: []string{"new/inventory"}, Derived: contract.DerivedGroups()})
	if len(before) != 25 || !reflect.DeepEqual(before, after) {
		t.Errorf("%d values before:\n%v\nafter:\n%v", len(before), before, after)
	}
}

func TestRenamingTouchesOnlyVariables(t *testing.T) {
	for before, want := range map[string]string{
		`ip {{ ip }} {{ ip_x }}`:                                `ip {{ IP }} {{ ip_x }}`,
		`{{ net.ip ~ net['ip'] ~ 'ip' | ip ~ ip(ip=1) }}`:       `{{ net.ip ~ net['ip'] ~ 'ip' | ip ~ ip(ip=1) }}`,
		`{{ hostvars[groups['a'][0]].ip ~ hostvars.m1['ip'] }}`: `{{ hostvars[groups['a'][0]].IP ~ hostvars.m1['IP'] }}`,
		`{{ groups.a | map('extract', hostvars, 'ip') }}`:       `{{ groups.a | map('extract', hostvars, 'IP') }}`,
		`{% set ip = 1 %}{% if ip == 1 %}{{ [ip] }}{% endif %}`: `{% set IP = 1 %}{% if IP == 1 %}{{ [IP] }}{% endif %}`,
	} {
		got := renameVariables(before, func(name string) string {
			if name == "ip" {
				return "IP"
			}
			return name
		})
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The table's word that a variable is translated must be true: some archive sets it.
func TestEachTranslatedVariableIsTried(t *testing.T) {
	archives := readAll(t, "testdata")
	for _, role := range table.RKE2Roles {
		for _, v := range role.Variables() {
			for _, name := range v.Names {
				if v.Fate == table.Translated && !regexp.MustCompile(`\b`+name+`[:=]`).MatchString(archives) {
					t.Errorf("no archive sets %s", name)
				}
			}
			for _, target := range v.Becomes {
				if table.Lookup(target) == nil && !slices.Contains(contract.KnownGroups(), target) {
					t.Errorf("%s becomes %s, which drover does not have", v.Names[0], target)
				}
			}
		}
	}
}
