package rke2

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"gopkg.in/yaml.v3"
)

// EmptyManifest is what a manifest is cut down to in order to delete its objects. Deleting the file would leave them.
const EmptyManifest = Header

// AddonName is the name under which RKE2 tracks a manifest: its file name up to the first dot.
func AddonName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return name
}

// ManifestObjects names the objects of a manifest, as "Kind namespace/name", up to the first that does not parse.
func ManifestObjects(content []byte) []string {
	var objects []string
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var object struct {
			Kind     string
			Metadata struct{ Name, Namespace string }
		}
		if decoder.Decode(&object) != nil {
			return objects
		}
		if object.Kind != "" {
			objects = append(objects, object.Kind+" "+path.Join(object.Metadata.Namespace, object.Metadata.Name))
		}
	}
}

// ChartConfigSuffix follows a chart's name in that of the file with its HelmChartConfig.
const ChartConfigSuffix = "-config.yaml"

// HelmAPI is the version of HelmChart and HelmChartConfig.
const HelmAPI = "helm.cattle.io/v1"

// InjectionAnnotation keeps RKE2 before v1.36 from rewriting a HelmChart's file, when set to false.
const InjectionAnnotation = "rke2.cattle.io/inject-cluster-config"

// FailurePolicy says what a Helm job does with a release that has failed.
type FailurePolicy string

const (
	// Reinstall uninstalls it first. It is the default, also of a HelmChartConfig, whose policy beats its chart's.
	Reinstall FailurePolicy = "reinstall"
	// Abort leaves it as it is, whatever the values become.
	Abort FailurePolicy = "abort"
	Retry FailurePolicy = "retry"
)

// KeepPolicy is the best policy of a release that uninstalls nothing. An unknown release gets the one that all know.
func KeepPolicy(v Version) FailurePolicy {
	if v.Revision > 0 && HelmRetrySince.Has(v) {
		return Retry
	}
	return Abort
}

// ChartConfig renders the HelmChartConfig that gives a packaged chart, such as rke2-calico, its values in that release.
// The file's Path is its bare name.
func ChartConfig(chart string, values map[string]any, v Version) (File, error) {
	text, err := MarshalYAML(values)
	if err != nil {
		return File{}, fmt.Errorf("render the values of %s: %w", chart, err)
	}
	return YAMLFile(chart+ChartConfigSuffix, map[string]any{
		"apiVersion": HelmAPI,
		"kind":       "HelmChartConfig",
		"metadata":   map[string]any{"name": chart, "namespace": "kube-system"},
		"spec":       map[string]any{"valuesContent": string(text), "failurePolicy": string(KeepPolicy(v))},
	})
}

// HelmRetrySince lists the releases whose Helm controller knows forceConflicts and the failure policy retry.
// The API of the others rejects an object with that policy.
const HelmRetrySince Since = "v1.33.13+rke2r2 v1.34.10 v1.35.7 v1.36.3"
