package contract

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/rke2"
)

func spellCauses(causes []Cause) string {
	return strings.Join(pick.Map(causes, func(c Cause) string {
		return strings.TrimSpace(fmt.Sprint(cmp.Or(c.Variable, "none"), " ", c.Origin[strings.LastIndex(c.Origin, "/")+1:], " ", c.Keys))
	}), "; ")
}

func TestAChangeOfAFileIsTracedToItsVariable(t *testing.T) {
	const others = "kube_network_plugin: cilium\nkubelet_image_gc_high_threshold: 90\ncilium_debug: true\n"
	for _, c := range []struct{ name, file, before, after, want string }{
		{"a value", "50-drover.conf", "", "kubelet_max_pods: 200", "kubelet_max_pods all.yml:4 [maxPods]"},
		{"back to the default", "50-drover.conf", "kubelet_max_pods: 200", "kubelet_max_pods: 110", "kubelet_max_pods all.yml:4 [maxPods]"},
		{"removed", "50-drover.conf", "kubelet_max_pods: 200", "", "kubelet_max_pods  [maxPods]"},
		{"overridden", "50-drover.conf", "", "kubelet_max_pods: 200\nkubelet_config_extra_args: {maxPods: 50}",
			"kubelet_config_extra_args all.yml:5 [maxPods]"},
		{"through a template", "50-drover.conf", "", "kubelet_max_pods: '{{ pods }}'\npods: 7",
			"kubelet_max_pods all.yml:4 [maxPods]; pods all.yml:5 [maxPods]"},
		{"through a default", "config.yaml", "", "cluster_name: example.org", "cluster_name all.yml:4 [cluster-domain]"},
		{"a raw key", "config.yaml", "rke2_cluster_config: {debug: true}",
			"rke2_cluster_config: {debug: true}\nrke2_server_config: {etcd-expose-metrics: true}",
			"rke2_server_config all.yml:5 [etcd-expose-metrics]"},
		{"a raw key in two layers", "config.yaml", "", "rke2_cluster_config: {debug: true}\nrke2_host_config: {debug: true}",
			"rke2_host_config all.yml:5 [debug]"},
		{"a raw key removed", "config.yaml", "rke2_server_config: {debug: true}", "", "none  [debug]"},
		{"one argument among others", "config.yaml", "kube_kubeadm_apiserver_extra_args: {v: 2}",
			"kube_kubeadm_apiserver_extra_args: {v: 2}\nrke2_server_config: {kube-apiserver-arg: [goaway-chance=0.01]}",
			"rke2_server_config all.yml:5 [goaway-chance]"},
		{"an item replaced", "config.yaml", "supplementary_addresses_in_ssl_keys: [a.example.org]",
			"supplementary_addresses_in_ssl_keys: [b.example.org]", "supplementary_addresses_in_ssl_keys all.yml:4 [tls-san]"},
		{"a switch that takes a line away", "config.yaml", "", "metrics_server_enabled: true", "metrics_server_enabled all.yml:4 [disable]"},
		{"a chart's value", "rke2-cilium-config.yaml", "", "cilium_extra_values: {a: {b: 1}}", "cilium_extra_values all.yml:4 [b]"},
		{"a chart's value removed", "rke2-cilium-config.yaml", "cilium_extra_values: {a: {b: 1}}", "", "none  [b]"},
		{"a chart's value from an add-on", "rke2-cilium-config.yaml", "rke2_addons: [{name: c, chart_config: rke2-cilium, values: {x: 1}}]",
			"rke2_addons: [{name: c, chart_config: rke2-cilium, values: {x: 2}}]", "rke2_addons all.yml:4 [x]"},
		{"a kernel setting", "99-zz-drover.conf", "", "additional_sysctl: [{name: vm.swappiness, value: 1}]",
			"additional_sysctl all.yml:4 [vm.swappiness]"},
		{"one item of NO_PROXY", "rke2-server", "http_proxy: http://p:1\nkube_pods_subnet: 10.9.0.0/16",
			"http_proxy: http://p:1\nkube_pods_subnet: 10.9.0.0/16\nadditional_no_proxy: [x.org]", "additional_no_proxy all.yml:6 [NO_PROXY]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			now := withVars(t, others+c.after)
			before, after := filesOf(t, withVars(t, others+c.before)), filesOf(t, now)
			got := "no such file"
			for file := range after {
				if path.Base(file) == c.file {
					got = spellCauses(now.Causes(nil).Of("server1", file, before[file], after[file]))
				}
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func filesOf(t *testing.T, translation *Translation) map[string][]byte {
	all := map[string][]byte{}
	for file, text := range rendered(t, translation, "server1") {
		all[file] = []byte(text)
	}
	for _, file := range prepare.For(translation.Cluster.Node("server1")).Files {
		all[file.Path] = file.Content
	}
	return all
}

func TestOtherSubjectsAreTracedOnEachHost(t *testing.T) {
	translation := Translate(load(t, files{
		"hosts":                everyShape + "second ip=192.0.2.22\nthird ip=192.0.2.23 rke2_packages=jq\n",
		"host_vars/second.yml": "\nnode_labels: {rack: b}",
		"group_vars/all.yml": `rke2_version: v1.34.3+rke2r3
rke2_channel: stable
rke2_packages: [git]
node_labels: {rack: a}
rke2_files: [{dest: /etc/motd, content: hello}]
rke2_hooks: [{name: mount, at: prepare, run: "true"}]
cert_manager_enabled: true`,
	}), Observed{})
	must(t, translation.Refusal())
	causes := translation.Causes([]string{"agent", "second", "third"})
	for _, c := range [][3]string{
		{"", ReleaseSubject, "rke2_version all.yml:1 []"},
		{"agent", "install git", "rke2_packages all.yml:3 []"},
		{"third", "install jq", "rke2_packages hosts:20 []"},
		{"agent", "label rack=a", "node_labels all.yml:4 []"},
		{"second", "label rack=b", "node_labels second.yml:2 []"},
		{"store", "/etc/motd", "rke2_files all.yml:5 []"},
		{"full", "hook mount", "rke2_hooks all.yml:6 []"},
		{"agent", "load module overlay", ""},
	} {
		if got := spellCauses(causes.Of(c[0], c[1], nil, nil)); got != c[2] {
			t.Errorf("%s on %s: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
	added := translation.Cluster.Addons[0]
	if got := causes.Of("", AddonSubject(added.Name), nil, added.Content); len(got) != 1 || got[0].Variable != "cert_manager_enabled" {
		t.Errorf("the add-on comes from %v", got)
	}
}

func TestEveryVariableIsFoundBehindTheFilesThatItChanges(t *testing.T) {
	plain := map[*bench]map[string][]byte{}
	for _, trial := range tryEachVariable(t) {
		if trial.translation == nil {
			continue
		}
		if plain[trial.bench] == nil {
			plain[trial.bench] = filesOf(t, Translate(load(t, trial.bench.files(t, "", nil)), Observed{}))
		}
		name, causes := trial.variable.Name, trial.translation.untried(nil)
		named := func(c Cause) bool { return c.Variable == name }
		causes.trials = pick.Where(causes.trials, func(e *experiment) bool {
			return slices.ContainsFunc(causes.sources("server1", e.variable, e.collection), named)
		})
		causes.runTrials()
		for file, after := range filesOf(t, trial.translation) {
			before := plain[trial.bench][file]
			if bytes.Equal(before, after) || rke2.SameProxyButForNodes(before, after) {
				continue
			}
			if got := causes.Of("server1", file, before, after); !slices.ContainsFunc(got, named) {
				t.Errorf("%s changes %s, which is traced to %q", name, file, spellCauses(got))
			}
		}
	}
}
