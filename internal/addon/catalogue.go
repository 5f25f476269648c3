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

const traefikRepo = "https://traefik.github.io/charts"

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
	// The Gateway API has no chart of its own. This one holds its CRDs v1.5.1, and with these values nothing else.
	GatewayAPI: {
		Name: "traefik-crds", Repo: traefikRepo, Version: "1.18.0", Namespace: SystemNamespace,
		Values: map[string]any{"traefik": false, "gatewayAPI": true},
	},
	"ingress-nginx": {
		Name: "ingress-nginx", Repo: "https://kubernetes.github.io/ingress-nginx", Version: "4.15.1", Namespace: "ingress-nginx",
	},
	Kyverno: {Name: "kyverno", Repo: "https://kyverno.github.io/kyverno", Version: "3.8.2", Namespace: "kyverno"},
	LocalPath: {
		Name: "oci://ghcr.io/rancher/local-path-provisioner/charts/local-path-provisioner", Version: "0.0.37", Namespace: "local-path-storage",
	},
	MetalLB:      {Name: "metallb", Repo: "https://metallb.github.io/metallb", Version: "0.16.1", Namespace: "metallb-system"},
	NodeFeatures: {Name: "oci://registry.k8s.io/nfd/charts/node-feature-discovery", Version: "0.19.0", Namespace: "node-feature-discovery"},
	PrometheusCRDs: {Name: "prometheus-operator-crds", Repo: "https://prometheus-community.github.io/helm-charts", Version: "31.0.1",
		Namespace: SystemNamespace},
	"traefik": {Name: "traefik", Repo: traefikRepo, Version: "41.3.0", Namespace: "traefik"},
}

// Catalogue returns a pinned chart. The caller must not change its Values.
func Catalogue(name string) (Chart, bool) {
	chart, listed := catalogue[name]
	return chart, listed
}

// CatalogueNames lists the catalogue, sorted.
func CatalogueNames() []string { return slices.Sorted(maps.Keys(catalogue)) }
