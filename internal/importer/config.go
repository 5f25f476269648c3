package importer

import (
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

// setKey follows RKE2: a later key replaces an earlier one, and key+ appends to it.
func (h *host) setKey(key string, v value) {
	key, appends := strings.CutSuffix(key, "+")
	known, exists := rke2.LookupConfigKey(key)
	switch {
	case v.empty():
		if v.asked && !appends {
			delete(h.config, key)
		}
	case !exists:
		h.note("%s: the key %s of %s is left out, as RKE2 has no such key and skips it.", v.origin, key, v.name)
	case known.ServerOnly && !h.server:
	case appends:
		h.config[key] = h.concat(h.config[key], v)
	default:
		if whole, isNumber := v.data.(int64); isNumber && known.Type == rke2.KeyString {
			v.data = strconv.FormatInt(whole, 10) // so RKE2 reads a mode such as 0644, too
		}
		h.config[key] = v
	}
}

func (h *host) setKeys(keys map[string]value) {
	for _, key := range sortedKeys(keys) {
		h.setKey(key, keys[key])
	}
}

// concat joins two lists. A list that is one expression stays a template.
func (h *host) concat(a, b value) value {
	operand := func(v value) (string, bool) {
		text, tags, _ := hideTags(v.data)
		if rendered, _ := h.render(v); len(tags) != 1 || standIn.FindString(text) != text || !isList(rendered.data) {
			return "", false
		}
		return strings.TrimSpace(tags[0][2 : len(tags[0])-2]), true
	}
	if a.empty() {
		return b
	}
	items := h.items(a)
	if expr, is := operand(b); is && !slices.ContainsFunc(items, needsEscapes) {
		quoted := pick.Map(items, func(item value) string { return "'" + h.text(item) + "'" })
		return join(inventory.Template("{{ ["+strings.Join(quoted, ", ")+"] + ("+expr+") }}"), a, b)
	}
	return listOf(append(items, h.items(b)...))
}

func needsEscapes(v value) bool {
	text, plain := v.data.(string)
	return !plain || strings.ContainsAny(text, `'\`)
}

// take removes a key, to translate it.
func (h *host) take(key string) value {
	v := h.config[key]
	delete(h.config, key)
	return v
}

// plainKeys are the keys whose value is that of a variable.
var plainKeys = map[string]string{
	"agent-token": "rke2_agent_token", "cluster-domain": "dns_domain", "ingress-controller": "rke2_ingress_controller",
	"disable-kube-proxy": "kube_proxy_remove", "protect-kernel-defaults": "kubelet_protect_kernel_defaults", "node-taint": "node_taints",
	"etcd-snapshot-schedule-cron": "rke2_etcd_snapshot_schedule_cron", "etcd-snapshot-retention": "rke2_etcd_snapshot_retention",
	"etcd-snapshot-compress": "rke2_etcd_snapshot_compress", "tls-san": "supplementary_addresses_in_ssl_keys",
	"node-name": "kube_override_hostname",
}

// translateConfig moves the keys that have a variable into that. The others are left for the raw maps.
func (h *host) translateConfig() {
	for _, key := range []string{"tls-san", "node-taint"} {
		if v := h.config[key]; !v.empty() && !isList(v.data) && !isTemplate(v.data) {
			h.config[key] = listOf(h.words(v))
		}
	}
	for key, name := range plainKeys {
		h.put(name, h.take(key))
	}
	// An agent's token is the servers' one, or their agent-token.
	if token := h.take("token"); h.server {
		h.put("rke2_token", token)
	}
	if dir := h.take("data-dir"); h.text(dir) != rke2.DefaultDataDir {
		h.put("rke2_data_dir", dir)
	}
	if profile := h.take("profile"); strings.HasPrefix(h.text(profile), "cis-") {
		h.put("rke2_profile", profile.with("cis"))
	} else {
		h.put("rke2_profile", profile)
	}
	if server := h.take("server"); !server.empty() {
		text, tags, _ := hideTags(server.data)
		if address, err := url.Parse(text); err == nil && address.Hostname() != "" {
			h.putRegistration(server.with(restoreTags(address.Hostname(), tags)))
		}
	}
	h.noEtcd, h.noAPI = h.on(h.take("disable-etcd")), h.on(h.take("disable-apiserver"))
	h.translateNetwork()
	h.translateLabels()
	h.translateFlags()
	h.translateStores()
	h.dropOwnedKeys()
}

func isTemplate(data any) bool { _, is := data.(inventory.Template); return is }

func hasTemplate(data any) (found bool) {
	mapLeaves(data, func(leaf any) any { found = found || isTemplate(leaf); return nil })
	return found
}

// isServer reports whether an address is, as far as the inventory tells, that of a server itself.
func (h *host) isServer(address value) bool {
	text := h.text(address)
	return text != "" && slices.ContainsFunc(h.nodes, func(n *host) bool {
		return n.server && (text == n.name || text == n.text(n.set("ansible_host", "ansible_ssh_host")) || text == n.text(n.set("node_ip")))
	})
}

func (h *host) putRegistration(address value) {
	if h.asks(address) && !h.isServer(address) {
		h.put("rke2_registration_address", address)
	}
}

func (h *host) translateNetwork() {
	for key, names := range map[string][2]string{
		"node-ip": {"ip", "ip6"}, "cluster-dns": {"skydns_server", "rke2_cluster_dns_ipv6"},
		"cluster-cidr": {"kube_pods_subnet", "kube_pods_subnet_ipv6"}, "service-cidr": {"kube_service_addresses", "kube_service_addresses_ipv6"},
	} {
		words := h.words(h.take(key))
		for _, word := range words {
			template, _ := word.data.(inventory.Template)
			text := h.text(word)
			// The DNS address of an IPv6-only cluster is its first.
			if v6 := strings.Contains(text, ":") || text == "" && strings.Contains(string(template), "ipv6"); v6 &&
				(key != "cluster-dns" || len(words) > 1) {
				h.put(names[1], word)
			} else {
				h.put(names[0], word)
			}
		}
	}
	for _, plugin := range h.words(h.take("cni")) {
		switch h.text(plugin) {
		case "multus":
			h.put("kube_network_plugin_multus", plugin.with(true))
		case "none":
			h.put("kube_network_plugin", plugin.with("cni"))
		default:
			h.put("kube_network_plugin", plugin)
		}
	}
}

// translateLabels leaves the key as it is where a label's name is not plain text.
func (h *host) translateLabels() {
	all, labels := h.config["node-label"], map[string]value{}
	if !isList(h.follow(all).data) {
		return
	}
	for _, label := range h.words(all) {
		text, tags, ok := hideTags(label.data)
		name, rest, _ := strings.Cut(text, "=")
		if !ok || standIn.MatchString(name) {
			return
		}
		labels[name] = label.with(restoreTags(rest, tags))
	}
	h.take("node-label")
	h.put("node_labels", mapOf(labels))
}

// translateFlags sets the variables whose defaults would otherwise stand beside a component's flags.
func (h *host) translateFlags() {
	const manager, anyFamily = "kube-controller-manager-arg", "node-cidr-mask-size"
	prefix := "kube_network_node_prefix"
	if h.out["kube_pods_subnet"].empty() && !h.out["kube_pods_subnet_ipv6"].empty() {
		prefix += "_ipv6"
	}
	for _, f := range [][3]string{
		{"kube-proxy-arg", "proxy-mode", "kube_proxy_mode"}, {"kubelet-arg", "v", "kube_log_level"}, {manager, anyFamily, prefix},
		{manager, anyFamily + "-ipv4", "kube_network_node_prefix"}, {manager, anyFamily + "-ipv6", "kube_network_node_prefix_ipv6"},
	} {
		isFlag := func(text string) bool { name, _ := rke2.SplitFlag(text); return name == f[1] }
		if !slices.ContainsFunc(h.peek(h.config[f[0]]), isFlag) {
			continue
		}
		var others []value
		for _, item := range h.items(h.take(f[0])) {
			if !isFlag(h.text(item)) {
				others = append(others, item)
				continue
			}
			text, tags, _ := hideTags(item.data)
			if !isFlag(text) {
				item = h.computed(item)
				text, tags = h.text(item), nil
			}
			_, setting := rke2.SplitFlag(text)
			if item.data = restoreTags(setting, tags); !isTemplate(item.data) {
				item.data = number(setting)
			}
			h.put(f[2], item)
		}
		h.setKey(f[0], listOf(others))
	}
}

func (h *host) translateStores() {
	gather := func(prefix string) value {
		fields := map[string]value{}
		for _, key := range sortedKeys(h.config) {
			if field, found := strings.CutPrefix(key, prefix); found {
				fields[strings.ReplaceAll(field, "-", "_")] = h.take(key)
			}
		}
		return mapOf(fields)
	}
	h.put("rke2_external_datastore", gather("datastore-"))
	if h.on(h.config["etcd-s3"]) {
		h.take("etcd-s3")
		h.put("rke2_etcd_s3", gather("etcd-s3-"))
	}
}

// dropOwnedKeys removes the keys that no inventory of drover's can set.
func (h *host) dropOwnedKeys() {
	// drover reads the tokens from the hosts, and the groups say the rest.
	for key := range strings.FieldsSeq("token-file agent-token-file secrets-encryption disable-controller-manager disable-scheduler") {
		h.take(key)
	}
	for key, usual := range map[string]string{
		"private-registry": rke2.RegistriesPath, "write-kubeconfig": rke2.KubeconfigPath, "config": rke2.ConfigPath,
		"with-node-id": "false", "node-name-from-cloud-provider-metadata": "false", "disable-agent": "false", "cluster-reset": "false",
		"cluster-reset-restore-path": "",
	} {
		if v := h.take(key); !v.empty() && h.text(v) != usual {
			h.note("%s: the key %s of %s is not carried over, as drover cannot keep it. Take it off the hosts first.", v.origin, key, v.name)
		}
	}
}

// shareClusterVariables gives all nodes one value of each variable that holds for the whole cluster: that of the first server to ask.
func (im *importer) shareClusterVariables() {
	shared, askers := map[string]value{}, map[string]*host{}
	for _, h := range im.nodes {
		for _, name := range sortedKeys(h.out) {
			v := h.out[name]
			switch first, seen := shared[name]; {
			case table.Lookup(name).Scope != table.ClusterWide:
			case !seen || v.asked && !first.asked:
				shared[name], askers[name] = v, h
			case v.asked && !reflect.DeepEqual(v.data, first.data):
				im.note("%s and %s differ in what becomes %s, which holds for the whole cluster. It has the value of the first.",
					askers[name].name, h.name, name)
			}
		}
	}
	for _, name := range []string{"kube_proxy_mode", "rke2_profile"} {
		if others := pick.Where(im.nodes, func(h *host) bool { return h.out[name].empty() }); len(others) > 0 && shared[name].asked {
			im.note("%s holds for the whole cluster, so the takeover also gives it to %s, unlike the role.",
				name, words.List(pick.Map(others, func(h *host) string { return h.name })))
		}
	}
	for name, v := range shared {
		// A template of the servers' may name variables that only they have.
		serversOnly := askers[name].server && hasTemplate(v.data) && v.asked && (v.ofHost || v.group != groupAll)
		v.group, v.ofHost = map[bool]string{false: groupAll, true: im.serversGroup}[serversOnly], false
		for _, h := range im.nodes {
			if h.out[name] = v; serversOnly && !h.server {
				delete(h.out, name)
			}
		}
	}
}

// splitRawConfig puts each remaining key into the widest map that is right for it.
func (im *importer) splitRawConfig() {
	servers := pick.Where(im.nodes, func(h *host) bool { return h.server })
	agents := im.nodes[len(servers):]
	for _, layer := range []struct {
		name, group string
		hosts       []*host
	}{
		{"rke2_cluster_config", groupAll, im.nodes}, {"rke2_server_config", im.serversGroup, servers},
		{"rke2_agent_config", im.agentsGroup, agents},
	} {
		if len(layer.hosts) == 0 {
			continue
		}
		keys := map[string]value{}
		for key, v := range layer.hosts[0].config {
			known, _ := rke2.LookupConfigKey(key)
			// What was set for a smaller group stays with it, even if that has all the hosts for now.
			fits := func(other value) bool {
				wide := !other.ofHost && slices.Contains([]string{"", groupAll, groupCluster, layer.group}, other.group)
				return reflect.DeepEqual(v.data, other.data) && other.vault == v.vault && (wide || known.Shared || im.isAbove(other.group, layer.group))
			}
			if (layer.group != groupAll || !known.ServerOnly) && !slices.ContainsFunc(layer.hosts, func(h *host) bool {
				return !fits(h.config[key])
			}) {
				keys[key] = v
			}
		}
		raw := mapOf(keys)
		raw.group, raw.ofHost, raw.asked = layer.group, false, true
		for _, h := range layer.hosts {
			for key := range keys {
				h.take(key)
			}
			h.put(layer.name, raw)
		}
	}
	for _, h := range im.nodes {
		h.put("rke2_host_config", mapOf(h.config))
	}
}

// isAbove reports whether a group has the servers' group as a child, and the role's group or both.
func (im *importer) isAbove(group, roleGroup string) bool {
	_, children := im.Inventory.Members(group)
	return slices.Contains(children, roleGroup) || slices.Contains(children, im.serversGroup) && slices.Contains(children, im.agentsGroup)
}
