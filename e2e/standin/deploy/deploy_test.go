package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

func TestFilesThatCount(t *testing.T) {
	options := Options{Dir: "/m", Disabled: []string{"off", "folder"}}
	all := []string{"/m/sub/hidden.yaml.skip"}
	for path, want := range map[string][2]bool{
		"/m/a.yaml":          {false, false},
		"/m/sub/a.JSON":      {false, false},
		"/m/off.extra.yaml":  {false, false},
		"/m/sub/off.yml":     {true, false},
		"/m/folder/any.yaml": {true, false},
		"/m/.a.yaml":         {false, true},
		"/m/a.yaml.tmp":      {false, true},
		"/m/hidden.yaml":     {false, true},
	} {
		if got := [2]bool{options.disabled(path), ignored(path, all)}; got != want {
			t.Errorf("%s: disabled and ignored are %v, want %v", path, got, want)
		}
	}
}

func TestStageRewritesUsersChartsUnlessTheyOptOut(t *testing.T) {
	const chart = "# mine\napiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata:\n  name: mine\n"
	for content, rewritten := range map[string]bool{
		chart: true,
		chart + "  annotations: {" + injectKey + `: "false"}`:     false,
		strings.Replace(chart, "HelmChart", "HelmChartConfig", 1): false,
		"not: [yaml": false,
	} {
		path := filepath.Join(t.TempDir(), "mine.yaml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := stage(filepath.Dir(path), catalog.Stable(), map[string]string{"global.clusterDomain": "lab"}); err != nil {
			t.Fatal(err)
		}
		after, _ := os.ReadFile(path)
		if rewritten && !strings.Contains(string(after), "global.clusterDomain: lab") || !rewritten && string(after) != content {
			t.Errorf("%q became %q", content, after)
		}
	}
}

func TestPackagedChartsRender(t *testing.T) {
	for _, chart := range packaged {
		manifest, err := chart.manifest(catalog.Stable())
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := parseObjects(manifest)
		if err != nil {
			t.Fatal(err)
		}
		objects, err := renderChart(text(parsed[0], "spec", "chartContent"), chart.name, "kube-system",
			fields{"nodelocal": fields{"enabled": true}, "global": fields{"clusterDNS": "10.43.0.10"}})
		if err != nil || (len(objects) > 0) != (chart.template != "") {
			t.Errorf("%s: %d objects, error %v", chart.name, len(objects), err)
		}
	}
}
