package contract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
)

// addonObjects returns the add-ons' objects of a kind, by name. The translation must have no refusal.
func addonObjects(t *testing.T, translation *Translation, kind string) map[string]addon.Object {
	t.Helper()
	must(t, translation.Refusal())
	byName := map[string]addon.Object{}
	for _, a := range translation.Cluster.Addons {
		for _, object := range pick.Where(a.Objects, func(o addon.Object) bool { return o.Ref().Kind == kind }) {
			byName[object.Ref().Name] = object
		}
	}
	return byName
}

func TestAFailedAddonIsRetriedAndNeverUninstalled(t *testing.T) {
	for _, c := range []struct{ version, policy, want string }{
		{"v1.33.13+rke2r1", "", "abort <nil>, drover retries"},
		{"v1.33.13+rke2r2", "", "retry true, drover retries, else abort <nil>"},
		{"v1.35.6+rke2r1", "retry", "abort <nil>, drover retries"},
		{"v1.36.3+rke2r1", "abort", "abort true, else abort <nil>"},
		{"v1.34.10+rke2r1", "reinstall", "reinstall true, drover retries, else reinstall <nil>"},
	} {
		translation := withVars(t, fmt.Sprintf("{rke2_version: %s, rke2_addons: [{name: kyverno, failure_policy: %q}]}", c.version, c.policy))
		must(t, translation.Refusal())
		spell := func(a *addon.Addon) string {
			return fmt.Sprint(a.Objects[0].Field("spec", "failurePolicy"), " ", a.Objects[0].Field("spec", "forceConflicts"))
		}
		a := &translation.Cluster.Addons[0]
		got := spell(a)
		if a.Retries {
			got += ", drover retries"
		}
		if a.Fallback != nil {
			got += ", else " + spell(a.Fallback)
		}
		equal(t, c.version+" "+c.policy, got, c.want)
	}
}

func TestPrivilegedAddonsPassPodSecurity(t *testing.T) {
	const (
		all = "metallb_enabled: true\nlocal_path_provisioner_enabled: true\nnode_feature_discovery_enabled: true\ncert_manager_enabled: true\n"
		cis = "rke2_profile: cis\n"
		own = "kube_apiserver_admission_control_config_file: true\nkube_apiserver_enable_admission_plugins: [PodSecurity]\n" +
			"kube_pod_security_use_default: true\nkube_pod_security_exemptions_namespaces: [local-path-storage]\n"
	)
	for vars, want := range map[string]string{
		all:       "",
		all + cis: "metallb-system local-path-storage node-feature-discovery",
		all + own: "metallb-system node-feature-discovery",
		all + cis + "metallb_namespace: kube-system\nlocal_path_provisioner_namespace: x\nnode_feature_discovery_namespace: x": "x",
		cis + "rke2_addons: [{name: lb, catalogue: metallb, namespace: lb}]":                                                   "lb",
		cis + "metallb_enabled: true\nrke2_addons: [{name: mine, manifests: mine.yaml}]":                                       "metallb-system",
	} {
		namespaces := addonObjects(t, Translate(load(t, files{
			"hosts": smallCluster, "group_vars/all.yml": vars, "mine.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: metallb-system}}",
		}), Observed{}), "Namespace")
		equal(t, vars, len(namespaces), len(strings.Fields(want)))
		for name := range strings.FieldsSeq(want) {
			equal(t, vars+name, namespaces[name].Text("metadata", "labels", "pod-security.kubernetes.io/enforce"), "privileged")
		}
	}
}

func TestFluxIsToldTheDomain(t *testing.T) {
	for vars, want := range map[string]string{
		"rke2_addons: [{name: flux}]":                                                             "",
		"{cluster_name: prod.example, rke2_addons: [{name: flux}]}":                               "clusterDomain: prod.example\n",
		"{dns_domain: k8s.example, rke2_gitops: {tool: flux, repository: 'https://git.example'}}": "clusterDomain: k8s.example\n",
	} {
		equal(t, vars, addonObjects(t, withVars(t, vars), "HelmChart")["flux"].Text("spec", "valuesContent"), want)
	}
}

func TestTraefikBringsTheGatewayAPI(t *testing.T) {
	const vars = "gateway_api_enabled: true\nrke2_addons: [{name: kyverno, needs: [gateway-api]}]\n"
	equal(t, "alone", addonObjects(t, withVars(t, vars), "HelmChart")["gateway-api"].Text("spec", "chart"), "rke2-gateway-api-crd")
	equal(t, "with Traefik", len(addonObjects(t, withVars(t, vars+"rke2_ingress_controller: [ingress-nginx, traefik]"), "HelmChart")), 1)
}

const bgpVars = `metallb_enabled: true
metallb_config:
  address_pools: {%s: {ip_range: [192.0.2.0/28]}}
  layer3:
    communities: {NO_ADVERTISE: %s, no-export: "1:2"}
    metallb_peers: {Rack_1: {peer_address: 192.0.2.99, peer_asn: 1, my_asn: 2, communities: [NO_ADVERTISE]}}
`

func TestMetalLBObjectsHaveValidNames(t *testing.T) {
	translation := withVars(t, fmt.Sprintf(bgpVars, "near", `"65535:65282"`))
	communities := addonObjects(t, translation, "Community")
	names := func(object string) []string {
		return pick.Map(communities[object].Items("spec", "communities"), func(o addon.Object) string { return o.Text("name") })
	}
	equal(t, "the user's", names("no-advertise"), []string{"NO_ADVERTISE"})
	equal(t, "the well-known", names("well-known"), []string{"no-advertise", "local-as", "nopeer"})
	advertisement := addonObjects(t, translation, "BGPAdvertisement")["rack-1-external"]
	equal(t, "the peer's", advertisement.Field("spec", "communities"), any([]any{"NO_ADVERTISE"}))
}

func TestAddonsThatCannotWorkAreNamed(t *testing.T) {
	const traefik = "rke2_ingress_controller: traefik\ngateway_api_enabled: true\n"
	for vars, want := range map[string]string{
		traefik + "gateway_api_channel: experimental":                            "the experimental channel cannot stand beside them",
		traefik + "rke2_version: v1.32.1+rke2r1":                                 "the Gateway API beside RKE2's Traefik needs",
		"{rke2_profile: cis, metallb_enabled: true, metallb_namespace: default}": "lifted from the namespace default",
		fmt.Sprintf(bgpVars, "Near_1", `"1:1"`):                                  `"Near_1" cannot be the name of MetalLB's IPAddressPool`,
		fmt.Sprintf(bgpVars, "near", "100:1"):                                    `"6001" is no BGP community`,
	} {
		if got := fmt.Sprint(withVars(t, vars).Refusal()); !strings.Contains(got, want) {
			t.Errorf("%s\nis refused with %s, want %s", vars, got, want)
		}
	}
	translation := withVars(t, traefik+"rke2_addons: [{name: t, chart_config: rke2-traefik, values: {ingressClass: {isDefaultClass: false}}}]")
	if got := fmt.Sprint(translation.Warnings()); !strings.Contains(got, "isDefaultClass: false has no effect") {
		t.Errorf("the warnings are %s", got)
	}
}
