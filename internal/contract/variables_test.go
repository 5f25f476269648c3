package contract

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

var typeExamples = map[table.Type][]any{
	table.Bool: {true, false}, table.Int: {7}, table.Float: {0.5}, table.Text: {"example"},
	table.Block: {"example"}, table.Version: {"1.34.3"},
	table.Duration: {"47s"}, table.Quantity: {"77M"}, table.Address: {"192.0.2.77"}, table.CIDR: {"10.77.0.0/16"}, table.Host: {"example.org"},
	table.URL: {"https://example.org"}, table.Path: {"/srv/example"}, table.Words: {[]any{"example"}},
	table.List: {[]any{tree{"name": "example"}}}, table.Map: {tree{"example": "value"}},
}

// trial is a cluster in which one variable has been given a value that changes it.
type trial struct {
	variable    *table.Variable
	translation *Translation
	bench       *bench
}

var (
	trialsOnce sync.Once
	trials     []trial
)

// tryEachVariable looks, for each translated variable, for a value that is accepted and changes the output.
// A trial's translation is nil where there is none.
func tryEachVariable(t *testing.T) []trial {
	trialsOnce.Do(func() {
		benches, examples := readExamples(t)
		for _, variable := range table.Variables() {
			if variable.Handling != table.Translate {
				continue
			}
			values := typeExamples[variable.Type]
			if value, listed := examples[variable.Name]; listed {
				values = []any{value}
			} else if len(variable.Choices) > 0 {
				values = nil
				for _, choice := range variable.Choices {
					values = append(values, choice)
				}
			}
			found := trial{variable: variable}
			for _, b := range benches {
				if found.translation = b.change(t, variable, values); found.translation != nil {
					found.bench = b
					break
				}
			}
			trials = append(trials, found)
		}
	})
	return trials
}

