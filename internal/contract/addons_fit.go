package contract

import (
	"path"
	"slices"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// This file fits the add-ons to what RKE2 itself brings: Traefik and Pod Security.

// traefikGatewaySince lists the releases whose rke2-traefik-crd holds the Gateway API's standard CRDs.
const traefikGatewaySince rke2.Since = "v1.32.2"

func (a *addonReader) ingressControllers() []string {
	return a.shared.Words("rke2_ingress_controller")
}

// leaveGatewayAPIToTraefik drops the Gateway API's add-on where RKE2 installs the CRDs, since two releases cannot share them.
func (a *addonReader) leaveGatewayAPIToTraefik() {
	if !slices.Contains(a.ingressControllers(), "traefik") {
		return
	}
	a.drafts = slices.DeleteFunc(a.drafts, func(d *draft) bool {
		if d.chart == nil || path.Base(d.chart.Name) != addon.GatewayChart {
			return false
		}
		a.needRelease(a.shared, d.from.variable, "the Gateway API beside RKE2's Traefik", traefikGatewaySince)
		if addon.Object(d.chart.Values).Field("experimental", "enabled") == true {
			d.from.refuse("RKE2's Traefik brings the Gateway API's standard CRDs, and the experimental channel cannot stand beside them").
				instead("Use the standard channel, or list traefik in rke2_addons instead of in rke2_ingress_controller.")
		}
		a.off = append(a.off, d.name)
		return true
	})
}

// checkDefaultClass warns of a value that RKE2 overrules.
func (a *addonReader) checkDefaultClass(e entry, chart string) {
	if chart == "rke2-traefik" && slices.Index(a.ingressControllers(), "traefik") == 0 &&
		addon.Object(a.layerValues(e, nil)).Field("ingressClass", "isDefaultClass") == false {
		a.shared.warn(addonsVariable, "%singressClass.isDefaultClass: false has no effect: RKE2 makes its first controller the default", e.place).
			instead("Remove the value.")
	}
}

// admitPrivileged labels the namespace of each chart whose Pods the cluster's Pod Security would keep out.
func (a *addonReader) admitPrivileged() {
	for _, d := range a.drafts {
		if d.chart == nil || !d.chart.Privileged || !a.restrictsPods(d.chart.Namespace) {
			continue
		}
		namespace := addon.SharedNamespace(d.chart.Namespace)
		if listed := a.listed(namespace.Ref()); listed != nil {
			listed.AllowPrivileged()
		} else if d.chart.Namespace == "default" {
			d.from.refuse("its Pods are privileged, and Pod Security would have to be lifted from the namespace default").
				instead("Give it a namespace of its own.")
		} else {
			namespace.AllowPrivileged()
			d.objects = []addon.Object{namespace}
		}
	}
}

// listed returns an object that an add-on already has, or nil.
func (a *addonReader) listed(ref addon.Ref) addon.Object {
	for _, d := range a.drafts {
		if i := slices.IndexFunc(d.objects, func(o addon.Object) bool { return o.Ref().Key() == ref.Key() }); i >= 0 {
			return d.objects[i]
		}
	}
	return nil
}

// restrictsPods reports whether Pod Security keeps privileged Pods out of a namespace without labels.
func (a *addonReader) restrictsPods(namespace string) bool {
	if a.shared.On(admissionSwitch) {
		config := addon.Object(a.shared.podSecurity())
		exempt, _ := config.Field("exemptions", "namespaces").([]string)
		return config.Text("defaults", "enforce") != "privileged" && !slices.Contains(exempt, namespace)
	}
	// What the user's own file enforces is not known.
	ownFile := slices.ContainsFunc(a.cluster.Nodes, func(n *spec.Node) bool { return n.Config["pod-security-admission-config-file"] != nil })
	return (ownFile || a.shared.Text("rke2_profile") == "cis") && !slices.Contains(rke2Namespaces, namespace)
}
