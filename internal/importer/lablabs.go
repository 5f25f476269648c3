package importer

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory"
)

// roleDefaults holds the roles' defaults that decide something, or that users' templates commonly name.
var roleDefaults = map[table.RKE2Role]map[string]any{
	table.Lablabs: {
		"rke2_servers_group_name": "masters", "rke2_agents_group_name": "workers", "rke2_cluster_group_name": groupCluster,
		"rke2_type":   "{{ 'server' if rke2_servers_group_name in group_names else 'agent' if rke2_agents_group_name in group_names else '' }}",
		"rke2_api_ip": "{{ hostvars[groups[rke2_servers_group_name] | first].ansible_default_ipv4.address }}",

		"rke2_ha_mode": false, "rke2_ha_mode_keepalived": true, "rke2_ha_mode_kubevip": false, "rke2_api_private_port": int64(9345),
		"rke2_node_name": "{{ inventory_hostname }}", "rke2_data_path": rke2.DefaultDataDir, "rke2_architecture": "amd64",
		"rke2_cni": []any{"canal"}, "rke2_cluster_cidr": []any{"10.42.0.0/16"}, "rke2_service_cidr": []any{"10.43.0.0/16"},
		"rke2_ingress_controller": "ingress-nginx", "rke2_snapshotter": "{{ rke2_snapshooter }}", "rke2_snapshooter": "overlayfs",
		"rke2_cloud_provider_name": "external", "rke2_disable_cloud_controller": false, "disable_kube_proxy": false, "rke2_selinux": false,
		"rke2_debug": false, "rke2_cis_profile": "", "rke2_drain_node_during_upgrade": false, "rke2_channel": "stable",
		"rke2_disable": []any{}, "rke2_additional_sans": []any{}, "rke2_server_node_taints": []any{}, "rke2_agent_node_taints": []any{},
		"rke2_custom_registry_mirrors": []any{}, "rke2_custom_registry_configs": []any{},
	},
	table.RKE2Ansible: {"rke2_channel": "stable"},
}

// lablabsKeys are the keys that the role's template writes ahead of the options, and lablabsLateKeys those after them.
var (
	lablabsKeys = map[string]string{
		"bind-address": "rke2_bind_address", "agent-token": "rke2_agent_token", "token": "rke2_token", "data-dir": "rke2_data_path",
		"cni": "rke2_cni", "cluster-domain": "rke2_cluster_domain", "disable": "rke2_disable", "node-name": "rke2_node_name",
		"kube-apiserver-arg": "rke2_kube_apiserver_args", "node-label": "k8s_node_label", "snapshotter": "rke2_snapshotter",
		"etcd-snapshot-schedule-cron": "rke2_etcd_snapshot_schedule",
	}
	lablabsLateKeys = map[string]string{
		"kube-controller-manager-arg": "rke2_kube_controller_manager_arg", "kube-scheduler-arg": "rke2_kube_scheduler_arg",
		"kubelet-arg": "rke2_kubelet_arg", "kube-proxy-arg": "rke2_kube_proxy_arg", "kube-proxy-extra-mount": "rke2_kube_proxy_extra_mount",
		"cluster-cidr": "rke2_cluster_cidr", "service-cidr": "rke2_service_cidr", "ingress-controller": "rke2_ingress_controller",
	}
	// lablabsS3 gives the key of config.yaml, after etcd-s3-, for each field of rke2_etcd_snapshot_s3_options.
	lablabsS3 = map[string]string{
		"s3_endpoint": "endpoint", "endpoint_ca": "endpoint-ca", "skip_ssl_verify": "skip-ssl-verify", "access_key": "access-key",
		"secret_key": "secret-key", "bucket": "bucket", "region": "region", "folder": "folder", "proxy": "proxy", "insecure": "insecure",
		"timeout": "timeout", "s3_retention": "retention",
	}
)

