package contract

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	admissionPath   = rke2.ConfigDir + "/admission.yaml"
	admissionSwitch = "kube_apiserver_admission_control_config_file"
	enabledPlugins  = "kube_apiserver_enable_admission_plugins"
	eventRateLimits = "kube_apiserver_admission_event_rate_limits"
)

// rke2Namespaces run privileged pods of RKE2's own.
var rke2Namespaces = []string{systemNamespace, "compliance-operator-system", "tigera-operator", "calico-system"}

var podSecurityVersion = regexp.MustCompile(`^(latest|v1\.\d+)$`)

func (t *translator) readAdmission() {
	r := t.shared
	plugins := r.Words(enabledPlugins)
	disabled := r.Words("kube_apiserver_disable_admission_plugins")
	enabled := appendNew([]string{"NodeRestriction"}, plugins...)
	if plugins != nil {
		t.all.set(table.APIServerArgs, "enable-admission-plugins", enabled)
	}
	for _, name := range disabled {
		if slices.Contains(enabled, name) {
			r.refuse("kube_apiserver_disable_admission_plugins", "%s is also enabled, and the API server does not start with both", name)
		}
	}
	if slices.Contains(plugins, "PodSecurityPolicy") {
		r.refuse(enabledPlugins, "Kubernetes has no PodSecurityPolicy any more").instead("Use PodSecurity.")
	}
	if slices.Contains(plugins, "EventRateLimit") && !r.given(eventRateLimits) && !r.given("kube_kubeadm_apiserver_extra_args") {
		r.refuse(enabledPlugins, "the API server does not start with EventRateLimit and no limits").
			instead("Set " + admissionSwitch + " and " + eventRateLimits + ".")
	}
	if !r.On(admissionSwitch) {
		return
	}

	entries := []tree{{"name": "PodSecurity", "configuration": r.podSecurity()}}
	add := func(plugin, variable string, configuration tree) {
		switch {
		case !r.given(variable):
		case slices.Contains(plugins, plugin):
			entries = append(entries, tree{"name": plugin, "configuration": configuration})
		default:
			r.warn(variable, "has no effect while %s is not in %s", plugin, enabledPlugins)
		}
	}
	add("EventRateLimit", eventRateLimits,
		tree{"apiVersion": "eventratelimit.admission.k8s.io/v1alpha1", "kind": "Configuration", "limits": r.eventLimits()})
	const selector = "kube_apiserver_admission_plugins_podnodeselector_default_node_selector"
	add("PodNodeSelector", selector, tree{"podNodeSelectorPluginConfig": tree{"clusterDefaultNodeSelector": r.Text(selector)}})
	add("ResourceQuota", "kube_resource_quota_limited_resources", tree{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
		"limitedResources": r.list("kube_resource_quota_limited_resources"),
	})
	t.controlPlane.files = append(t.controlPlane.files, t.yamlFile(admissionPath, tree{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": entries,
	}))
	t.controlPlane.config["pod-security-admission-config-file"] = admissionPath
}

func (r *reader) eventLimits() []tree {
	var limits []tree
	byName := r.entryOf(eventRateLimits)
	for _, name := range byName.keys() {
		e := byName.entry(name, "type", "qps", "burst", "cache_size")
		if !e.require("type", "qps", "burst") {
			continue
		}
		if !slices.Contains([]string{"Server", "Namespace", "User", "SourceAndObject"}, e.text("type", table.Text)) {
			e.refuse("type must be Server, Namespace, User or SourceAndObject")
		}
		limit := tree{"type": e.text("type", table.Text), "qps": e.get("qps", table.Int), "burst": e.get("burst", table.Int)}
		if e.has("cache_size") {
			limit["cacheSize"] = e.get("cache_size", table.Int)
		}
		limits = append(limits, limit)
	}
	return limits
}

// podSecurity is always in the file, which replaces RKE2's own: without it the CIS profile would lose its restrictions.
func (r *reader) podSecurity() tree {
	const useDefault = "kube_pod_security_use_default"
	defaults := tree{"enforce": "privileged", "enforce-version": "latest"}
	exemptions := tree{"namespaces": rke2Namespaces}
	switch {
	case r.On(useDefault) && slices.Contains(r.Words(enabledPlugins), "PodSecurity"):
		for _, mode := range []string{"enforce", "audit", "warn"} {
			name := "kube_pod_security_default_" + mode
			version := cmp.Or(r.Text(name+"_version"), "latest")
			if version[0] == '1' {
				version = "v" + version
			}
			if !podSecurityVersion.MatchString(version) {
				r.refuse(name+"_version", "must be latest or a minor version such as v1.34")
			}
			defaults[mode], defaults[mode+"-version"] = r.Text(name), version
		}
		if r.Text("rke2_profile") == "cis" && defaults["enforce"] != "restricted" {
			r.warn(r.firstGiven("kube_pod_security_default_enforce", useDefault),
				"Pod Security enforces %s, which is looser than the CIS profile's restricted", defaults["enforce"])
		}
		exemptions = tree{
			"namespaces":     appendNew(slices.Clip(rke2Namespaces), r.Words("kube_pod_security_exemptions_namespaces")...),
			"usernames":      r.Words("kube_pod_security_exemptions_usernames"),
			"runtimeClasses": r.Words("kube_pod_security_exemptions_runtime_class_names"),
		}
	case r.On(useDefault):
		r.warn(useDefault, "has no effect while PodSecurity is not in %s", enabledPlugins)
		fallthrough
	default:
		if r.Text("rke2_profile") == "cis" {
			defaults = tree{"enforce": "restricted", "audit": "restricted", "warn": "restricted"}
		}
	}
	return tree{"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
		"defaults": defaults, "exemptions": exemptions}
}
