package contract

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestGroupsDecideRolesAndTaints(t *testing.T) {
	translation := Translate(load(t, files{"hosts": everyShape}), Observed{})
	must(t, translation.Refusal())
	var got []string
	for _, node := range translation.Cluster.Nodes {
		got = append(got, fmt.Sprintf("%s %s %v", node.Host, node.Role, node.Taints))
	}
	equal(t, "nodes", got, []string{
		"api control-plane-only [node-role.kubernetes.io/control-plane:NoSchedule]",
		"full server [node-role.kubernetes.io/control-plane:NoSchedule]",
		"schedulable server []",
		"store etcd-only [node-role.kubernetes.io/etcd:NoExecute]",
		"agent agent []",
	})
	equal(t, "bootstrap host", translation.Cluster.BootstrapHost, "full")
}

func TestOldGroupNamesAndTheBastion(t *testing.T) {
	translation := Translate(load(t, files{
		"hosts": "bastion ansible_host=192.0.2.1 ansible_user=jump\n[kube-master]\nm\n[etcd]\nm\n[kube-node]\n" +
			"w ansible_ssh_port=2222\n[calico-rr]\n",
		"group_vars/k8s_cluster.yml": "kube_network_plugin: canal",
	}), Observed{})
	must(t, translation.Refusal())
	equal(t, "CNI", translation.Cluster.Network.CNI, "canal")
	equal(t, "access", translation.Cluster.Node("w").Access,
		spec.Access{Address: "w", Port: 2222, Bastion: &spec.Access{Address: "192.0.2.1", User: "jump"}})
	equal(t, "nodes", len(translation.Cluster.Nodes), 2)
}

func TestUnsetVariablesMeanWhatTheyDoInKubespray(t *testing.T) {
	translation := withVars(t, "")
	equal(t, "server", configOf(t, translation, "server1"), rke2.Config{
		"cluster-cidr": "10.233.64.0/18", "service-cidr": "10.233.0.0/18", "cluster-dns": "10.233.0.3", "cluster-domain": "cluster.local",
		"cni": []string{"calico"}, "ingress-controller": []string{"none"},
		"disable": []string{
			"rke2-metrics-server", "rke2-snapshot-controller", "rke2-snapshot-controller-crd", "rke2-security-responder",
		},
		"kube-controller-manager-arg": []string{"node-cidr-mask-size-ipv4=24"},
		"kube-proxy-arg":              []string{"proxy-mode=ipvs"},
		"kubelet-arg":                 []string{"cluster-dns=169.254.25.10", "v=2"},
		"node-name":                   "server1", "node-ip": "192.0.2.11", "tls-san": []string{"server1"}, "token": "token",
		"node-taint": []string{"node-role.kubernetes.io/control-plane:NoSchedule"}, "protect-kernel-defaults": true,
	})
	equal(t, "agent", configOf(t, translation, "agent1"), rke2.Config{
		"kube-proxy-arg": []string{"proxy-mode=ipvs"}, "kubelet-arg": []string{"cluster-dns=169.254.25.10", "v=2"},
		"node-name": "agent1", "node-ip": "192.0.2.21", "token": "token", "protect-kernel-defaults": true,
	})
	equal(t, "cache", chartValues(t, translation)["rke2-coredns"],
		tree{"nodelocal": tree{"enabled": true, "ipvs": true, "ip_address": "169.254.25.10"}})
	equal(t, "warnings", translation.Warnings(), nil)
	equal(t, "stop on error", translation.Cluster.Operations.StopOnError, false)
}

func TestEtcdOnlyHostsShareTheClustersSettings(t *testing.T) {
	translation := Translate(load(t, files{
		"hosts":              everyShape,
		"group_vars/all.yml": "kube_service_addresses: 10.1.0.0/16",
		"group_vars/k8s_cluster.yml": `{kube_service_addresses: 10.2.0.0/16, kube_network_plugin: cilium, rke2_data_dir: /data/rke2,
  containerd_registries: {docker.io: "https://mirror.example.org"}, rke2_server_config: {egress-selector-mode: pod}}`,
	}), Observed{})
	config := configOf(t, translation, "store")
	equal(t, "keys", []string{
		config.Text("service-cidr"), config.Text("cluster-dns"), config.Text("cni"), config.Text("data-dir"), config.Text("egress-selector-mode"),
	},
		[]string{"10.2.0.0/16", "10.2.0.3", "cilium", "/data/rke2", "pod"})
	equal(t, "has mirrors", rendered(t, translation, "store")[rke2.RegistriesPath] != "", true)
	equal(t, "warnings", translation.Warnings(), nil)
}

