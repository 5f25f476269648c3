package adopt

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/rke2"
)

// kubeletDefaults pairs each field that an unset variable fills with what the kubelet does without it.
var kubeletDefaults = []struct{ variable, field, without string }{
	{"kube_cpu_reserved", "kubeReserved.cpu", "0"},
	{"kube_memory_reserved", "kubeReserved.memory", "0"},
	{"kube_ephemeral_storage_reserved", "kubeReserved.ephemeral-storage", "0"},
	{"kube_pid_reserved", "kubeReserved.pid", "0"},
	{"system_cpu_reserved", "systemReserved.cpu", "0"},
	{"system_memory_reserved", "systemReserved.memory", "0"},
	{"system_ephemeral_storage_reserved", "systemReserved.ephemeral-storage", "0"},
	{"system_pid_reserved", "systemReserved.pid", "0"},
	{"kubelet_shutdown_grace_period", "shutdownGracePeriod", "0s"},
	{"kubelet_shutdown_grace_period_critical_pods", "shutdownGracePeriodCriticalPods", "0s"},
}

// flatten reads a kubelet configuration into its fields, with a dot between two levels.
func flatten(into map[string]string, content []byte) {
	var document map[string]yaml.Node
	_ = yaml.Unmarshal(content, &document) // the kubelet would not run with one that is broken
	for key, value := range document {
		into[key] = value.Value
		for i := 0; value.Kind == yaml.MappingNode && i+1 < len(value.Content); i += 2 {
			into[key+"."+value.Content[i].Value] = value.Content[i+1].Value
		}
	}
}

func fieldsUnder(fields map[string]string, key string) map[string]string {
	under := map[string]string{}
	for field, value := range fields {
		if name, found := strings.CutPrefix(field, key+"."); found {
			under[name] = value
		}
	}
	return under
}

func (c *comparer) compareKubelet(n Node) {
	const why = "unset, the kubelet would take Kubespray's defaults, and pods that no longer fit would be evicted"
	live, wanted := map[string]string{"evictionHard.imagefs.available": "5%", "evictionHard.nodefs.available": "5%"}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(n.Live.Files)) {
		if path.Ext(name) == ".conf" && path.Base(path.Dir(name)) == "kubelet.conf.d" {
			flatten(live, n.Live.Files[name].Content)
		}
	}
	if text, err := rke2.MarshalYAML(n.Kubelet); err == nil {
		flatten(wanted, text)
	}
	for _, d := range kubeletDefaults {
		c.keep(n, ofHost, d.variable, cmp.Or(live[d.field], d.without), cmp.Or(wanted[d.field], d.without), why)
	}
	if thresholds := fieldsUnder(wanted, "evictionHard"); len(thresholds) > 0 {
		c.keep(n, ofHost, "eviction_hard", fieldsUnder(live, "evictionHard"), thresholds, why)
	}
	if strings.Contains(string(n.Live.Files["/proc/swaps"].Content), "\n/") && n.Preparation.DisableSwap {
		const swap = "unset, swap would be turned off"
		c.keep(n, ofHost, "kubelet_fail_swap_on", false, true, swap)
		if !c.given(n, "kubelet_fail_swap_on") {
			c.keep(n, ofHost, "kubelet_swap_behavior", cmp.Or(live["memorySwap.swapBehavior"], "NoSwap"), "", swap)
		}
	}
	protects := n.Runs.Bool("protect-kernel-defaults") || n.Runs.Text("profile") == "cis"
	c.keep(n, ofHost, "kubelet_protect_kernel_defaults", protects, n.Config.Bool("protect-kernel-defaults"), why)
	if level, set := flagsOf(n.Config, "kubelet-arg")["v"]; set {
		number, _ := strconv.Atoi(flagsOf(n.Runs, "kubelet-arg")["v"])
		c.keep(n, ofHost, "kube_log_level", number, level, why)
	}
}
