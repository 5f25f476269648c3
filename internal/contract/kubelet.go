package contract

import (
	"maps"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// kubeletEviction holds the kubelet's own thresholds, which RKE2 replaces with two that ignore memory.
var kubeletEviction = map[string]string{
	"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%", "imagefs.inodesFree": "5%",
}

var featureGate = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func (r *reader) addKubelet(node *spec.Node, s settings) {
	set := func(key string, data any) { s.setAny(table.Kubelet, key, data) }
	if node.Role.ControlPlane {
		for _, owner := range []string{"kube", "system"} {
			for _, resource := range []string{"cpu", "memory", "ephemeral_storage", "pid"} {
				if name := owner + "_master_" + resource + "_reserved"; table.Lookup(name) != nil && r.given(name) {
					set(owner+"Reserved."+strings.ReplaceAll(resource, "_", "-"), r.Text(name))
				}
			}
		}
	}
	r.addEnforcement(s)
	if thresholds := r.entryOf("eviction_hard").texts(); thresholds != nil {
		// RKE2's own two are restated, so the file says all that is in force.
		eviction := map[string]string{"nodefs.available": "5%", "imagefs.available": "5%"}
		maps.Copy(eviction, thresholds)
		set("evictionHard", eviction)
	} else {
		set("evictionHard", kubeletEviction)
	}
	if set("failSwapOn", r.turnsSwapOff()); !r.turnsSwapOff() {
		set("memorySwap.swapBehavior", r.Text("kubelet_swap_behavior"))
	}
	if options := r.entryOf("kubelet_cpu_manager_policy_options").texts(); options != nil {
		set("cpuManagerPolicyOptions", options)
	}
	if r.given("kubelet_fail_cgroup_v1") && (!r.On("kubelet_fail_cgroup_v1") || r.t.version.AtLeast(1, 35, 0)) {
		set("failCgroupV1", r.On("kubelet_fail_cgroup_v1"))
	}
	if r.duration("kubelet_shutdown_grace_period_critical_pods") > r.duration("kubelet_shutdown_grace_period") {
		r.refuse(r.firstGiven("kubelet_shutdown_grace_period", "kubelet_shutdown_grace_period_critical_pods"),
			"the grace period of critical pods is a part of the whole one, so it cannot be longer").
			instead("Set both kubelet_shutdown_grace_period and kubelet_shutdown_grace_period_critical_pods.")
	}
	if size := r.number("kube_network_node_prefix"); size > 16 && size <= 32 && r.Text("kube_network_plugin") != "calico" {
		if room := 1<<(32-size) - 2; r.number("kubelet_max_pods") > room {
			r.assert(r.firstGiven("kubelet_max_pods", "kube_network_node_prefix"), "a node's /%d range holds %d pods, fewer than kubelet_max_pods",
				size, max(0, room))
		}
	}
	r.addFeatureGates(s, table.KubeletArgs, "kubelet_feature_gates")

	node.Kubelet = merged(s[table.Kubelet], r.mapping("kubelet_config_extra_args"))
	flagLists := []string{"kubelet_custom_flags"}
	if !node.Role.ControlPlane {
		node.Kubelet = merged(node.Kubelet, r.mapping("kubelet_node_config_extra_args"))
		flagLists = append(flagLists, "kubelet_node_custom_flags")
	}
	for _, name := range flagLists {
		for _, flag := range r.Words(name) {
			if key, value := rke2.SplitFlag(flag); r.checkFlag(name, table.KubeletArgs, key) {
				s.set(table.KubeletArgs, key, value)
			}
		}
	}
}

func (r *reader) turnsSwapOff() bool {
	return r.On("kubelet_fail_swap_on") && (!r.given("disable_swap") || r.On("disable_swap"))
}

func (r *reader) addEnforcement(s settings) {
	const name = "kubelet_enforce_node_allocatable"
	// Kubespray's default is two quote marks, which its template turns into an empty word.
	levels := pick.Where(r.Words(name), func(word string) bool { return word != `""` })
	s.setAny(table.Kubelet, "enforceNodeAllocatable", levels)
	for _, level := range levels {
		owner, reserves := strings.CutSuffix(strings.TrimSuffix(level, "-compressible"), "-reserved")
		switch {
		case level == "pods" || level == "none":
		case !reserves || owner != "kube" && owner != "system":
			r.refuse(name, "%q is none of pods, kube-reserved, system-reserved and none", level)
		case strings.Trim(r.Text(owner+"_reserved_cgroups"), "/") == "system.slice":
			r.refuse(name, "RKE2, its kubelet and containerd run in system.slice, which %s would squeeze into the reserved amount", level).
				instead("Take " + level + " out of the list; the amount stays reserved.")
		default:
			s.setAny(table.Kubelet, owner+"ReservedCgroup", r.Text(owner+"_reserved_cgroups"))
		}
	}
}

// addFeatureGates gives a component its own list of gates or, without one, the global list.
func (r *reader) addFeatureGates(s settings, sink table.Sink, own string) {
	name := r.firstGiven(own, "kube_feature_gates")
	var gates []string
	for _, item := range r.Words(name) {
		for text := range strings.SplitSeq(item, ",") {
			gate, state, _ := strings.Cut(strings.TrimSpace(text), "=")
			if on, isBool := parseBool(state); isBool && featureGate.MatchString(gate) {
				gates = append(gates, gate+"="+flagText(on))
			} else {
				r.refuse(name, "%q is not a feature gate such as Name=true", text)
			}
		}
	}
	s.setAny(sink, "feature-gates", gates)
}