func readExamples(t *testing.T) (benches []*bench, values tree) {
	var examples struct {
		Settings []tree
		Values   tree
	}
	text, err := os.ReadFile("testdata/examples.yml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &examples))
	for _, vars := range examples.Settings {
		benches = append(benches, newBench(t, vars))
	}
	return benches, examples.Values
}

// bench is a cluster with some settings, on which variables are tried.
type bench struct {
	vars   tree
	reader *reader
	output string
}

func newBench(t *testing.T, vars tree) *bench {
	b := &bench{vars: vars}
	inv := load(t, b.files(t, "", nil))
	translator := newTranslator(inv, Observed{})
	b.reader = translator.readGroups()[0]
	translation := Translate(inv, Observed{})
	must(t, translation.Refusal())
	b.output = output(t, translation)
	return b
}

func (b *bench) files(t *testing.T, place string, change tree) files {
	content := files{
		"hosts":       "[kube_control_plane]\nserver1\nserver2\n[etcd:children]\nkube_control_plane\n[kube_node]\nagent1\n",
		"plugin.yaml": "kind: ConfigMap\n",
	}
	vars := map[string]tree{
		"group_vars/all":    merged(b.vars, tree{"artifacts_dir": "/a", "credentials_dir": "/c"}),
		"host_vars/server1": {"ip": "192.0.2.11", "ip6": "2001:db8::11"},
		"host_vars/agent1":  {"ip": "192.0.2.21", "ip6": "2001:db8::21"},
	}
	if change != nil {
		maps.Copy(vars[place], change)
	}
	for name, values := range vars {
		text, err := yaml.Marshal(values)
		must(t, err)
		content[name+".yml"] = string(text)
	}
	return content
}

func (b *bench) change(t *testing.T, variable *table.Variable, values []any) *Translation {
	if !b.reader.active(variable.Row) {
		return nil
	}
	for _, place := range []string{"group_vars/all", "host_vars/server1"} {
		for _, value := range values {
			translation := Translate(load(t, b.files(t, place, tree{variable.Name: value})), Observed{})
			if translation.Refusal() == nil && output(t, translation) != b.output {
				return translation
			}
		}
	}
	return nil
}

// output is all that leaves the contract: the nodes' files and the rest of the cluster, but not the list of secrets.
func output(t *testing.T, translation *Translation) string {
	c := *translation.Cluster
	c.Secrets, c.Manifests, c.Nodes = nil, nil, nil
	parts := []any{c}
	for _, node := range translation.Cluster.Nodes {
		rest := *node
		rest.Config, rest.Kubelet, rest.Registries, rest.ExtraFiles = nil, nil, rke2.Registries{}, nil
		parts = append(parts, rest, rendered(t, translation, node.Host))
	}
	text, err := json.Marshal(parts)
	must(t, err)
	return string(text)
}

func TestEachTranslatedVariableChangesTheOutput(t *testing.T) {
	all := tryEachVariable(t)
	for _, trial := range all {
		if trial.translation == nil {
			t.Errorf("%s: no value changes the output; if it needs a special one, add it to testdata/examples.yml", trial.variable.Name)
		}
	}
	t.Logf("%d variables", len(all))
}

func TestRenderedKeysAreValidForTheirRole(t *testing.T) {
	check := func(name string, translation *Translation, node *spec.Node) {
		for key, value := range configOf(t, translation, node.Host) {
			known, exists := rke2.LookupConfigKey(key)
			var fits bool
			switch value.(type) {
			case bool:
				fits = known.Type == rke2.KeyBool
			case int:
				fits = known.Type == rke2.KeyInt
			case []string:
				fits = known.Type == rke2.KeyList
			case string:
				fits = known.Type != rke2.KeyBool && known.Type != rke2.KeyInt
			}
			if !exists || !fits || known.ServerOnly && !node.Role.Server() {
				t.Errorf("with %s, the %s gets %s: %v", name, node.Role, key, value)
			}
		}
	}
	for _, trial := range tryEachVariable(t) {
		if trial.translation != nil {
			for _, node := range trial.translation.Cluster.Nodes {
				check(trial.variable.Name, trial.translation, node)
			}
		}
	}
	shapes := Translate(load(t, files{"hosts": everyShape}), Observed{})
	for _, node := range shapes.Cluster.Nodes {
		check("every shape", shapes, node)
	}
}

func TestKubespraysDefaultsAreAcceptedWhenSpelledOut(t *testing.T) {
	benches, _ := readExamples(t)
	for _, b := range benches {
		spelledOut := table.Defaults()
		for name := range spelledOut {
			if _, isSetting := b.vars[name]; isSetting || strings.HasPrefix(name, "main_") {
				delete(spelledOut, name)
			}
		}
		if err := Translate(load(t, b.files(t, "group_vars/all", spelledOut)), Observed{}).Refusal(); err != nil {
			t.Errorf("with %v: %v", b.vars, err)
		}
	}
}

// No value of any shape may crash the translation or pass without its files rendering.
func TestWrongShapesAreRefusedOrRendered(t *testing.T) {
	odd := []any{"", "x y\n- z: {", -3, []any{nil, tree{"name": []any{1}}, "a"}, tree{"a": tree{"b": nil}, "mode": []any{}}, "{{ nowhere }}"}
	benches, _ := readExamples(t)
	for _, variable := range table.Variables() {
		if variable.Handling != table.Translate || len(variable.Targets) > 0 || variable.Type == table.Bool {
			continue
		}
		b := benches[slices.IndexFunc(benches, func(b *bench) bool { return b.reader.active(variable.Row) })]
		values := odd
		if !slices.Contains([]table.Type{table.Words, table.List, table.Map, table.Any}, variable.Type) {
			values = odd[:3] // the type alone refuses the others
		}
		for _, value := range values {
			translation := Translate(load(t, b.files(t, "group_vars/all", tree{variable.Name: value})), Observed{})
			if translation.Refusal() == nil {
				output(t, translation)
			}
			for _, f := range translation.Of(Refusal) {
				if strings.Contains(f.Reason, "%!") || f.Origin == "" && len(translation.Of(Refusal)) == 1 {
					t.Errorf("%s: %#v: the refusal lacks a place or is garbled: %s", variable.Name, value, f)
				}
			}
		}
	}
}
