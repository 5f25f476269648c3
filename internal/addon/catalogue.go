package addon

import (
	"maps"
	"slices"
)

// The add-ons of the catalogue that drover itself refers to.
const (
	CertManager    = "cert-manager"
	GatewayAPI     = "gateway-api"
	Kyverno        = "kyverno"
	LocalPath      = "local-path-provisioner"
	MetalLB        = "metallb"
	MetalLBPools   = "metallb-pools"
	NodeFeatures   = "node-feature-discovery"
	PrometheusCRDs = "prometheus-operator-crds"
)

// GatewayChart is the chart of GatewayAPI. A cluster may still have the HelmChart of the former, whose versions count differently.
const GatewayChart, formerGatewayChart = "rke2-gateway-api-crd", "traefik-crds"

var catalogue = map[string]Chart{
	ArgoCD: {Name: "argo-cd", Repo: "https://argoproj.github.io/argo-helm", Version: "10.1.1", Namespace: "argocd"},
	CertManager: {
		Name: "cert-manager", Repo: "https://charts.jetstack.io", Version: "v1.21.1", Namespace: "cert-manager",
		Values: map[string]any{"crds": map[string]any{"enabled": true}},
	},
	"external-secrets": {
		Name: "external-secrets", Repo: "https://charts.external-secrets.io", Version: "2.9.0", Namespace: "external-secrets",
	},
	Flux: {Name: "flux2", Repo: "https://fluxcd-community.github.io/helm-charts", Version: "2.18.3", Namespace: "flux-system"},
	// The Gateway API has no chart of its own. Rancher's holds its CRDs v1.5.1, and is small enough for a release's Secret.
	GatewayAPI: {Name: GatewayChart, Repo: "https://rke2-charts.rancher.io", Version: "1.5.100", Namespace: SystemNamespace},
	"ingress-nginx": {
		Name: "ingress-nginx", Repo: "https://kubernetes.github.io/ingress-nginx", Version: "4.15.1", Namespace: "ingress-nginx",
	},
	Kyverno: {Name: "kyverno", Repo: "https://kyverno.github.io/kyverno", Version: "3.8.2", Namespace: "kyverno"},
	LocalPath: {
		Name: "oci://ghcr.io/rancher/local-path-provisioner/charts/local-path-provisioner", Version: "0.0.37", Namespace: "local-path-storage",
		Privileged: true,
	},
	MetalLB: {Name: "metallb", Repo: "https://metallb.github.io/metallb", Version: "0.16.1", Namespace: "metallb-system", Privileged: true},
	NodeFeatures: {
		Name: "oci://registry.k8s.io/nfd/charts/node-feature-discovery", Version: "0.19.0", Namespace: "node-feature-discovery",
		Privileged: true,
	},
	PrometheusCRDs: {Name: "prometheus-operator-crds", Repo: "https://prometheus-community.github.io/helm-charts", Version: "31.0.1",
		Namespace: SystemNamespace},
	"traefik": {Name: "traefik", Repo: "https://traefik.github.io/charts", Version: "41.3.0", Namespace: "traefik"},
}

// Catalogue returns a pinned chart. The caller must not change its Values.
func Catalogue(name string) (Chart, bool) {
	chart, listed := catalogue[name]
	return chart, listed
}

// CatalogueNames lists the catalogue, sorted.
func CatalogueNames() []string { return slices.Sorted(maps.Keys(catalogue)) }
