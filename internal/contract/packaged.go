package contract

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// keepChart gives an add-on's config of a packaged chart the policy that drover's own have, unless it names one.
func (t *translator) keepChart(config addon.Object) {
	ref, spec := config.Ref(), config.Map("spec")
	if ref.Is(addon.KindChartConfig) && ref.Namespace == systemNamespace && slices.Contains(rke2.PackagedCharts, ref.Name) &&
		spec != nil && spec["failurePolicy"] == nil {
		spec["failurePolicy"] = string(rke2.KeepPolicy(t.version))
	}
}

// workableValues refuses a chart's final values if they cannot work. It returns them made to fit the packaged chart's own, if one is named.
func (t *translator) workableValues(chart string, values tree, refuse func(key, reason string) *Finding) tree {
	if cache, _ := values["nodelocal"].(tree); chart == string(table.CoreDNSChart) && cache["enabled"] == true &&
		cache["use_cilium_lrp"] != true && rke2.CacheDropsDNSService(t.version) {
		refuse("nodelocal.enabled", "with the node-local cache, the CoreDNS chart of "+t.version.String()+" leaves out the DNS Service").
			instead("Choose a later release: v1.33.11, v1.34.7, v1.35.4 or later. A new cluster can also set enable_nodelocaldns: false.")
	}
	return fitResources(chart, "", values, func(key, reason string) { refuse(key, reason).instead(fitAdvice) }).(tree)
}

// refuseValue blames the variable that a chart's value comes from.
func (t *translator) refuseValue(chart table.Sink) func(key, reason string) *Finding {
	return func(key, reason string) *Finding {
		for _, row := range directRows()[true] {
			if slices.Contains(row.Targets, table.Target{Sink: chart, Key: key}) && t.shared.given(row.Names[0]) {
				return t.shared.refuse(row.Names[0], "%s", reason)
			}
		}
		switch {
		case key == "nodelocal.enabled":
			return t.shared.refuse("enable_nodelocaldns", "%s", reason)
		case chart == table.CalicoChart:
			return t.shared.refuse("calico_node_"+strings.TrimPrefix(path.Ext(key), ".")+"_requests", "%s", reason)
		case chart == table.CiliumChart:
			return t.shared.refuse("cilium_extra_values", "%s: %s", key, reason)
		}
		return t.shared.refuse("", "%s in the values of %s: %s", key, chart, reason)
	}
}

// refuseValue blames an add-on for one of its values.
func (e entry) refuseValue(key, reason string) *Finding { return e.refuse("%s: %s", key, reason) }

// checkTaints sees to it that the packaged charts' Helm jobs find a node. A HelmChart cannot give its job a toleration.
func (t *translator) checkTaints(readers []*reader) {
	repels := func(taint spec.Taint) bool { return taint.Effect != "PreferNoSchedule" }
	repelsBootstrapJob := func(taint spec.Taint) bool {
		role := taint.Key == rke2.ControlPlaneLabel && taint.Effect == "NoSchedule" || taint.Key == rke2.EtcdLabel && taint.Effect == "NoExecute"
		return repels(taint) && !role && taint.Key != "CriticalAddonsOnly" && !strings.HasPrefix(taint.Key, "node.cloudprovider.")
	}
	var server, worker *reader
	takesBootstrapJobs, takesJobs := false, false
	for i, node := range t.cluster.Nodes {
		if strings.Contains(node.Config.Text("helm-controller-arg"), "job-tolerations") {
			return
		}
		if node.Role.ControlPlane {
			server, takesBootstrapJobs = cmp.Or(server, readers[i]), takesBootstrapJobs || !slices.ContainsFunc(node.Taints, repelsBootstrapJob)
		}
		if takesJobs = takesJobs || !slices.ContainsFunc(node.Taints, repels); !node.Role.Server() {
			worker = cmp.Or(worker, readers[i])
		}
	}
	switch needed := t.cluster.Network.CNI != "none" || !slices.Contains(t.cluster.Disabled, string(table.CoreDNSChart)); {
	case needed && !takesBootstrapJobs:
		server.refuse("node_taints", "every control plane host has a taint that keeps off the Helm jobs of the network plugin and CoreDNS").
			instead("Use CriticalAddonsOnly=true:NoExecute, which they tolerate, or leave one host without it.")
	case !takesJobs && cmp.Or(worker, server).given("node_taints"):
		cmp.Or(worker, server).warn("node_taints", "every node has a taint, so the Helm jobs of the ingress, Multus, metrics-server "+
			"and add-ons cannot run").instead("Leave one node without a taint.")
	}
}
