package contract

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
)

// furtherCharts reach the values that no single variable does.
var furtherCharts = []string{
	"{kube_network_plugin: cilium, cilium_kube_proxy_replacement: true}",
	"{kube_proxy_mode: nftables}",
	"{kube_network_plugin: flannel, node_taints: ['CriticalAddonsOnly=true:NoExecute']}",
	"{kube_proxy_mode: nftables, kube_network_plugin: flannel}",
	"{kube_proxy_mode: nftables, kube_network_plugin: canal}",
}

// chartPaths lists every value that drover can write, as "chart path", and the catalogue's charts.
// The examples' own keys are left off.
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
	for _, name := range addon.CatalogueNames() {
		chart, _ := addon.Catalogue(name)
		paths[path.Base(chart.Name)] = true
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
		for _, a := range translation.Cluster.Addons {
			for _, object := range a.Objects {
				if chart := path.Base(object.Text("spec", "chart")); object.IsRelease() && paths[chart] {
					walk(chart+" ", parseYAML(t, object.Text("spec", "valuesContent")))
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

// e2e/charts must try each line of the golden file. After adding to it, run make test-charts with RKE2_CHARTS.
func TestOnlyCheckedChartValuesAreWritten(t *testing.T) {
	golden(t, "testdata/chart-values.txt", strings.Join(chartPaths(t), "\n")+"\n")
}