func TestEtcdOnlyHostsTakeNoOtherHostsOwnValue(t *testing.T) {
	translation := Translate(load(t, files{
		"hosts":                      everyShape,
		"group_vars/k8s_cluster.yml": `{etcd_listen_metrics_urls: "http://{{ ip }}:2381", etcd_max_wals: 7}`,
		"host_vars/api.yml":          "{rke2_server_config: {advertise-address: 192.0.2.13}, etcd_max_wals: 9}",
	}), Observed{})
	config := configOf(t, translation, "store")
	equal(t, "etcd's flags", config.List("etcd-arg"), []string{"max-wals=7"})
	equal(t, "address", config.Text("advertise-address"), "")
	equal(t, "warnings", len(translation.Warnings()), 1)
}

func TestSplitServersNeverJoinThroughTheVirtualAddress(t *testing.T) {
	translation := Translate(load(t,
		files{"hosts": everyShape, "group_vars/all.yml": "{rke2_endpoint: {mode: kube_vip}, kube_vip_address: 192.0.2.10}"}), Observed{})
	equal(t, "endpoint", translation.Cluster.Endpoint, spec.Endpoint{API: "192.0.2.10:6443"})
}

func TestCustomManifestsAreTemplates(t *testing.T) {
	translation := Translate(load(t, files{
		"hosts": smallCluster, "group_vars/all.yml": "{kube_network_plugin: custom_cni, custom_cni_manifests: [net.yaml]}",
		"net.yaml": "---\nkind: A\n---\nkind: B\npods: {{ kube_pods_subnet }}\n",
	}), Observed{})
	equal(t, "manifest", rendered(t, translation, "server1")[rke2.DefaultDataDir+"/server/manifests/custom-cni.yaml"],
		rke2.Header+"kind: A\n---\nkind: B\npods: 10.233.64.0/18\n")
}

func TestOtherNodesOweANodeNoRestart(t *testing.T) {
	const vars = `{http_proxy: "http://proxy.example.org:3128", kubeconfig_localhost_ansible_host: true, rke2_endpoint: {mode: kube_vip},
  kube_vip_address: 192.0.2.10, auto_renew_certificates: true, kubernetes_audit: true}`
	before := Translate(load(t, files{"hosts": smallCluster, "group_vars/all.yml": vars}), Observed{})
	after := Translate(load(t, files{"hosts": "[kube_control_plane]\nfirst ip=192.0.2.5\n[etcd]\nfirst\nstore ip=192.0.2.6\n" +
		"[kube_node]\nmore ip=192.0.2.7\n[all]\n" + smallCluster,
		"group_vars/all.yml": vars}), Observed{})
	for _, host := range []string{"server1", "agent1"} {
		was, is := rendered(t, before, host), rendered(t, after, host)
		proxy := rke2.ProxyPath(before.Cluster.Node(host).Role)
		if was[proxy] == is[proxy] || !rke2.SameProxyButForNodes([]byte(was[proxy]), []byte(is[proxy])) {
			t.Errorf("%s: the proxy file must differ in the nodes, and only there:\n%s\n%s", host, was[proxy], is[proxy])
		}
		is[proxy] = was[proxy]
		equal(t, host, is, was)
	}
}

func factsAt(address string) spec.Facts {
	a := spec.Address{Interface: "eth0", Prefix: netip.MustParsePrefix(address + "/24")}
	return spec.Facts{
		Hostname: "Own-Name", Machine: "aarch64", OSID: "rocky", OSLike: "rhel centos fedora", DefaultIPv4: a, Addresses: []spec.Address{a},
	}
}