func (h *host) readLablabs() {
	for _, name := range []string{"rke2_version", "rke2_channel", "rke2_channel_url", "rke2_artifact_url"} {
		h.put(name, h.set(name))
	}
	h.put("rke2_install_method", value{data: "tar"})
	drains := h.get("rke2_drain_node_during_upgrade")
	h.put("drain_nodes", drains.with(h.on(drains)))
	if first := h.nodes[0]; h == first && !h.has("rke2_version") {
		h.note("rke2_version is not set. The role's default is older than drover supports, so the cluster keeps the release that it runs.")
	}
	if !h.readOwnConfigTemplate() {
		h.readLablabsConfig()
	}
	if token := h.config["token"]; h.server && (token.data == nil || h.text(token) == "defaultSecret12345") {
		h.note("The inventory leaves the token at the role's default, which anybody can read. Run 'drover token rotate' after the takeover.")
	}
	h.readLablabsEndpoint()
	h.readLablabsRegistries()
	h.readKubeletConfig()
	h.putEnvironment(pick.Where(h.items(h.set("rke2_environment_options")), func(line value) bool {
		_, isMap := line.data.(tree) // the role writes NAME: value for it, which systemd skips
		return !isMap
	}))
	h.readLablabsManifests()
	h.noteLosses()
}

func (h *host) readLablabsConfig() {
	for key, name := range lablabsKeys {
		h.setKey(key, h.pasted(h.get(name)))
	}
	if !h.config["snapshotter"].asked {
		h.take("snapshotter") // the role's default is RKE2's
	}
	h.setKey("node-taint",
		h.forRole(h.pasted(h.get(map[bool]string{true: "rke2_server_node_taints", false: "rke2_agent_node_taints"}[h.server]))))
	names := []value{{data: "cluster.local"}}
	if h.has("rke2_api_ip") {
		names = append(names, h.set("rke2_api_ip"))
	}
	h.setKey("tls-san", h.concat(listOf(names), h.pasted(h.get("rke2_additional_sans"))))
	if profile := h.get("rke2_cis_profile"); strings.Contains(h.text(profile), "cis") {
		h.setKey("profile", profile)
	}
	if s3 := h.set("rke2_etcd_snapshot_s3_options"); !s3.empty() {
		h.setKey("etcd-s3", s3.with(true))
		for field, v := range h.fields(s3) {
			if key := lablabsS3[field]; key != "" {
				h.setKey("etcd-s3-"+key, v)
			}
		}
	}
	h.setSwitch("disable-kube-proxy", "disable_kube_proxy")
	h.readOptions(h.forRole(h.set(map[bool]string{true: "rke2_server_options", false: "rke2_agent_options"}[h.server])))
	for _, key := range sortedKeys(lablabsLateKeys) {
		name := lablabsLateKeys[key]
		switch option, clash := h.config[key]; {
		case !clash:
			h.setKey(key, h.pasted(h.get(name)))
		case h.has(name):
			h.note("%s: %s in %s has no effect, since the role writes %s after it.", option.origin, key, option.name, name)
			h.setKey(key, h.pasted(h.get(name)))
		case h.get(name).data != nil:
			h.note("%s: %s in %s is carried over. Newer releases of the role override it with their default of %s: check which one runs.",
				option.origin, key, option.name, name)
		}
	}
	h.setSwitch("debug", "rke2_debug")
	// Unset, drover would turn it on wherever SELinux enforces.
	if !h.setSwitch("selinux", "rke2_selinux") && h.has("rke2_selinux") && h.config["selinux"].empty() {
		h.setKey("selinux", h.set("rke2_selinux").with(false))
	}
	if provider := h.get("rke2_cloud_provider_name"); h.setSwitch("disable-cloud-controller",
		"rke2_disable_cloud_controller") && h.asks(provider) {
		h.setKey("cloud-provider-name", join(provider.data, provider, h.get("rke2_disable_cloud_controller")))
	}
}

