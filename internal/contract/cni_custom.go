package contract

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory"
)

func (t *translator) readCustomManifests() {
	const name = "custom_cni_manifests"
	r := t.shared
	var objects []any
	for _, path := range r.Words(name) {
		var content []byte
		file, err := r.locate(name, path)
		if err == nil {
			content, err = os.ReadFile(file)
		}
		if err != nil {
			r.refuse(name, "%v", err)
			continue
		}
		text, err := t.source.Render(r.host, string(content))
		if err != nil {
			if !errors.Is(err, inventory.ErrNeedsFacts) || t.hasFacts(r.host) {
				r.refuse(name, "%s: %v", file, err)
			}
			continue
		}
		t.keepSecretsOf(text)
		for decoder := yaml.NewDecoder(strings.NewReader(text.Text)); ; {
			var document tree
			if err := decoder.Decode(&document); err != nil {
				if errors.Is(err, io.EOF) {
					err = nil
				}
				if err = inventory.ExplainYAML(file, []byte(text.Text), err); err != nil {
					r.refuse(name, "%v", err)
				}
				break
			}
			if document != nil {
				objects = append(objects, document)
			}
		}
	}
	if objects != nil {
		t.addManifest("custom-cni", objects...)
	}
}

func (t *translator) readCustomChart() {
	r := t.shared
	release := r.Text("custom_cni_chart_release_name")
	if release == "" {
		if r.given("custom_cni_chart_ref") || !r.given("custom_cni_manifests") {
			r.refuse("kube_network_plugin", "custom_cni needs custom_cni_manifests, or custom_cni_chart_release_name with its chart").
				instead("To install a plugin by other means, choose none.")
		}
		return
	}
	r.require("custom_cni_chart_release_name", "custom_cni_chart_ref")
	chart := tree{
		"chart": r.Text("custom_cni_chart_ref"), "targetNamespace": r.Text("custom_cni_chart_namespace"),
		"createNamespace": true, "bootstrap": true,
		"failurePolicy": "abort", // the default would uninstall the network after a failed upgrade
	}
	if repository := r.Text("custom_cni_chart_repository_url"); repository != "" {
		// Helm's command line names a chart as repository/chart.
		chart["repo"], chart["chart"] = repository, filepath.Base(r.Text("custom_cni_chart_ref"))
	}
	if version := r.Text("custom_cni_chart_version"); version != "" {
		chart["version"] = version
	}
	if values := r.mapping("custom_cni_chart_values"); values != nil {
		chart["valuesContent"] = strings.TrimPrefix(string(t.yamlFile("custom_cni_chart_values", values).Content), rke2.Header)
	}
	var objects []any
	if user := r.Text("custom_cni_chart_repository_username"); user != "" {
		chart["authSecret"] = tree{"name": release + "-repository"}
		objects = append(objects, object("v1", "Secret", systemNamespace, release+"-repository", tree{
			"type": "kubernetes.io/basic-auth", "stringData": tree{"username": user, "password": r.Text("custom_cni_chart_repository_password")},
		}))
	}
	t.addManifest("custom-cni-chart", append(objects, object(rke2.HelmAPI, "HelmChart", systemNamespace, release, tree{
		// Otherwise RKE2 rewrites the file, which would look like drift.
		"metadata": tree{"annotations": tree{rke2.InjectionAnnotation: "false"}},
		"spec":     chart,
	}))...)
}