func TestFactsFillWhatTheInventoryLeavesOpen(t *testing.T) {
	inv := load(t, files{
		"hosts": "[kube_control_plane]\ns\n[etcd]\ns\n[kube_node]\na\n",
		"host_vars/s.yml": `{kube_override_hostname: "", override_system_hostname: false, node_labels: {os: ` +
			`"{{ ansible_os_family }}", arch: "{{ image_arch }}"}}`,
		"host_vars/a.yml": `{ip: "{{ ansible_eth0.ipv4.address }}", kubelet_custom_flags: ["--node-labels=v={{ kube_major_version }}"]}`,
	})
	offline := Translate(inv, Observed{})
	must(t, offline.Refusal())
	equal(t, "unknown", offline.Unknown("a"), []string{"ip", "kubelet_custom_flags"})

	online := Translate(inv, Observed{
		Facts:   map[string]spec.Facts{"s": factsAt("192.0.2.1"), "a": factsAt("192.0.2.2")},
		Version: rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 3},
	})
	server, agent := configOf(t, online, "s"), configOf(t, online, "a")
	equal(t, "identity", []string{server.Text("node-name"), server.Text("node-ip"), agent.Text("node-ip")},
		[]string{"own-name", "192.0.2.1", "192.0.2.2"})
	equal(t, "labels", online.Cluster.Node("s").Labels, map[string]string{"os": "RedHat", "arch": "arm64"})
	equal(t, "version in a template", slices.Contains(agent.List("kubelet-arg"), "node-labels=v=1.34"), true)
}

func TestAnAbsentHostNeverChangesAnothersFiles(t *testing.T) {
	inv := load(t, files{"hosts": smallCluster,
		"group_vars/all.yml": `supplementary_addresses_in_ssl_keys: ["{{ hostvars.agent1.ansible_default_ipv4.address }}"]`})
	translation := Translate(inv, Observed{Facts: map[string]spec.Facts{"server1": factsAt("192.0.2.11")}})
	if err := translation.Refusal(); err == nil || !strings.Contains(err.Error(), "a host that was not reached") {
		t.Errorf("got %v", err)
	}
	must(t, translation.AccessRefusal())
}

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		name, vars, key string
		want            []string
	}{
		{"dual stack", "{enable_dual_stack_networks: true}", "cluster-cidr", []string{"10.233.64.0/18,fd85:ee78:d8a6:8607::1:0/112"}},
		{"IPv6 alone", "{ipv4_stack: false, ipv6_stack: true}", "cluster-dns", []string{"fd85:ee78:d8a6:8607::1003"}},
		{"text for a switch", `{kube_network_plugin_multus: "Yes"}`, "cni", []string{"multus", "calico"}},
		{"text for a list", `{kube_proxy_nodeport_addresses: "[10.0.0.0/8]", kube_proxy_exclude_cidrs: "[]"}`, "kube-proxy-arg",
			[]string{"nodeport-addresses=10.0.0.0/8", "proxy-mode=ipvs"}},
		{"own gates replace the global ones", "{kube_feature_gates: [A=True], kube_scheduler_feature_gates: [B=false, C=true]}",
			"kube-scheduler-arg", []string{"feature-gates=B=false,C=true"}},
		{"the sample's anonymous access", "{kube_api_anonymous_auth: true}", "kube-apiserver-arg", nil},
		{"explicit anonymous access", "{kube_kubeadm_apiserver_extra_args: {anonymous-auth: true}}", "kube-apiserver-arg",
			[]string{"anonymous-auth=true"}},
		{"NodeRestriction stays", "{kube_apiserver_enable_admission_plugins: [AlwaysPullImages]}", "kube-apiserver-arg",
			[]string{"enable-admission-plugins=NodeRestriction,AlwaysPullImages"}},
		{"retention gets its unit", "{etcd_extra_vars: {ETCD_AUTO_COMPACTION_RETENTION: 8}}", "etcd-arg",
			[]string{"auto-compaction-retention=8h"}},
		{"metrics keep loopback", "{etcd_metrics_port: 2390}", "etcd-arg",
			[]string{"listen-metrics-urls=http://0.0.0.0:2390,http://127.0.0.1:2381"}},
		{"a raw flag replaces ours", `{rke2_cluster_config: {kubelet-arg: "--v=4"}, rke2_server_config: {kubelet-arg+: ["a=b,c"]}}`,
			"kubelet-arg", []string{"cluster-dns=169.254.25.10", "--v=4", "a=b,c"}},
		{
			"a later layer replaces an earlier", "{rke2_server_config: {tls-san: [a]}, rke2_host_config: {node-label: " +
				"[x=y]}, rke2_cluster_config: {node-label: [z=z]}}", "node-label", []string{"x=y"},
		},
		{"mounts", "{apiserver_extra_volumes: [{hostPath: /a, mountPath: /b}, {hostPath: /c, mountPath: /d, readOnly: false}]}",
			"kube-apiserver-extra-mount", []string{"/a:/b:ro", "/c:/d:rw"}},
		{"1 for a switch that was once a word", "{kube_network_plugin: cilium, cilium_kube_proxy_replacement: 1}", "kube-proxy-arg", nil},
		{"Cilium in kube-proxy's place", "{kube_network_plugin: cilium, cilium_kube_proxy_replacement: true}", "kube-proxy-arg", nil},
	} {
		t.Run(c.name, func(t *testing.T) { equal(t, c.key, configOf(t, withVars(t, c.vars), "server1").List(c.key), c.want) })
	}
}

