package contract

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// furtherCharts reach the values that no single variable does.
var furtherCharts = []string{
	"{kube_network_plugin: cilium, cilium_kube_proxy_replacement: true}",
	"{kube_proxy_mode: nftables}",
	"{kube_proxy_mode: nftables, kube_network_plugin: flannel}",
	"{kube_proxy_mode: nftables, kube_network_plugin: canal}",
}

// chartPaths lists every value that drover can write, as "chart path". The examples' own keys are left off.
func chartPaths(t *testing.T) []string {
	paths := map[string]bool{}
	var walk func(prefix string, values tree)
	walk = func(prefix string, values tree) {
		for key, value := range values {
			if below, isMap := value.(tree); isMap && below["example"] == nil {
				walk(prefix+key+".", below)
			} else {
				paths[prefix+key] = true
			}
		}
	}
	var translations []*Translation
	for _, trial := range tryEachVariable(t) {
		if trial.translation != nil {
			translations = append(translations, trial.translation)
		}
	}
	for _, vars := range furtherCharts {
		translations = append(translations, withVars(t, vars))
	}
	for _, translation := range translations {
		for chart, values := range chartValues(t, translation) {
			walk(chart+" ", values)
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

// The golden file holds the values that have been checked against the charts. Before adding to it,
// run TestChartsKnowTheirValues.
func TestOnlyCheckedChartValuesAreWritten(t *testing.T) {
	golden(t, "testdata/chart-values.txt", strings.Join(chartPaths(t), "\n")+"\n")
}

// passedThrough are the values that a chart copies whole into an object, so it need not name their keys.
var passedThrough = []string{
	"rke2-calico installation.", "rke2-calico felixConfiguration.", "rke2-ingress-nginx controller.extraArgs.",
	"rke2-cilium resources.", "rke2-flannel flannel.resources.", "rke2-metrics-server resources.", "rke2-cilium ipMasqAgent.config.",
}

// ofNewerCharts are the values that drover writes only for the releases whose charts have them.
var ofNewerCharts = []string{
	"rke2-canal flannel.enableNFTables", "rke2-coredns nodelocal.extraClusterDomains", "rke2-flannel flannel.resources",
}

// RKE2_CHARTS names a folder with the unpacked charts of one RKE2 release: rke2-calico, rke2-cilium and so on.
func TestChartsKnowTheirValues(t *testing.T) {
	dir := os.Getenv("RKE2_CHARTS")
	if dir == "" {
		t.Skip("RKE2_CHARTS is not set")
	}
	templates := map[string]string{}
	for _, line := range chartPaths(t) {
		chart, path, _ := strings.Cut(line, " ")
		if i := slices.IndexFunc(passedThrough, func(prefix string) bool { return strings.HasPrefix(line, prefix) }); i >= 0 {
			path = strings.TrimSuffix(strings.TrimPrefix(passedThrough[i], chart+" "), ".")
		}
		if templates[chart] == "" {
			must(t, filepath.WalkDir(filepath.Join(dir, chart, "templates"), func(name string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					text, err := os.ReadFile(name)
					templates[chart] += string(text)
					return err
				}
				return err
			}))
		}
		text, err := os.ReadFile(filepath.Join(dir, chart, "values.yaml"))
		must(t, err)
		if !hasPath(parseYAML(t, string(text)), path) && !strings.Contains(templates[chart], ".Values."+path) {
			report := t.Errorf
			if slices.Contains(ofNewerCharts, chart+" "+path) {
				report = t.Logf
			}
			report("%s neither declares nor reads %s", chart, path)
		}
	}
}

func hasPath(values tree, path string) bool {
	key, rest, nested := strings.Cut(path, ".")
	value, found := values[key]
	below, _ := value.(tree)
	return found && (!nested || hasPath(below, rest))
}
