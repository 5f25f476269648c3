package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// ownedKeys are the keys of config.yaml that drover must decide or know of, each with the way to set it.
var ownedKeys = byWord(map[string]string{
	"server":                       "Use rke2_registration_address.",
	"token token-file":             "Use rke2_token.",
	"agent-token agent-token-file": "Use rke2_agent_token.",
	"node-name with-node-id node-name-from-cloud-provider-metadata": "Use kube_override_hostname.",
	"node-ip":        "Use ip and ip6.",
	"node-taint":     "Use node_taints.",
	"data-dir":       "Use rke2_data_dir.",
	"cluster-cidr":   "Use kube_pods_subnet.",
	"service-cidr":   "Use kube_service_addresses.",
	"cluster-dns":    "Use skydns_server.",
	"cluster-domain": "Use dns_domain.",
	"cni":            "Use kube_network_plugin.",
	"profile":        "Use rke2_profile, which also prepares the hosts.",
	"disable-etcd disable-apiserver disable-controller-manager disable-scheduler disable-agent": "A host's groups decide its role.",
	"datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile":                  "Use rke2_external_datastore.",
	"cluster-reset cluster-reset-restore-path":                                                  "It resets etcd at every start; remove it.",
	"disable-kube-proxy":      "Use kube_proxy_remove.",
	"ingress-controller":      "Use rke2_ingress_controller.",
	"private-registry":        "Use rke2_registries.",
	"config write-kubeconfig": "drover relies on RKE2's own paths; remove it.",
	"secrets-encryption":      "RKE2 always encrypts Secrets; remove it.",
})

// ownedFlags are the flags by which RKE2 wires a component into the cluster.
var ownedFlags = map[table.Sink][]string{
	table.APIServerArgs: strings.Fields(`etcd-servers etcd-cafile etcd-certfile etcd-keyfile secure-port client-ca-file cert-dir tls-cert-file
		tls-private-key-file service-cluster-ip-range service-account-signing-key-file kubelet-client-certificate kubelet-client-key
		proxy-client-cert-file proxy-client-key-file requestheader-client-ca-file encryption-provider-config`),
	table.ControllerManagerArgs: strings.Fields(`kubeconfig authentication-kubeconfig authorization-kubeconfig secure-port cluster-cidr
		service-cluster-ip-range root-ca-file service-account-private-key-file cluster-signing-cert-file cluster-signing-key-file
		node-cidr-mask-size`),
	table.SchedulerArgs: strings.Fields(`kubeconfig authentication-kubeconfig authorization-kubeconfig secure-port`),
	table.KubeProxyArgs: strings.Fields(`kubeconfig hostname-override cluster-cidr`),
	table.KubeletArgs: strings.Fields(
		`kubeconfig bootstrap-kubeconfig hostname-override node-ip client-ca-file tls-cert-file tls-private-key-file`),
	table.EtcdArgs: strings.Fields(`name data-dir initial-cluster initial-cluster-state initial-advertise-peer-urls advertise-client-urls
		listen-peer-urls listen-client-urls force-new-cluster`),
}

func byWord(groups map[string]string) map[string]string {
	each := map[string]string{}
	for group, text := range groups {
		for word := range strings.FieldsSeq(group) {
			each[word] = text
		}
	}
	return each
}

// checkFlag refuses a flag that RKE2 must own, or that is no flag at all.
func (r *reader) checkFlag(variable string, sink table.Sink, flag string) bool {
	switch {
	case flag == "" || strings.ContainsAny(flag, " \t\n="):
		r.refuse(variable, "%q is not a flag's name", flag).instead("Write one flag an item, as name=value.")
	case slices.Contains(ownedFlags[sink], flag):
		r.refuse(variable, "%s cannot take %s: RKE2 sets that flag itself, and the cluster depends on it", sink, flag).instead("Remove the flag.")
	default:
		return true
	}
	return false
}

// addRawConfig lays the rke2_*_config variables over a node's configuration. Among them a later key replaces
// an earlier one, and key+ appends to it. Their lists then add to those that drover has built.
func (t *translator) addRawConfig(r *reader, node *spec.Node) {
	layers := []string{"rke2_cluster_config", "rke2_agent_config", "rke2_host_config"}
	if node.Role.Server() {
		layers[1] = "rke2_server_config"
	}
	raw := rke2.Config{}
	for _, name := range layers {
		layer := r.entryOf(name)
		for _, field := range layer.keys() {
			key, appends := strings.CutSuffix(field, "+")
			known, exists := t.checkConfigKey(layer, key)
			if instead, owned := ownedKeys[key]; owned {
				layer.refuse("drover owns the key %s", key).instead(instead)
				continue
			}
			if !exists {
				continue
			}
			if known.ServerOnly && !node.Role.Server() {
				if name != "rke2_cluster_config" {
					layer.refuse("%s is a key of servers, which an agent would skip", key).instead("Move it to rke2_server_config.")
				}
				continue
			}
			data := layer.configValue(field, known)
			if list, isList := data.([]string); isList {
				layer.checkList(key, list)
				if appends {
					data = append(raw.List(key), list...)
				}
			}
			if raw[key] = data; data == nil {
				delete(raw, key)
			}
		}
	}
	for _, label := range raw.Words("node-label") {
		if key, _ := rke2.SplitFlag(label); slices.Contains(node.NullLabels, key) {
			r.refuse("node_labels", "%s is null, and node-label would bring it back at each start", key).instead("Take it out of one of them.")
		}
	}
	for key, data := range raw {
		if list, isList := data.([]string); isList {
			data = joinLists(key, node.Config.List(key), list)
		}
		node.Config[key] = data
	}
}