func (h *host) setSwitch(key, name string) bool {
	v := h.get(name)
	if _, err := h.render(v); errors.Is(err, inventory.ErrNeedsFacts) {
		h.setKey(key, v) // the host will tell
		return false
	}
	if !h.on(v) {
		return false
	}
	if _, isTemplate := v.data.(inventory.Template); !isTemplate {
		v.data = true
	}
	h.setKey(key, v)
	return true
}

// pasted reads a value as RKE2 does once the role has pasted it into YAML without quotes.
func (h *host) pasted(v value) value {
	if !v.asked {
		return h.follow(v)
	}
	return v.with(mapLeaves(v.data, func(leaf any) any {
		if text, tags, ok := hideTags(leaf); ok && text != "" && strings.ContainsAny(text[:1], `"'[`) {
			if data, err := parseYAML(text, tags); err == nil {
				return data
			}
		}
		return leaf
	}))
}

// readOptions takes the items of rke2_server_options or rke2_agent_options: lines of config.yaml, or maps of its keys.
func (h *host) readOptions(options value) {
	var lines []value
	flush := func() {
		if len(lines) > 0 {
			h.setKeys(h.fields(h.parseLines(lines)))
		}
		lines = nil
	}
	for _, item := range h.items(options) {
		if _, isMap := item.data.(tree); isMap {
			flush()
			h.setKeys(h.fields(h.pasted(item)))
			continue
		}
		// A key has its own text, so that one line from a vault does not take the others there.
		if text, _, _ := hideTags(item.data); text == "" || !strings.ContainsAny(text[:1], " -#") {
			flush()
		}
		lines = append(lines, item)
	}
	flush()
}

// ownTemplate gives the text of a template that replaces one of the role's.
func (h *host) ownTemplate(name, usual string) (value, bool) {
	v := h.set(name)
	if v.empty() {
		return v, false
	}
	if _, err := h.find(v); err != nil && h.text(v) == usual {
		return v, false
	}
	text := h.read(v)
	content, _ := text.data.(string)
	return text.with(inventory.Template(content)), true
}

func (h *host) readOwnConfigTemplate() bool {
	template, own := h.ownTemplate("rke2_config", "templates/config.yaml.j2")
	if !own {
		return false
	}
	keys := h.fields(h.parseLines([]value{template}))
	h.setKeys(keys)
	return len(keys) > 0
}

func (h *host) readLablabsEndpoint() {
	address, shared := h.set("rke2_api_ip"), h.on(h.get("rke2_ha_mode"))
	// Without HA, an address that only the hosts can tell is a server's own.
	if !address.empty() && !h.isServer(address) && (shared || h.text(address) != "") {
		h.put("loadbalancer_apiserver", address.with(tree{"address": address.data}))
		h.put("rke2_registration_address", address)
	}
	if private := h.set("rke2_api_private_ip"); !private.empty() {
		delete(h.out, "rke2_registration_address")
		h.putRegistration(private)
	}
	if !address.asked && h == h.nodes[0] && h.config["node-ip"].data != nil && h.config["tls-san"].data != nil {
		// RKE2 puts only node-ip into the certificate by itself.
		h.setKey("tls-san+", value{data: inventory.Template("{{ ansible_default_ipv4.address }}"), ofHost: true})
	}
	holder := ""
	switch {
	case shared && h.on(h.get("rke2_ha_mode_keepalived")):
		holder = "rke2_ha_mode_keepalived"
	case shared && h.on(h.get("rke2_ha_mode_kubevip")):
		holder = "rke2_ha_mode_kubevip"
	}
	for name, setting := range map[string]string{
		"rke2_ha_mode_keepalived": "rke2_apiserver_dest_port", "rke2_ha_mode_kubevip": "rke2_interface",
	} {
		if name == holder {
			h.note("%s is not carried over. %s", name, h.Role.Lookup(name).Why)
			continue
		}
		for _, idle := range append([]string{name}, h.Role.Lookup(setting).Names...) {
			h.idle[idle] = "The role does not set up " + strings.TrimPrefix(name, "rke2_ha_mode_") + " here."
		}
	}
}