func TestEndpointModes(t *testing.T) {
	const balancer = "loadbalancer_apiserver: {address: 192.0.2.9, port: 8443}, apiserver_loadbalancer_domain_name: api.example.org"
	for vars, want := range map[string]spec.Endpoint{
		"": {},
		// A balancer built for Kubespray does not forward 9345.
		balancer: {API: "api.example.org:8443", ExternalBalancer: true},
		balancer + ", rke2_endpoint: {mode: external}": {
			Registration: "api.example.org", API: "api.example.org:8443", ExternalBalancer: true,
		},
		"rke2_endpoint: {mode: external}, rke2_registration_address: '2001:db8::1'": {
			Registration: "2001:db8::1", API: "[2001:db8::1]:6443", ExternalBalancer: true,
		},
		"rke2_endpoint: {mode: kube_vip}, kube_vip_address: 192.0.2.10": {
			Registration: "192.0.2.10", API: "192.0.2.10:6443",
		},
		"kube_vip_enabled: true, kube_vip_controlplane_enabled: true, kube_vip_address: 192.0.2.10": {API: "192.0.2.10:6443"},
	} {
		translation := withVars(t, "{"+vars+"}")
		equal(t, vars, translation.Cluster.Endpoint, want)
		if names := configOf(t, translation, "server1").List("tls-san"); want.Registration != "" && !slices.Contains(names, want.Registration) {
			t.Errorf("%s: tls-san is %v", vars, names)
		}
	}
}

func TestAdmissionFileKeepsTheCISProfilesRestrictions(t *testing.T) {
	translation := withVars(t, "{rke2_profile: cis, kube_apiserver_admission_control_config_file: true}")
	plugin := parseYAML(t, rendered(t, translation, "server1")[admissionPath])["plugins"].([]any)[0].(tree)
	equal(t, "level", plugin["configuration"].(tree)["defaults"].(tree)["enforce"], any("restricted"))
	equal(t, "etcd account", []bool{
		translation.Cluster.Nodes[0].Preparation.EtcdAccount, translation.Cluster.Nodes[1].Preparation.EtcdAccount,
	}, []bool{true, false})
}

func TestAuthenticationFileKeepsAnonymousRequestsOut(t *testing.T) {
	file := rendered(t, withVars(t, "kube_apiserver_use_authentication_config_file: true"),
		"server1")[rke2.ConfigDir+"/authentication-config.yaml"]
	equal(t, "anonymous", parseYAML(t, file)["anonymous"], any(tree{"enabled": false}))
}