// joinLists appends the user's items to drover's. A flag of the user's replaces drover's flag of that name.
func joinLists(key string, ours, theirs []string) []string {
	if strings.HasSuffix(key, "-arg") {
		ours = slices.DeleteFunc(ours, func(flag string) bool {
			name, _ := rke2.SplitFlag(flag)
			return slices.ContainsFunc(theirs, func(other string) bool { otherName, _ := rke2.SplitFlag(other); return otherName == name })
		})
	}
	return appendNew(ours, theirs...)
}

// checkConfigKey refuses a key that the release would skip with only a warning.
func (t *translator) checkConfigKey(e entry, key string) (rke2.ConfigKey, bool) {
	known, exists := rke2.LookupConfigKey(key)
	if !exists {
		e.refuse("RKE2 has no key %q", key).instead(Suggest(key, rke2.ConfigKeyNames(), "'rke2 server --help' lists the keys."))
		return known, false
	}
	t.needRelease(e.r, e.variable, "the key "+key, known.Since)
	return known, true
}

// configValue reads a field as the type of a config key. It returns nil for an empty or bad one.
func (e entry) configValue(field string, key rke2.ConfigKey) any {
	if key.Secret {
		e.secret(field)
	}
	data := spelled(e.fields[field])
	switch key.Type {
	case rke2.KeyList:
		if text, isScalar := scalarText(data); isScalar && text != "" {
			data = []any{text} // its commas may belong to a flag's value
		}
		return entry{r: e.r, variable: e.variable, fields: tree{field: data}}.get(field, table.Words)
	case rke2.KeyString:
		if _, isText := data.(string); !isText && data != nil && field == "write-kubeconfig-mode" {
			e.refuse("YAML reads an unquoted %s as another number", field).instead(`Quote it, as in "0640".`)
			return nil
		}
	}
	kinds := map[rke2.KeyType]table.Type{rke2.KeyBool: table.Bool, rke2.KeyInt: table.Int, rke2.KeyDuration: table.Duration}
	return e.get(field, cmp.Or(kinds[key.Type], table.Text))
}

func (e entry) checkList(key string, items []string) {
	for _, item := range items {
		name, _ := rke2.SplitFlag(item)
		switch {
		case strings.HasSuffix(key, "-arg"):
			e.r.checkFlag(e.variable, table.Sink(key), name)
		case key == "node-label" && !kubeletMaySet(name):
			e.refuse("the kubelet exits when node-label holds %s", name).instead("Use node_labels, which are applied through the API.")
		}
	}
}

// kubeletMaySet follows the kubelet's rule for the labels that it registers with.
func kubeletMaySet(label string) bool {
	prefix, name, _ := strings.Cut(label, "/")
	under := func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) }
	return name == "" || !under("kubernetes.io") && !under("k8s.io") || under("kubelet.kubernetes.io") || under("node.kubernetes.io") ||
		slices.Contains(kubeletLabels, label)
}

var kubeletLabels = strings.Fields(
	`kubernetes.io/hostname kubernetes.io/arch kubernetes.io/os topology.kubernetes.io/region topology.kubernetes.io/zone
	beta.kubernetes.io/arch beta.kubernetes.io/os beta.kubernetes.io/instance-type
	failure-domain.beta.kubernetes.io/region failure-domain.beta.kubernetes.io/zone`)

// checkServersAgree compares the finished configurations, which raw keys may have set apart.
func (t *translator) checkServersAgree() {
	servers := t.cluster.Servers()
	t.cluster.Disabled = servers[0].Config.Words("disable")
	for _, key := range rke2.ConfigKeyNames() {
		if known, _ := rke2.LookupConfigKey(key); !known.Shared {
			continue
		}
		setOf := func(n *spec.Node) []string { return slices.Sorted(slices.Values(n.Config.Words(key))) }
		others := spec.Hosts(pick.Where(servers[1:], func(n *spec.Node) bool { return !slices.Equal(setOf(n), setOf(servers[0])) }))
		if len(others) > 0 {
			t.findings.add(Finding{
				Severity: Refusal, Origin: t.rawOrigin(key, append(others, servers[0].Host)),
				Reason:  "the servers must agree on the key " + key + ", but " + servers[0].Host + " differs from " + words.List(others),
				Instead: "Set it once, in rke2_server_config.",
			})
		}
	}
}

// rawOrigin finds the most specific line that gives one of the hosts that key.
func (t *translator) rawOrigin(key string, hosts []string) string {
	for _, name := range []string{"rke2_host_config", "rke2_server_config", "rke2_cluster_config"} {
		for _, host := range hosts {
			r := &reader{t: t, host: host}
			if layer := r.entryOf(name); layer.has(key) || layer.has(key+"+") {
				return r.get(name).origin
			}
		}
	}
	return ""
}