func (h *host) readLablabsRegistries() {
	mirrors, configs := map[string]value{}, map[string]value{}
	for _, item := range h.items(h.get("rke2_custom_registry_mirrors")) {
		fields, mirror := h.fields(item), map[string]value{}
		if endpoint := fields["endpoint"]; !endpoint.empty() {
			mirror["endpoint"] = endpoint
		}
		if rewrite := fields["rewrite"]; !rewrite.empty() {
			if _, isMap := rewrite.data.(tree); !isMap {
				rewrite = h.parseLines([]value{rewrite})
			}
			mirror["rewrite"] = rewrite
		}
		name, entry := h.key(fields["name"]), mapOf(mirror)
		mirrors[h.text(name)] = join(entry.data, item, name, entry)
	}
	for _, item := range h.items(h.get("rke2_custom_registry_configs")) {
		fields := h.fields(item)
		name := h.key(h.pasted(fields["endpoint"]))
		configs[h.text(name)] = join(fields["config"].data, item, name)
	}
	if len(mirrors)+len(configs) == 0 {
		return
	}
	if template, own := h.ownTemplate("rke2_custom_registry_path", "templates/registries.yaml.j2"); own {
		h.put("rke2_registries", h.parseLines([]value{template}))
		return
	}
	registries := map[string]value{}
	for key, entries := range map[string]map[string]value{"mirrors": mirrors, "configs": configs} {
		if delete(entries, ""); len(entries) > 0 {
			registries[key] = mapOf(entries)
		}
	}
	h.put("rke2_registries", mapOf(registries))
}

// key computes a value that becomes a key, since no key is rendered.
func (h *host) key(v value) value {
	if _, plain := v.data.(string); plain || v.data == nil {
		return v
	}
	return h.computed(v)
}

// readKubeletConfig keeps the file that the flag names, and has drover's drop-in, which the kubelet reads later, say the same.
func (h *host) readKubeletConfig() {
	const path = rke2.ConfigDir + "/kubelet-config.yaml"
	config := h.set("rke2_kubelet_config")
	if config.empty() {
		return
	}
	if !slices.ContainsFunc(h.peek(h.config["kubelet-arg"]), func(flag string) bool { return strings.HasSuffix(flag, "config="+path) }) {
		h.idle["rke2_kubelet_config"] = "No kubelet argument names " + path + ", so the kubelet does not read it."
		return
	}
	h.put("kubelet_config_extra_args", config)
	h.addFile(config.with(tree{"dest": path, "mode": "0600", "restart": true, "content": newTemplate(
		"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n{{ kubelet_config_extra_args | to_nice_yaml(indent=2) }}")}))
}

func (h *host) readLablabsManifests() {
	for _, pod := range h.items(h.set("rke2_static_pods")) {
		h.carry(pod, "files/static-pods", false)
	}
	if !h.server {
		return
	}
	for _, manifest := range h.items(h.set("rke2_custom_manifests")) {
		h.addManifests(manifest, true)
	}
	for _, chart := range [][2]string{{"rke2_ingress_nginx_values", "ingress-nginx"}, {"rke2_traefik_values", "traefik"}} {
		if values := h.set(chart[0]); h.asks(values) {
			h.addAddon(values, tree{"name": chart[1] + "-values", "chart_config": "rke2-" + chart[1], "values": values.data})
		}
	}
}

// noteLosses has the report name each variable that asks for something, and is not carried over.
func (h *host) noteLosses() {
	for _, name := range sortedKeys(h.written) {
		// What holds the shared address has a note of its own, which stands for its settings.
		ofAddress := strings.HasPrefix(name, "rke2_ha_mode_") || slices.Contains(table.Lablabs.Lookup("rke2_interface").Names, name)
		if variable := h.fateOf(name); variable.Fate == table.NotCarriedOver && !ofAddress {
			h.note("%s: %s is not carried over. %s", variable.Origin, name, variable.Note)
		}
	}
}