func TestRegistriesInEverySpelling(t *testing.T) {
	translation := withVars(t, `
containerd_registries: {docker.io: "https://registry-1.docker.io", quay.io: ["https://q1.example.org", "https://q2.example.org/"]}
containerd_insecure_registries: {"plain.example.org:5000": "http://plain.example.org:5000"}
containerd_registries_mirrors:
  - prefix: docker.io
    server: https://registry-1.docker.io
    rewrite: {"^rancher/(.*)": "mirrored/$1"}
    mirrors:
      - {host: "https://hub.example.org/v2/hub", override_path: true, ca: [/etc/ssl/hub.pem], client: [[/etc/ssl/me.crt, /etc/ssl/me.key]]}
      - {host: "https://cache.example.org/path", skip_verify: "true", capabilities: [pull, resolve], header: {Authorization: "Basic dTpw"}}
  - prefix: _default
    mirrors: [{host: all.example.org}]
containerd_registry_auth:
  - {registry: "https://hub.example.org", username: puller, password: "p: #1"}
  - {registry: hub.example.org:443, auth: dTpw}
kube_image_repo: plain.example.org:5000/k8s
rke2_registries: {configs: {"q1.example.org": {auth: {identity_token: tok3n}}}}
`)
	want := parseYAML(t, `
mirrors:
  "*": {endpoint: ["https://all.example.org"]}
  docker.io:
    endpoint: ["https://hub.example.org/v2/hub", "https://cache.example.org/path/v2", "https://registry-1.docker.io"]
    rewrite: {"^rancher/(.*)": "mirrored/$1"}
  quay.io: {endpoint: ["https://q1.example.org", "https://q2.example.org"]}
  plain.example.org:5000: {endpoint: ["http://plain.example.org:5000"]}
  registry.k8s.io: {endpoint: ["http://plain.example.org:5000/v2/k8s"]}
configs:
  hub.example.org: {auth: {username: puller, password: "p: #1"}, tls: {ca_file: /etc/ssl/hub.pem, cert_file: /etc/ssl/me.crt,
    key_file: /etc/ssl/me.key}}
  hub.example.org:443: {auth: {auth: dTpw}}
  cache.example.org: {auth: {auth: dTpw}, tls: {insecure_skip_verify: true}}
  plain.example.org:5000: {tls: {insecure_skip_verify: true}}
  q1.example.org: {auth: {identity_token: tok3n}}
`)
	for _, host := range []string{"server1", "agent1"} {
		equal(t, host, parseYAML(t, rendered(t, translation, host)[rke2.RegistriesPath]), want)
	}
	equal(t, "files", translation.Cluster.Nodes[1].Preparation.RequiredFiles,
		[]string{"/etc/ssl/hub.pem", "/etc/ssl/me.crt", "/etc/ssl/me.key"})
	equal(t, "secrets", translation.Cluster.Secrets, []string{"Basic dTpw", "dTpw", "p: #1", "tok3n"})
	if warnings := translation.Warnings(); len(warnings) != 1 ||
		!strings.Contains(warnings[0], "hub.example.org:443 match no mirror's endpoint") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestFindings(t *testing.T) {
	for vars, want := range map[string]string{
		"container_manager: crio": `refusal all.yml:1: container_manager: "crio" cannot be honoured`,
		"kubeadm_patches: [{target: etcd}]": "refusal all.yml:1: kubeadm_patches: .*does not use kubeadm\n" +
			"Use kube_kubeadm",
		"kubeadm_patches: {enabled: false, source_dir: x}":    "",
		"kube_network_plugin: kube-ovn":                       "refusal all.yml:1: kube_network_plugin: .*\n.*custom_cni",
		"kube_apiserver_port: '6443'\nkube_owner: root":       "",
		"kube_apiserver_port: 8443":                           "refusal all.yml:1: kube_apiserver_port",
		"cilium_version: 1.2.3\ncrio_root: '{{ undefined }}'": "",
		"calico_version: 3.28.0":                              "refusal all.yml:1: calico_version",
		"kube_version: 1.30":                                  `refusal all.yml:1: kube_version: "1.30" is not a version`,
		"kube_version: v1.31.9":                               "refusal all.yml:1: kube_version: v1.31.9 is older than v1.32.0",
		"kube_version: 1.34.3\nrke2_version: v1.33.4+rke2r1":  "refusal all.yml:1: kube_version: asks for v1.34.3",
		"kube_version: 1.34.3\nkube_proxy_mode: nftables":     "refusal all.yml:2: kube_proxy_mode: nftables needs RKE2",
		"kube_version: 1.35.1":                                "warning kube_proxy_mode: ipvs.* is deprecated",
		"kube_pods_subnet: 10.233.0.0/16":                     "refusal all.yml:1: kube_pods_subnet: .* overlap",
		"kube_pods_subnet: 192.0.0.0/16": "refusal hosts:2: ip on server1: " +
			".*lies in kube_pods_subnet.*refusal hosts:3",
		"kube_service_addresses: nonsense": "refusal all.yml:1: kube_service_addresses: must be a range[^\n]*$",
		"skydns_server: 10.1.1.1":          "refusal all.yml:1: skydns_server",
		"cluster_name: my_cluster":         "refusal all.yml:1: cluster_name: .*DNS domain",
		"kube_override_hostname: same": "refusal all.yml:1: kube_override_hostname on agent1: " +
			"has the same node name as server1",
		"node_taints: [dedicated]": `refusal all.yml:1: node_taints: "dedicated" is not a taint`,
		"kubelet_max_pods: many": `refusal all.yml:1: kubelet_max_pods: ` +
			`must be a whole number; it is "many"$`,
		"kubelet_max_pods: '{{ nowhere }}'":                 "refusal all.yml:1: kubelet_max_pods: .*nowhere",
		"kubelet_max_pods: 300\nkube_network_plugin: canal": "refusal all.yml:1: kubelet_max_pods: .*254 pods",
		"KUBELET_MAX_PODS: 200":                             "warning .*\nDid you mean kubelet_max_pods",
		"kubelet_max_pod: 200": "warning all.yml:1: kubelet_max_pod: .*\n" +
			"Did you mean kubelet_max_pods",
		"our_team: platform": "",
		"dashboard_enabled: true\ndashboard_replicas: '{{ undefined }}'": "warning all.yml:1: dashboard_enabled",
		"rke2_server_config: {tls-sans: [a]}": "refusal all.yml:1: rke2_server_config on server1: .*\n" +
			"Did you mean tls-san",
		"rke2_cluster_config: {token: hunter22}": "refusal all.yml:1: rke2_cluster_config: drover owns the key token\n" +
			"Use rke2_token",
		"rke2_agent_config: {tls-san: [a]}":                               "refusal .*a key of servers",
		"rke2_cluster_config: {node-label: [kubernetes.io/zone=a]}":       "refusal .*the kubelet exits",
		"rke2_host_config: {node-label: [topology.kubernetes.io/zone=a]}": "",
		"{drain_grace_period: -1}":                                        "",
		"rke2_cluster_config: {node-label: [node-role.kubernetes.io/a]}":  "refusal .*the kubelet exits",
		"rke2_server_config: {write-kubeconfig-mode: 0644}":               "refusal .*unquoted",
		"kube_kubeadm_apiserver_extra_args: {etcd-servers: x}":            "refusal .*RKE2 sets that flag itself",
		"authorization_modes: [AlwaysAllow]":                              "refusal all.yml:1: authorization_modes: .*Node and RBAC",
		"kube_oidc_auth: true": "refusal all.yml:1: kube_oidc_auth: " +
			"needs kube_oidc_url and kube_oidc_client_id",
		"kubernetes_audit_webhook: true": "refusal .*needs audit_webhook_server_url",
		"etcd_election_timeout: 1000": "refusal all.yml:1: " +
			"etcd_election_timeout on server1: .*five heartbeats",
		"rke2_data_dir: /var/lib":                                       "refusal all.yml:1: rke2_data_dir: .*deletes whole",
		"rke2_data_dir: /mnt/disk:1/rke2":                               "refusal all.yml:1: rke2_data_dir: containerd cannot mount",
		"rke2_token: K10abc":                                            "refusal all.yml:1: rke2_token: RKE2 would take it",
		"rke2_external_datastore: postgres://u:hunter22@db/x":           "refusal .*needs rke2_token.*warning .*group etcd",
		"rke2_bootstrap_server: agent1":                                 "refusal .*not an etcd member",
		"additional_sysctl: [{name: kernel.panic, value: 0}]":           "refusal .*does not start unless kernel.panic is 10",
		"calico_ipip_mode: Always\ncalico_vxlan_mode: Always":           "refusal .*either IP-in-IP or VXLAN",
		"containerd_registry_auth: [{registry: r, password: hunter22}]": "refusal .*item 1: needs the key username",
	} {
		wantFindings(t, vars, withVars(t, vars), want)
	}
}

// wantFindings takes a pattern for the start of all findings, or an empty one for none.
func wantFindings(t *testing.T, what string, translation *Translation, want string) {
	t.Helper()
	var got []string
	for _, f := range translation.Findings {
		got = append(got, string(f.Severity)+" "+regexp.MustCompile(`^\S*/`).ReplaceAllString(f.String(), ""))
	}
	text := strings.Join(got, " | ")
	if want == "" && text != "" || !regexp.MustCompile("(?s)^"+want).MatchString(text) || strings.Contains(text, "hunter22") {
		t.Errorf("%s\n got: %s\nwant: %s", what, text, want)
	}
}

func TestAllRefusalsComeInOneRun(t *testing.T) {
	translation := Translate(load(t, files{
		"hosts":              everyShape + "twin ip=192.0.2.21\n[calico_rr]\noutsider\n",
		"group_vars/all.yml": "container_manager: docker\nkube_pods_subnet: 10.233.0.0/16",
		"host_vars/full.yml": "kube_network_plugin: cilium\nrke2_host_config: {egress-selector-mode: pod}",
	}), Observed{})
	for _, want := range []string{
		"calico_rr has outsider", "container_manager", "overlap", "has the same address as agent",
		`full.yml:1: kube_network_plugin: the servers must agree on it, but api leaves it unset and full has "cilium"`,
		"full.yml:2: the servers must agree on the key egress-selector-mode",
	} {
		if err := translation.Refusal(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in %v", want, err)
		}
	}
	must(t, translation.AccessRefusal())
}

func TestAccessRefusals(t *testing.T) {
	for _, vars := range []string{"ansible_port: 70000", "ansible_connection: winrm", "ansible_become_method: su", "ansible_host: 192.0.2.1",
		`ansible_ssh_common_args: "-o 'open"`} {
		if withVars(t, vars).AccessRefusal() == nil {
			t.Errorf("%s does not stop drover from connecting", vars)
		}
	}
	if Translate(load(t, files{"hosts": "[kube_node]\na\n"}), Observed{}).AccessRefusal() == nil {
		t.Error("an inventory without a control plane is accepted")
	}
}

func TestShapeWarnings(t *testing.T) {
	translation := Translate(load(t,
		files{"hosts": smallCluster + "[etcd]\nagent1\n", "host_vars/agent1.yml": "kube_proxy_mode: iptables"}), Observed{})
	must(t, translation.Refusal())
	warnings := strings.Join(translation.Warnings(), "\n")
	for _, want := range []string{"2 etcd members", "agent1.yml:1: kube_proxy_mode: holds for the whole cluster"} {
		if !strings.Contains(warnings, want) {
			t.Errorf("%q is not in %s", want, warnings)
		}
	}
}

func BenchmarkTranslate5000Hosts(b *testing.B) {
	var hosts, vars strings.Builder
	hosts.WriteString(smallCluster)
	for i := range 5000 {
		fmt.Fprintf(&hosts, "node%d ansible_host=172.16.%d.%d ip='{{ ansible_host }}'\n", i, i/250, i%250+1)
	}
	vars.WriteString("kube_pods_subnet: 10.0.0.0/10\nnode_labels: {tier: gold}\n" +
		"containerd_registries: {docker.io: 'https://mirror.example.org'}\n")
	for i := range 120 { // as many as Kubespray's sample sets
		fmt.Fprintf(&vars, "ours_%d: true\n", i)
	}
	inv := load(b, files{"hosts": hosts.String(), "group_vars/all.yml": vars.String()})
	for b.Loop() {
		must(b, Translate(inv, Observed{}).Refusal())
	}
}
