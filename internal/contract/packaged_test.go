package contract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

func TestNoChartConfigUninstalls(t *testing.T) {
	for version, want := range map[string]string{
		"": "abort", "1.33.13": "abort", "v1.32.13+rke2r1": "abort", "v1.33.13+rke2r1": "abort", "v1.33.13+rke2r2": "retry",
		"v1.34.9+rke2r1": "abort", "v1.34.10+rke2r1": "retry", "v1.36.2+rke2r1": "abort", "v1.37.0+rke2r1": "retry",
	} {
		translation := Translate(load(t, files{
			"hosts": smallCluster,
			"multus.yaml": "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-multus, namespace: kube-system}, " +
				"spec: {valuesContent: 'a: 1'}}",
			"group_vars/all.yml": "rke2_version: '" + version + "'\nrke2_addons:\n- {name: multus, manifests: multus.yaml}\n" +
				"- {name: traefik, chart_config: rke2-traefik, values: {a: 1}}",
		}), Observed{})
		must(t, translation.Refusal())
		got := map[string]string{}
		var all []string
		for _, file := range translation.Cluster.Manifests {
			all = append(all, string(file.Content))
		}
		for _, made := range translation.Cluster.Addons {
			all = append(all, string(made.Content))
		}
		for _, content := range all {
			objects, err := addon.Parse([]byte(content))
			must(t, err)
			got[strings.TrimPrefix(objects[0].Ref().Name, "rke2-")] = objects[0].Text("spec", "failurePolicy")
		}
		equal(t, version, got, map[string]string{"calico": want, "coredns": want, "multus": want, "traefik": want})
	}
}

func TestSettingsThatCannotWork(t *testing.T) {
	const (
		noService = "refusal .*enable_nodelocaldns: .* leaves out the DNS Service"
		cilium    = "kube_network_plugin: cilium\n"
	)
	cases := map[string]string{
		"rke2_version: v1.34.6+rke2r1\nenable_nodelocaldns: false":                      "",
		cilium + "rke2_version: v1.34.6+rke2r1\ncilium_kube_proxy_replacement: true":    "",
		"kube_version: 1.33.10\nrke2_addons: [{name: dns, chart_config: rke2-coredns}]": "refusal .*nodelocal.enabled: .* the DNS Service",

		"dns_memory_requests: 200Mi\ndns_memory_limit: 0.1Gi":          "refusal all.yml:1: dns_memory_requests: .*200Mi is above its limit",
		"calico_node_cpu_requests: 2\ncalico_node_cpu_limit: 300m":     "refusal all.yml:1: calico_node_cpu_requests: .*above",
		cilium + "cilium_memory_requests: 1G\ncilium_memory_limit: 1M": "refusal all.yml:2: cilium_memory_requests: .*above",
		cilium + "cilium_extra_values: {envoy: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}}": "refusal all.yml:2: " +
			"cilium_extra_values: envoy.resources.requests.cpu",
		"rke2_addons: [{name: t, chart_config: rke2-traefik, values: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}}]": "refusal " +
			"all.yml:1: rke2_addons: .*resources.requests.cpu",
		"etcd_memory_limit: 1Gi\nrke2_server_config: {control-plane-resource-requests: 'etcd-cpu=1,etcd-memory=2Gi'}": "refusal all.yml:2: " +
			"server1: .*etcd-memory=2Gi is above its limit of 1Gi",
		"local_path_provisioner_enabled: true\nlocal_path_provisioner_resources: {requests: {cpu: 2}, limits: {cpu: 1}}": "refusal .*above",
		"rke2_server_config: {control-plane-resource-limits: " +
			"[etcd-memory]}": "refusal all.yml:1: .*gives no quantity",

		"node_taints: ['team=a:NoSchedule']":                 "refusal all.yml:1: node_taints on server1: every control plane host",
		"node_taints: ['CriticalAddonsOnly=true:NoExecute']": "warning all.yml:1: node_taints on agent1: every node has a taint",
		"node_taints: ['team=a:PreferNoSchedule']":           "",
		"node_taints: ['a:NoSchedule']\nrke2_server_config: {helm-controller-arg: ['job-tolerations=[{\"operator\":\"Exists\"}]']}": "",

		"nodelocaldns_ip: 'fd00::a'": "refusal all.yml:1: nodelocaldns_ip: must be IPv4",
		cilium + "kube_network_plugin_multus: true\ncilium_cni_exclusive: true": "refusal all.yml:3: cilium_cni_exclusive",
		"rke2_etcd_s3: {bucket: b, proxy: none}":                                "",
		"rke2_etcd_s3: {bucket: b, proxy: 'proxy:3128'}":                        "refusal all.yml:1: rke2_etcd_s3: its proxy must be a URL",
	}
	for version, want := range map[string]string{
		"v1.32.13+rke2r1": "", "v1.32.13+rke2r2": noService, "v1.33.9+rke2r1": "", "v1.33.10+rke2r3": noService, "v1.33.11+rke2r1": "",
		"v1.34.6+rke2r1": noService, "v1.35.3+rke2r2": noService, "v1.36.3+rke2r1": "",
	} {
		cases["kube_proxy_mode: iptables\nrke2_version: "+version] = want
	}
	for vars, want := range cases {
		wantFindings(t, vars, withVars(t, vars), want)
	}
	target := Observed{Version: rke2.Version{Major: 1, Minor: 34, Patch: 6, Revision: 3}}
	wantFindings(t, "a channel's release", Translate(load(t, files{"hosts": smallCluster}), target), noService)
}

