package rke2

import "fmt"

// ChartConfigSuffix follows a chart's name in that of the file with its HelmChartConfig.
const ChartConfigSuffix = "-config.yaml"

// HelmAPI is the version of HelmChart and HelmChartConfig.
const HelmAPI = "helm.cattle.io/v1"

// InjectionAnnotation keeps RKE2 before v1.36 from rewriting a HelmChart's file, when set to false.
const InjectionAnnotation = "rke2.cattle.io/inject-cluster-config"

// ChartConfig renders the HelmChartConfig that gives a packaged chart, such as rke2-calico, its values.
// The file's Path is its bare name.
func ChartConfig(chart string, values map[string]any) (File, error) {
	text, err := MarshalYAML(values)
	if err != nil {
		return File{}, fmt.Errorf("render the values of %s: %w", chart, err)
	}
	return YAMLFile(chart+ChartConfigSuffix, map[string]any{
		"apiVersion": HelmAPI,
		"kind":       "HelmChartConfig",
		"metadata":   map[string]any{"name": chart, "namespace": "kube-system"},
		"spec":       map[string]any{"valuesContent": string(text)},
	})
}
