package deploy

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

const injectKey = "rke2.cattle.io/inject-cluster-config"

//go:embed charts
var chartSources embed.FS

// The sources' own actions stand in square brackets, and leave the braces to Helm.
var chartTemplates = template.Must(template.New("").Delims("[[", "]]").ParseFS(chartSources, "charts/*"))

// packagedChart has the name and the main workload of one of RKE2's charts.
type packagedChart struct {
	name      string
	bootstrap bool
	// template is a file in charts/, or empty for a chart that makes nothing here.
	template                   string
	Namespace, Workload, Label string
}

var packaged = []packagedChart{
	{name: "rke2-canal", bootstrap: true, template: "network", Workload: "rke2-canal", Label: "canal"},
	{name: "rke2-calico", bootstrap: true, template: "network", Namespace: "calico-system", Workload: "calico-node", Label: "calico-node"},
	{name: "rke2-cilium", bootstrap: true, template: "network", Workload: "cilium", Label: "cilium"},
	{name: "rke2-flannel", bootstrap: true, template: "network", Workload: "kube-flannel-ds", Label: "flannel"},
	{name: "rke2-calico-crd", bootstrap: true},
	{name: "rke2-multus", bootstrap: true},
	{name: "rke2-coredns", bootstrap: true, template: "dns", Workload: "rke2-coredns-rke2-coredns", Label: "kube-dns"},
	{name: "rke2-ingress-nginx", template: "ingress", Workload: "rke2-ingress-nginx-controller", Label: "nginx"},
	{name: "rke2-traefik", template: "ingress", Workload: "rke2-traefik", Label: "traefik"},
	{name: "rke2-traefik-crd"},
	{name: "rke2-metrics-server", template: "deployment", Workload: "rke2-metrics-server", Label: "metrics-server"},
	{name: "rke2-snapshot-controller", template: "deployment", Workload: "rke2-snapshot-controller", Label: "snapshot-controller"},
	{name: "rke2-snapshot-controller-crd"},
	{name: "rke2-runtimeclasses"},
	{name: "rancher-vsphere-cpi", bootstrap: true},
	{name: "rancher-vsphere-csi", bootstrap: true},
	{name: "harvester-cloud-provider", bootstrap: true},
	{name: "harvester-csi-driver", bootstrap: true},
}

// Unchosen names the packaged charts that RKE2 disables for these values of cni, ingress-controller and cloud-provider-name.
func Unchosen(cni, ingress []string, cloudProvider string) []string {
	chosen := strings.Split(cmp.Or(strings.Join(cni, ","), "canal")+","+cmp.Or(strings.Join(ingress, ","), "ingress-nginx"), ",")
	var names []string
	for _, choice := range []string{"canal", "calico", "cilium", "flannel", "multus", "ingress-nginx", "traefik"} {
		if !slices.Contains(chosen, choice) {
			names = append(names, "rke2-"+choice, "rke2-"+choice+"-crd")
		}
	}
	if cloudProvider != "rancher-vsphere" {
		names = append(names, "rancher-vsphere-cpi", "rancher-vsphere-csi")
	}
	if cloudProvider != "harvester" {
		names = append(names, "harvester-cloud-provider", "harvester-csi-driver")
	}
	return names
}

// Stage does what a server does to its manifests folder at each start. It writes every packaged chart, and then
// rewrites the HelmCharts in all files, the user's too, with values such as global.clusterCIDR in their spec.set.
func Stage(dir string, values map[string]string) error {
	release, err := catalog.Running()
	if err != nil {
		return err
	}
	return stage(dir, release, values)
}

func stage(dir string, release catalog.Release, values map[string]string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, chart := range packaged {
		manifest, err := chart.manifest(release)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, chart.name+".yaml"), manifest, 0o644); err != nil {
			return err
		}
	}
	paths, err := listFiles(dir)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if extension := filepath.Ext(path); extension == ".yaml" || extension == ".yml" {
			if err := inject(path, values); err != nil {
				return fmt.Errorf("failed to rewrite HelmChart manifests to pass through CLI values: %w", err)
			}
		}
	}
	return nil
}

func (c packagedChart) manifest(release catalog.Release) ([]byte, error) {
	var workload strings.Builder
	if c.template != "" {
		if err := chartTemplates.ExecuteTemplate(&workload, c.template+".yaml", c); err != nil {
			return nil, err
		}
	}
	content, err := packChart(c.name, map[string]string{
		"Chart.yaml":              fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\nappVersion: %[2]s\n", c.name, release.Tag()),
		"templates/workload.yaml": workload.String(),
	})
	if err != nil {
		return nil, err
	}
	spec := fields{"bootstrap": c.bootstrap, "chartContent": content}
	if release.HelmRetries {
		spec["failurePolicy"], spec["forceConflicts"] = "retry", true
	}
	annotations := fields{injectKey: "true", "helm.cattle.io/chart-url": "https://charts.invalid/" + c.name + ".tgz"}
	return yaml.Marshal(fields{
		"apiVersion": helmCharts.GroupVersion().String(), "kind": "HelmChart",
		"metadata": fields{"name": c.name, "namespace": "kube-system", "annotations": annotations}, "spec": spec,
	})
}

func inject(path string, values map[string]string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	objects, _ := parseObjects(content) // the manifest controller reports a broken file
	var documents [][]byte
	changed := false
	for _, o := range objects {
		wanted, unset := strconv.ParseBool(o.GetAnnotations()[injectKey])
		for key, value := range values {
			if o.GroupVersionKind() == helmCharts.GroupVersion().WithKind("HelmChart") && (wanted || unset != nil) &&
				text(o, "spec", "set", key) != value {
				changed = unstructured.SetNestedField(o.Object, value, "spec", "set", key) == nil || changed
			}
		}
		document, err := yaml.Marshal(o.Object)
		if err != nil {
			return err
		}
		documents = append(documents, document)
	}
	if !changed {
		return nil
	}
	return os.WriteFile(path, bytes.Join(documents, []byte("---\n")), 0o644)
}
