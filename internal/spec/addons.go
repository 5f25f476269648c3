package spec

import (
	"slices"

	"github.com/drover-rke2/drover/internal/addon"
)

// The steps that deliver add-ons: one for each that has a tag in Kubespray, and StepAddons for all others.
const (
	StepAddons         Step = "addons"
	StepArgoCD         Step = addon.ArgoCD
	StepCertManager    Step = addon.CertManager
	StepGatewayAPI     Step = addon.GatewayAPI
	StepLocalPath      Step = addon.LocalPath
	StepMetalLB        Step = addon.MetalLB
	StepNodeFeatures   Step = addon.NodeFeatures
	StepPrometheusCRDs Step = addon.PrometheusCRDs
)

var AddonSteps = []Step{
	StepAddons, StepArgoCD, StepCertManager, StepGatewayAPI, StepLocalPath, StepMetalLB, StepNodeFeatures, StepPrometheusCRDs,
}

// AddonStep is the step that delivers an add-on.
func AddonStep(a addon.Addon) Step {
	switch {
	case a.File != addon.FileOf(a.Name):
		return StepManifests
	case a.Name == addon.MetalLBPools:
		return StepMetalLB
	case slices.Contains(AddonSteps, Step(a.Name)):
		return Step(a.Name)
	}
	return StepAddons
}

// HelmClient is the helm program that a host is to have.
type HelmClient struct {
	Version string
	// URL may hold HelmArch. SHA256 is empty where the sum is published beside it.
	URL, SHA256 string
	Dir         string
}

// HelmArch stands for the host's architecture in a HelmClient's URL.
const HelmArch = "HOST_ARCHITECTURE"
