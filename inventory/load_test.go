package inventory

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/drover-rke2/drover/internal/textfile"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := tree{
		"a.ini":              "[web]\nnode1 ip=192.0.2.1 city=zürich\n[web:vars]\nport=80\n",
		"b.yml":              "db:\n  hosts:\n    node2:\n\n      roles:\n        - a\n",
		"c.json":             "{\n  \"cache\": {\"hosts\": {\"node3\": null}}\n}\n",
		"group_vars/all.yml": "text: one\nlist:\n  - name: a\n    size: 1\n",
	}
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return encoded
		}
	}
	comment := func(line string) func(string) string {
		return func(text string) string {
			if text[0] == '{' {
				return text
			}
			return line + text
		}
	}
	want := listing(t, clean.mustLoad(t, Options{}))
	for name, save := range map[string]func(string) string{
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"CR":               strings.NewReplacer("\n", "\r").Replace,
		"byte order mark":  func(text string) string { return byteOrderMark + text },
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"trailing blanks":  strings.NewReplacer("\n", " \t\n").Replace,
		"tab indents":      strings.NewReplacer("  ", "\t").Replace,
		"tabs as spaces":   strings.NewReplacer(": ", ":\t", " ip", "\tip", "- ", "-\t").Replace,
		"no final newline": strings.TrimSpace,
		"UTF-8 comment":    comment("# Größe 節點 🙂\n"),
		"Latin-1 comment":  comment("# Gr\xf6\xdfe\n"),
	} {
		t.Run(name, func(t *testing.T) {
			saved := tree{}
			for path, text := range clean {
				saved[path] = save(text)
			}
			if diff := cmp.Diff(want, listing(t, saved.mustLoad(t, Options{}))); diff != "" {
				t.Errorf("(-clean +got):\n%s", diff)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	vars := func(text string) tree { return tree{"hosts": "a", "group_vars/all.yml": text} }
	for name, c := range map[string]struct {
		files tree
		want  []string
	}{
		"all at once": {tree{
			"hosts.ini":          "[a]\nx y\nn[1:2\nq k=\"open\n[a:vars]\nword\n[b c]\nskipped line\n[a:var]\n",
			"more.yml":           "all:\n  hosts:\n    x: [1]\n    7:\n",
			"group_vars/all.yml": "- a\n",
		}, []string{
			"hosts.ini:2: expected key=value", "hosts.ini:3: host \"n[1:2\": the range has no closing", "hosts.ini:4: a quotation mark",
			"hosts.ini:6: expected key=value", "hosts.ini:7: a section header", `hosts.ini:9: the section type "var" is not 'children' or 'vars'`,
			"more.yml:3: the variables of host", "more.yml:4: a host's name must be text", "all.yml:1: variables must be a map",
		}},
		"bad ranges": {tree{"hosts": "a[01:100]\nb[c:a]\nc[1:5:0]\nd[1:x]\ne[1]\n"},
			[]string{"as many digits", "backwards", "step must be", "two numbers or two letters", "[first:last]"}},
		"plugin": {
			tree{"aws_ec2.yml": "# EC2\nplugin: amazon.aws.aws_ec2\n"},
			[]string{"aws_ec2.yml:2: this configures the inventory plugin \"amazon.aws.aws_ec2\", and plugins are not supported\n" +
				"Save the output of 'ansible-inventory"},
		},
		"TOML":              {tree{"hosts.toml": "[a.hosts]\n"}, []string{"TOML inventories are not supported"}},
		"YAML named as INI": {tree{"hosts.ini": "all:\n  hosts:\n    a:\n"}, []string{"hosts.ini:1: this looks like YAML"}},
		"Markdown fence":    {tree{"hosts.ini": "```ini\na\n```\n"}, []string{"Markdown fence"}},
		"no hosts file":     {tree{"README.md": "a"}, []string{"the folder holds no hosts file"}},
		"binary":            {tree{"hosts": "abc\n\x00\x01"}, []string{"hosts:2: this is not a text file"}},
		"Latin-1 in INI":    {tree{"hosts": "# \xfc\na city=z\xfcrich\n"}, []string{"hosts:2: this line is not valid UTF-8"}},
		"Latin-1 in YAML":   {vars("# \xfc\ncity: z\xfcrich\n"), []string{"all.yml:2: this line is not valid UTF-8"}},
		"priority": {
			tree{"hosts": "[all:vars]\nansible_group_priority=high\n"}, []string{"hosts:2: ansible_group_priority must be"},
		},
		"all as a child":         {tree{"hosts": "[a:children]\nall\n"}, []string{"in a loop: all > a > all"}},
		"bad indent":             {vars("a:\n  b: 1\n  c: 2\n d: 3\ne: 4\n"), []string{"all.yml:4: invalid YAML"}},
		"mixed tabs":             {vars("a:\n  b: 1\n\tc: 2\n"), []string{"all.yml:3: invalid YAML: the line is indented with a tab"}},
		"fence around variables": {vars("```yaml\na: 1\n```\n"), []string{"Markdown fence"}},
		"no-break space":         {vars("a: 1\nb:\u00a02\nc: 3\n"), []string{"no-break space"}},
		"bare template": {vars("a: 1\nb: {{ a }}\n"), []string{
			"all.yml:2: invalid YAML: a key must be a plain value\nA value that starts with a template must be quoted",
		}},
		"bare template, on": {vars("a: 1\nb: {{ a }}/x\n"), []string{"must be quoted"}},
		"unknown alias":     {vars("a: 1\nb: *word\n"), []string{"all.yml:2: invalid YAML: a value that starts with '*'"}},
		"unknown tag": {
			vars("a: !word\nb: !vaul x\n"), []string{"all.yml:1: a value that starts with '!'", `all.yml:2: the YAML tag "!vaul"`},
		},
		"own alias":         {vars("a: &a [*a]\n"), []string{"inside its own anchor"}},
		"no such date":      {vars("a: 2024-02-30\n"), []string{"not a valid timestamp"}},
		"late vault header": {vars("---\n$ANSIBLE_VAULT;1.1;AES256\n3132\n"), []string{"must start with its $ANSIBLE_VAULT line"}},
		"script fails": {
			tree{"inv": "#!/bin/sh\necho no state >&2; exit 4"}, []string{"inv --list: the inventory script failed: exit status 4\nno state"},
		},
		"script chats":     {tree{"inv": "#!/bin/sh\necho hello"}, []string{"did not print a JSON object"}},
		"script with CRLF": {tree{"inv": "#!/bin/sh\r\necho {}"}, []string{"ends in CRLF"}},
		"script's hosts":   {tree{"inv": "#!/bin/sh\necho '{\"a\": {\"hosts\": \"b\"}}'"}, []string{`"hosts" must be a list of names`}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.files.load(t, Options{})
			wantErrors(t, err, c.want...)
		})
	}
}

func repeat(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"file size":      {strings.Repeat("#", maxTextBytes+1), "8 MB"},
		"INI items":      {strings.Repeat("a\n", maxItems+1), "200,000 items"},
		"YAML items":     {"a: [" + strings.Repeat("1,", maxItems) + "]", "200,000 items"},
		"JSON values":    {`{"a": [` + strings.Repeat("1,", maxValues) + "1]}", "1,000,000 values"},
		"range":          {"a[1:99999999999999999999]", "50,000 hosts"},
		"ranges":         {"a[1:40000][1:40000]", "50,000 hosts"},
		"hosts":          {"a[1:40000]\nb[1:40000]", "hosts:2: more than 50,000 hosts"},
		"name":           {strings.Repeat("a", maxNameLength+1), "1,024 bytes"},
		"groups":         {repeat(maxGroups, func(i int) string { return fmt.Sprintf("[g%d]\n", i) }), "10,000 groups"},
		"groups of one":  {repeat(maxParents+1, func(i int) string { return fmt.Sprintf("[g%d]\na\n", i) }), "500 groups"},
		"host variables": {"a[1:2000]" + strings.Repeat(" v=1", 1000), "1,000,000 group memberships and variables"},
		"group nesting":  {repeat(101, func(i int) string { return fmt.Sprintf("[g%d:children]\ng%d\n", i, i+1) }) + "[g101]", "100 levels"},
		"INI nesting":    {"a v=" + strings.Repeat("[", 200), "100 levels"},
		"YAML nesting":   {"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "100 levels"},
		"JSON nesting":   {strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200), "100 levels"},
		"alias nesting":  {"a0: &a0 1\n" + repeat(200, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i+1, i) }), "100 levels"},
		"alias growth": {
			"a0: &a0 1\n" + repeat(50, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i) }), "1,000,000 values",
		},
		"aliased text": {"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 2000) + "]", "1,000,000 values"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tree{"hosts": c.text}.load(t, Options{})
			wantErrors(t, err, c.want)
		})
	}
}

