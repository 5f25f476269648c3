package contract

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory"
)

var update = flag.Bool("update", false, "rewrite the generated page and the golden files")

// smallCluster has a server and an agent.
const smallCluster = `
server1 ip=192.0.2.11
agent1 ip=192.0.2.21
[kube_control_plane]
server1
[etcd]
server1
[kube_node]
agent1
`

// everyShape has a node of each kind.
const everyShape = `
full ip=192.0.2.11
schedulable ip=192.0.2.12
api ip=192.0.2.13
store ip=192.0.2.14
agent ip=192.0.2.21
outsider
[kube_control_plane]
api
full
schedulable
[etcd]
full
schedulable
store
[kube_node]
schedulable
agent
`

// files holds an inventory's files by name. The hosts file is "hosts".
type files map[string]string

func load(t testing.TB, content files) *inventory.Inventory {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	inv, err := inventory.Load(inventory.Options{
		Sources: []string{filepath.Join(dir, "hosts")}, Derived: DerivedGroups(), KnownGroups: KnownGroups(),
	})
	must(t, err)
	return inv
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withVars translates the small cluster offline, with those variables on every host.
func withVars(t testing.TB, vars string) *Translation {
	t.Helper()
	return Translate(load(t, files{"hosts": smallCluster, "group_vars/all.yml": vars}), Observed{})
}

// rendered returns a host's files by path. The translation must have no refusal.
func rendered(t testing.TB, translation *Translation, host string) map[string]string {
	t.Helper()
	must(t, translation.Refusal())
	c := translation.Cluster
	list, err := c.Files(c.Node(host), rke2.Tokens{Server: "token", Agent: c.AgentToken})
	must(t, err)
	byPath := map[string]string{}
	for _, file := range list {
		if _, twice := byPath[file.Path]; twice {
			t.Fatalf("%s gets %s twice", host, file.Path)
		}
		byPath[file.Path] = string(file.Content)
	}
	return byPath
}

func configOf(t testing.TB, translation *Translation, host string) rke2.Config {
	t.Helper()
	config, err := rke2.ParseConfig([]byte(rendered(t, translation, host)[rke2.ConfigPath]))
	must(t, err)
	return config
}

func parseYAML(t testing.TB, text string) tree {
	t.Helper()
	var document tree
	must(t, yaml.Unmarshal([]byte(text), &document))
	return document
}

// chartValues returns the values of each HelmChartConfig, by chart.
func chartValues(t testing.TB, translation *Translation) map[string]tree {
	t.Helper()
	values := map[string]tree{}
	for _, file := range translation.Cluster.Manifests {
		if chart, isConfig := strings.CutSuffix(file.Path, "-config.yaml"); isConfig {
			values[chart] = parseYAML(t, fmt.Sprint(parseYAML(t, string(file.Content))["spec"].(tree)["valuesContent"]))
		}
	}
	return values
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	equal(t, path+" is out of date; run go test ./internal/contract -update", got, string(want))
}