func TestTheChartsOwnAmountGivesWay(t *testing.T) {
	const dns = "rke2_addons: [{name: dns, chart_config: rke2-coredns, values: {resources: "
	for vars, want := range map[string]string{
		"dns_memory_requests: 200Mi": "rke2-coredns: {requests: {memory: 200Mi}, limits: {memory: 200Mi}}",
		"dns_memory_requests: 70Mi":  "rke2-coredns: {requests: {memory: 70Mi}}",
		"dns_cpu_limit: 50m":         "rke2-coredns: {requests: {cpu: 50m}, limits: {cpu: 50m}}",
		"metrics_server_enabled: true\nmetrics_server_limits_memory: 100Mi": "rke2-metrics-server: " +
			"{requests: {memory: 100Mi}, limits: {memory: 100Mi}}",
		dns + "{requests: {cpu: 2}}}}]":                      "rke2-coredns: {requests: {cpu: 2}, limits: {cpu: '2'}}",
		dns + "{requests: {cpu: 2}, limits: {cpu: null}}}}]": "rke2-coredns: {requests: {cpu: 2}, limits: {cpu: null}}",
	} {
		translation := withVars(t, vars)
		must(t, translation.Refusal())
		for chart, resources := range parseYAML(t, want) {
			equal(t, vars, chartValues(t, translation)[chart]["resources"], resources)
		}
	}
	config := configOf(t, withVars(t, "etcd_cpu_limit: 100m\nrke2_server_config: "+
		"{control-plane-resource-limits: ['kube-apiserver-memory=900Mi,kube-proxy-cpu=1']}"), "server1")
	equal(t, "requests", config.List("control-plane-resource-requests"), []string{"etcd-cpu=100m", "kube-apiserver-memory=900Mi"})
}

func TestAnIPv6ClusterAsksCoreDNSItself(t *testing.T) {
	translate := func(vars string) *Translation {
		return Translate(load(t, files{
			"hosts":              strings.ReplaceAll(smallCluster, "ip=192.0.2.", "ip6=2001:db8::"),
			"group_vars/all.yml": "ipv4_stack: false\nipv6_stack: true\nkube_service_addresses_ipv6: 'fd00:1::/112'\n" + vars,
		}), Observed{})
	}
	translation := translate("")
	equal(t, "the Service", configOf(t, translation, "server1").Text("cluster-dns"), "fd00:1::3")
	equal(t, "a kubelet's own", strings.Contains(configOf(t, translation, "agent1").Text("kubelet-arg"), "cluster-dns"), false)
	equal(t, "the cache", chartValues(t, translation)["rke2-coredns"]["nodelocal"], nil)
	wantFindings(t, "with the cache", translate("enable_nodelocaldns: true"), "refusal all.yml:4: enable_nodelocaldns: .*needs IPv4")
}

func TestNetworkPluginsGetWhatTheyNeed(t *testing.T) {
	multus := chartValues(t, withVars(t, "kube_network_plugin: cilium\nkube_network_plugin_multus: true"))
	equal(t, "Cilium beside Multus", multus["rke2-cilium"]["cni"], any(tree{"exclusive": false}))

	flannel := files{"hosts": everyShape, "group_vars/all.yml": "kube_network_plugin: flannel"}
	values := func() any { return chartValues(t, Translate(load(t, flannel), Observed{}))["rke2-flannel"]["flannel"] }
	equal(t, "Flannel", values(), any(tree{"backendPort": 8472, "vni": 1}))
	flannel["host_vars/agent.yml"] = "node_taints: ['gpu:NoSchedule']"
	equal(t, "with a taint", values(), any(tree{"backendPort": 8472, "vni": 1, "tolerations": []any{tree{"operator": "Exists"}}}))
}

func TestKubeVIPTakesEachHostsInterface(t *testing.T) {
	for second, want := range map[string][]string{
		"eth0":  {"kube-vip eth0"},
		"ens18": {"kube-vip eth0 NotIn [s2]", "kube-vip-s2 ens18 In [s2]"},
		"''":    {"kube-vip eth0 NotIn [s2]", "kube-vip-s2 In [s2]"},
	} {
		translation := Translate(load(t, files{
			"hosts": "[kube_control_plane]\ns1\ns2 kube_vip_interface=" + second + "\ns3\n[etcd:children]\nkube_control_plane\n" +
				"[kube_node]\na1 kube_vip_interface=unused\n",
			"group_vars/all.yml": "rke2_endpoint: {mode: kube_vip}\nkube_vip_address: 192.0.2.100\nkube_vip_interface: eth0",
		}), Observed{})
		must(t, translation.Refusal())
		objects, err := addon.Parse(translation.Cluster.Manifests[0].Content)
		must(t, err)
		var got []string
		for _, set := range pick.Where(objects, func(o addon.Object) bool { return o.Ref().Kind == "DaemonSet" }) {
			text, pod := set.Ref().Name, addon.Object(set.Map("spec", "template", "spec"))
			for _, variable := range pod.Items("containers")[0].Items("env") {
				if variable.Text("name") == "vip_interface" {
					text += " " + variable.Text("value")
				}
			}
			for _, term := range pod.Items("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms") {
				rule := term.Items("matchExpressions")[0]
				text += fmt.Sprintf(" %s %v", rule["operator"], rule["values"])
			}
			got = append(got, text)
		}
		equal(t, second, got, want)
	}
}
