package contract

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// readSwitches serves Kubespray's switches from the catalogue. The rows with a target have already set their values.
func (a *addonReader) readSwitches() {
	if d := a.switched("cert_manager", addon.CertManager, "v"); d != nil {
		a.readCertManager(d)
	}
	if d := a.switched("metallb", addon.MetalLB, ""); d != nil {
		a.readMetalLB(d)
	}
	if d := a.switched("argocd", addon.ArgoCD, ""); d != nil && a.shared.given("argocd_admin_password") {
		// The salt is fixed for a cluster, so that each run renders the same.
		hash := addon.Bcrypt(a.shared.Text("argocd_admin_password"), a.cluster.Name+" "+a.shared.Text("kube_pods_subnet"))
		a.keepSecret(hash)
		d.setValues(tree{
			"configs": tree{"secret": tree{"argocdServerAdminPassword": hash, "argocdServerAdminPasswordMtime": "2000-01-01T00:00:00Z"}},
		})
	}
	if d := a.switched("local_path_provisioner", addon.LocalPath, ""); d != nil {
		root := cmp.Or(a.shared.Text("local_path_provisioner_claim_root"), "/opt/local-path-provisioner")
		d.setValues(tree{"nodePathMap": []any{tree{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": []any{root}}}})
	}
	if d := a.switched("gateway_api", addon.GatewayAPI, ""); d != nil &&
		(a.shared.Text("gateway_api_channel") == "experimental" || a.shared.On("gateway_api_experimental_channel")) {
		d.setValues(tree{"experimental": tree{"enabled": true}})
		a.shared.warn(a.shared.firstGiven("gateway_api_channel", "gateway_api_experimental_channel"),
			"adds the experimental kinds, such as TCPRoute, and no experimental field of the standard kinds").
			instead("For those, turn gateway_api_enabled off, and list the Gateway API's experimental-install.yaml in rke2_addons.")
	}
	a.switched("node_feature_discovery", addon.NodeFeatures, "")
	a.switched("prometheus_operator_crds", addon.PrometheusCRDs, "")
}

// switched adds the chart of a switch that is on, with the family's namespace and version where the table translates those.
func (a *addonReader) switched(family, name, versionPrefix string) *draft {
	r := a.shared
	if !r.On(family + "_enabled") {
		return nil
	}
	given := func(suffix string) string {
		if variable := table.Lookup(family + suffix); variable != nil && variable.Handling == table.Translate && r.given(variable.Name) {
			return r.Text(variable.Name)
		}
		return ""
	}
	d := a.add(a.fromCatalogue(entry{r: r, variable: family + "_enabled"}, name, name))
	d.chart.Namespace = cmp.Or(given("_namespace"), d.chart.Namespace)
	if version := given("_version"); version != "" {
		d.chart.Version = versionPrefix + strings.TrimPrefix(version, "v")
	}
	d.setValues(a.all[table.Sink(name)])
	return d
}

func (d *draft) setValues(values tree) { d.chart.Values = merged(d.chart.Values, values) }

func (a *addonReader) readCertManager(d *draft) {
	r := a.shared
	// Before v1.15 the chart had only this switch, and later ones refuse both.
	if strings.HasPrefix(d.chart.Version, "v1.") && len(d.chart.Version) > 3 {
		if minor, _ := strconv.Atoi(strings.Split(d.chart.Version, ".")[1]); minor < 15 {
			delete(d.chart.Values, "crds")
			d.setValues(tree{"installCRDs": true})
		}
	}
	for _, key := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if value := r.Text("cert_manager_" + key); value != "" {
			d.setValues(tree{key: value})
		}
	}
	authority := r.Text("cert_manager_trusted_internal_ca")
	if authority == "" {
		return
	}
	const name, file = "ca-internal-truststore", "internal-ca.pem"
	d.setValues(tree{
		"extraObjects": []any{asText(object("v1", "ConfigMap", d.chart.Namespace, name, tree{"data": tree{file: authority}}))},
		"volumes":      []any{tree{"name": name, "configMap": tree{"name": name}}},
		"volumeMounts": []any{tree{"name": name, "mountPath": "/etc/ssl/certs/" + file, "subPath": file}},
	})
}

func asText(document tree) string {
	text, _ := rke2.MarshalYAML(document) // maps of texts always encode
	return string(text)
}