func TestLinkLoop(t *testing.T) {
	tree{"hosts": "a", "group_vars/all/a.yml": ""}.enter(t)
	if err := os.Symlink(".", "group_vars/all/again"); err != nil {
		t.Fatal(err)
	}
	_, err := Load(Options{Sources: []string{"hosts"}})
	wantErrors(t, err, "group_vars/all/again: the link leads back")
}

func TestWarnings(t *testing.T) {
	inv := tree{
		"hosts.ini": "[kube_nodes]\nnode1.example.com\n[etcd]\nkube_nodes\n[etcd2]\nkube_nodes\nip=192.0.2.1\n" +
			"[all:vars]\nplugin=calico # or cilium\n[web]\nw[3:1]\n",
		"more.yml":                   "web:\n  host:\n    a:\n",
		"group_vars/all/a.yml":       "x: 1\nx: 2\n",
		"group_vars/all/b.YML":       "",
		"group_vars/all.yml":         "",
		"group_vars/k8s_cluster.yml": "",
		"group_vars/k8s_clustre.yml": "",
		"group_vars/README.md":       "",
		"host_vars/node1.yml":        "",
		"hostvars/a.yml":             "",
	}.mustLoad(t, Options{Sources: []string{"hosts.ini", "more.yml"}, KnownGroups: []string{"kube_node", "k8s_cluster", "etcd"}})
	var got []string
	for _, warning := range inv.Warnings() {
		got = append(got, warning.String())
	}
	want := []string{
		"hosts.ini:9: what looks like a comment is part of the value of plugin; put it on a line of its own",
		`hosts.ini:11: "w[3:1]" names no host, because a range runs backwards`,
		`more.yml:2: skipped "host" in group "web": only hosts, children and vars belong here; did you mean "hosts"?`,
		"group_vars/all/b.YML: not read, because its name does not end in .yml, .yaml or .json",
		`group_vars/all/a.yml:2: "x" is set again, so line 1 has no effect`,
		"group_vars/all.yml: not read, because group_vars/all comes first; merge the two",
		`group_vars/k8s_clustre.yml: not read, because there is no group "k8s_clustre"; did you mean "k8s_cluster"?`,
		`host_vars/node1.yml: not read, because there is no host "node1"; did you mean "node1.example.com"?`,
		`hostvars: not read as variables; did you mean "host_vars"?`,
		`hosts.ini:1: group "kube_nodes" has no meaning of its own; did you mean "kube_node"?`,
		`hosts.ini:5: group "etcd2" has no meaning of its own; did you mean "etcd"?`,
		`hosts.ini:4: "kube_nodes" is listed as a host, but a group has the same name; groups are listed under 'children'`,
		"hosts.ini:7: a host's name holds '='; variables belong after the host's name, or in a [group:vars] section",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSeveralSources(t *testing.T) {
	inv := tree{
		"one/hosts": "[web]\na x=1\n", "one/group_vars/web.yml": "y: one-web\nz: one-web\n",
		"two/hosts": "[web]\na x=2\nb\n", "two/group_vars/all.yml": "y: two-all\n", "two/group_vars/web.yml": "z: two-web\n",
	}.mustLoad(t, Options{Sources: []string{"one/hosts", "two", "c:2222,"}, ExtraVars: []string{"x=3"}})
	at := func(file string, line int) Origin { return Origin{file, line} }
	want := []Definition{
		{"x", extraOrigin, false, []Origin{at("two/hosts", 2), at("one/hosts", 2)}},
		{"y", at("one/group_vars/web.yml", 1), false, []Origin{at("two/group_vars/all.yml", 1)}},
		{"z", at("two/group_vars/web.yml", 1), false, []Origin{at("one/group_vars/web.yml", 2)}},
	}
	if diff := cmp.Diff(want, inv.Definitions("a")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if port := inv.Definitions("c")[0]; !port.OfHost {
		t.Errorf("%+v is not the host's own", port)
	}
	if got := inv.Names(); !slices.Equal(got, []string{"ansible_port", "x", "y", "z"}) {
		t.Errorf("Names() = %q", got)
	}
	if got := mustGet(t, inv.Resolver(Context{}), "b", "inventory_dir").Text; got != absolute("two") || inv.Dir() != absolute("one") {
		t.Errorf("inventory_dir = %s, Dir() = %s", got, inv.Dir())
	}
}

func TestDerivedGroupsKeepPrecedence(t *testing.T) {
	inv := tree{
		"hosts":                      "[kube-master]\nb\na\n[kube_node]\nc\na\n[zone]\na\n[etcd]\nd\n",
		"group_vars/k8s_cluster.yml": "x: cluster\ny: cluster\nz: cluster\n",
		"group_vars/kube_node.yml":   "x: node\ny: node\n",
		"group_vars/zone.yml":        "x: zone\n",
	}.mustLoad(t, Options{Derived: []DerivedGroup{
		{"kube_control_plane", []string{"kube-master"}},
		{"calico_rr", []string{"calico-rr"}},
		{"k8s_cluster", []string{"kube_control_plane", "kube_node", "calico_rr"}},
	}})
	if got := inv.Hosts("k8s_cluster"); !slices.Equal(got, []string{"b", "a", "c"}) || inv.HasGroup("calico_rr") {
		t.Errorf("k8s_cluster = %q, calico_rr exists: %v", got, inv.HasGroup("calico_rr"))
	}
	if got, err := inv.Resolver(Context{}).Render("a", "{{ x }} {{ y }} {{ z }}"); err != nil || got.Text != "zone node cluster" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestScripts(t *testing.T) {
	const want = `{"_meta": {"profile": "inventory_legacy", "hostvars": {"a": {"name": "a", "port": 80}, "b": {"name": "b"}}},
		"all": {"children": ["ungrouped", "web"]}, "ungrouped": {"hosts": ["b"]}, "web": {"hosts": ["a"], "children": ["db"]}}`
	const groups = `"web": {"hosts": ["a"], "vars": {"port": 80}, "children": ["db"]}, "ungrouped": ["b"]`
	for name, script := range map[string]string{
		"with _meta":  `echo '{` + groups + `, "_meta": {"hostvars": {"a": {"name": "a"}, "b": {"name": "b"}}}}'`,
		"with --host": `if [ "$1" = --list ]; then echo '{` + groups + `}'; else echo "{\"name\": \"$2\"}"; fi`,
	} {
		t.Run(name, func(t *testing.T) {
			inv := tree{"inv.sh": "#!/bin/sh\n" + script}.mustLoad(t, Options{Sources: []string{"inv.sh"}})
			sameJSON(t, want, listing(t, inv))
		})
	}
}

func TestExecutableBitAloneMakesNoScript(t *testing.T) {
	tree{"hosts": "a\n", "inv": "#!/bin/sh\necho {}\n"}.enter(t)
	if os.Chmod("hosts", 0o755) != nil || os.Chmod("inv", 0o644) != nil {
		t.Fatal("cannot change the modes")
	}
	if !mustLoad(t, Options{Sources: []string{"hosts"}}).HasHost("a") {
		t.Error("an executable INI file was not read")
	}
	_, err := Load(Options{Sources: []string{"inv"}})
	wantErrors(t, err, "not executable")
}

func TestExtraVars(t *testing.T) {
	tree{"more.yml": "n: 1\n"}.enter(t)
	for argument, want := range map[string]string{
		`a=1 b="x y" c='q"' d=`:        `{"a": "1", "b": "x y", "c": "q\"", "d": ""}`,
		`a={{ b | d('x y') }} c=d=e`:   `{"a": "{{ b | d('x y') }}", "c": "d=e"}`,
		`a=x\ny`:                       `{"a": "x\ny"}`,
		`{"a": [1, true], "b": 1e3}`:   `{"a": [1, true], "b": 1000.0}`,
		`{a: yes, b: [http://h/?q=1]}`: `{"a": true, "b": ["http://h/?q=1"]}`,
		`@more.yml`:                    `{"n": 1}`,
	} {
		inv := mustLoad(t, Options{Sources: []string{"h,"}, ExtraVars: []string{argument}})
		sameJSON(t, `{"_meta": {"profile": "inventory_legacy", "hostvars": {"h": `+want+`}},
			"all": {"children": ["ungrouped"]}, "ungrouped": {"hosts": ["h"]}}`, listing(t, inv))
	}
	_, err := Load(Options{Sources: []string{"h,"}, ExtraVars: []string{"more.yml", `a="b`, "[1]", "@none.yml"}})
	wantErrors(t, err, "write -e @more.yml", "not closed", "must be a map", "none.yml: no such file")
}

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	inv := tree{"a.ini": "node1\n"}.mustLoad(t, Options{})
	for _, content := range []string{"a\x00\n\x00", "\x00a\x00\n"} {
		file := t.TempDir() + "/hosts"
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, loadErr := Load(Options{Sources: []string{file}})
		_, matchErr := inv.Match("@" + file)
		if !errors.Is(loadErr, textfile.ErrNotText) || !errors.Is(matchErr, textfile.ErrNotText) {
			t.Errorf("%q: as a source %v, and as a pattern %v", content, loadErr, matchErr)
		}
	}
}
