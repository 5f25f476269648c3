// Package charts renders charts through Helm, with the values that bin/drover writes, and submits the result to a real API server.
// Run `make test-charts`.
package charts

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// inventory is an entry of testdata/inventories.yml.
type inventory struct {
	Name string `json:"name"`
	// MayRefuse is a part of the refusal that drover gives for releases with which the inventory cannot work.
	MayRefuse string `json:"may_refuse"`
	Vars      tree   `json:"vars"`
}

func inventories(t *testing.T) []inventory {
	text, err := os.ReadFile("testdata/inventories.yml")
	must(t, err)
	var all []inventory
	must(t, yaml.UnmarshalStrict(text, &all))
	return all
}

func (i inventory) render(t *testing.T, version, profile string) *cluster {
	c, err := render(t.TempDir(), i.Vars, version, profile)
	if errors.Is(err, errRefused) && i.MayRefuse != "" && strings.Contains(err.Error(), i.MayRefuse) {
		t.Skip(err)
	}
	must(t, err)
	return c
}

// RKE2_CHARTS holds unpacked charts: RKE2's in a folder for each release, as v1.34.3+rke2r3/rke2-coredns, and others in catalogue.
func TestRealCharts(t *testing.T) {
	dir := os.Getenv("RKE2_CHARTS")
	if dir == "" {
		t.Skip("RKE2_CHARTS names no folder of charts")
	}
	releases, _ := filepath.Glob(filepath.Join(dir, "v1.*+rke2r*"))
	if len(releases) == 0 {
		t.Fatalf("%s has no folder such as v1.34.3+rke2r3", dir)
	}
	j := newJudge(t, dir)
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			t.Parallel()
			for _, i := range inventories(t) {
				for _, profile := range []string{"", "cis"} {
					t.Run(strings.TrimSuffix(i.Name+"+"+profile, "+"), func(t *testing.T) {
						for _, fault := range j.faults(i.render(t, filepath.Base(release), profile)) {
							t.Error(fault)
						}
					})
				}
			}
		})
	}
}

// The product's own tests keep the list whole, so a new value cannot be written without being tried here.
func TestInventoriesWriteEveryValue(t *testing.T) {
	const list, newest = "../../internal/contract/testdata/chart-values.txt", "v1.36.3+rke2r1"
	var written []string
	for _, i := range inventories(t) {
		t.Run(i.Name, func(t *testing.T) {
			for _, r := range i.render(t, newest, "").releases {
				written = append(written, r.chart)
				for _, path := range paths(r.values) {
					for n := range path {
						written = append(written, r.chart+" "+strings.Join(path[:n+1], "."))
					}
				}
			}
		})
	}
	text, err := os.ReadFile(list)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); !slices.Contains(written, line) {
			t.Errorf("no entry of testdata/inventories.yml makes drover write %s", line)
		}
	}
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	j := newJudge(t, "testdata/tiny")
	tiny := func(name, values string) string {
		return "{name: " + name + ", chart: tiny, repo: 'https://charts.invalid', version: 1.0.0, namespace: " + name +
			", values: {" + values + "}}"
	}
	dns := func(values string) string { return "{name: dns, chart_config: rke2-coredns, values: {" + values + "}}" }
	labelled := "{name: space, manifests: " + absolute(t, "testdata/tiny/namespace.yaml") + "}"
	for _, c := range []struct{ name, addons, profile, want string }{
		{"sound", tiny("one", "widget: {size: 3}"), "", ""},
		{"sound under CIS", tiny("one", ""), "cis", ""},
		{"host's network", tiny("one", "hostNetwork: true"), "", ""},
		{"host's network under CIS", tiny("one", "hostNetwork: true"), "cis", "violates PodSecurity"},
		{"host's network in a labelled namespace", labelled + ", " + tiny("one", "hostNetwork: true"), "cis", ""},
		{"request above the chart's limit", tiny("one", "resources: {requests: {memory: 200Mi}}"), "", "less than or equal to memory limit"},
		{"against a CRD's schema", tiny("one", "widget: {size: large}"), "", "spec.size"},
		{"unknown to a CRD", tiny("one", "widget: {colour: red}"), "", "spec.colour"},
		{"refused by the chart", tiny("one", "image: null"), "", "an image is needed"},
		{"not read", tiny("one", "hostNetwerk: true"), "", "does not read hostNetwerk"},
		{"declared and not read", tiny("one", "retired: true"), "", "does not read retired"},
		{"large release", tiny("one", "ballast: 600000"), "", "Helm cannot store the release"},
		{"two owners", tiny("one", "widget: {size: 1}") + ", " + tiny("two", "widget: {size: 1}"), "", "widgets.example.org is also in one"},
		{"default domain", tiny("one", "domain: cluster.local"), "", "names cluster.local"},
		{"no DNS Service", dns("service: false"), "", "no Service answers DNS"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var vars tree
			must(t, yaml.Unmarshal([]byte("{kube_network_plugin: none, dns_domain: example.test, rke2_addons: ["+c.addons+"]}"), &vars))
			faults := j.faults(inventory{Vars: vars}.render(t, "v1.34.3+rke2r3", c.profile))
			if got := strings.Join(faults, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("want %q, got %q", c.want, got)
			}
		})
	}
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
