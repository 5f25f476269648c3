package contract

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
)

func TestNoChartConfigUninstalls(t *testing.T) {
	for version, want := range map[string]string{
		"": "abort", "1.33.13": "abort", "v1.32.13+rke2r2": "abort", "v1.33.13+rke2r1": "abort", "v1.33.13+rke2r2": "retry",
		"v1.34.9+rke2r1": "abort", "v1.34.10+rke2r1": "retry", "v1.36.2+rke2r1": "abort", "v1.37.0+rke2r1": "retry",
	} {
		translation := Translate(load(t, files{
			"hosts": smallCluster,
			"multus.yaml": "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-multus, namespace: kube-system}, " +
				"spec: {valuesContent: 'a: 1'}}",
			"group_vars/all.yml": "rke2_version: '" + version + "'\nrke2_addons:\n- {name: multus, manifests: multus.yaml}\n" +
				"- {name: traefik, chart_config: rke2-traefik, values: {a: 1}}",
		}), Observed{})
		must(t, translation.Refusal())
		got := map[string]string{}
		var all []string
		for _, file := range translation.Cluster.Manifests {
			all = append(all, string(file.Content))
		}
		for _, made := range translation.Cluster.Addons {
			all = append(all, string(made.Content))
		}
		for _, content := range all {
			objects, err := addon.Parse([]byte(content))
			must(t, err)
			got[strings.TrimPrefix(objects[0].Ref().Name, "rke2-")] = objects[0].Text("spec", "failurePolicy")
		}
		equal(t, version, got, map[string]string{"calico": want, "coredns": want, "multus": want, "traefik": want})
	}
}
