package importer

import (
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// configLayers are the maps that 2.x merges into config.yaml, the weakest first.
var configLayers = []string{"cluster_rke2_config", "group_rke2_config", "host_rke2_config"}

// hostKeys are the keys that 1.x takes from variables of their own. It appends the lists to those of rke2_config.
var hostKeys = map[string]string{
	"node_ip": "node-ip", "node_name": "node-name", "bind_address": "bind-address", "advertise_address": "advertise-address",
	"node_external_ip": "node-external-ip", "cloud_provider_name": "cloud-provider-name",
	"node_labels": "node-label+", "node_taints": "node-taint+",
}

func (h *host) readRKE2Ansible() {
	h.put("rke2_channel", h.set("rke2_channel"))
	h.put("rke2_version", h.set("rke2_install_version", "install_rke2_version"))
	h.readTarball()
	if slices.ContainsFunc(h.nodes, func(n *host) bool { return n.set(configLayers...).asked }) {
		h.mergeLayers()
	} else {
		h.setKeys(h.fields(h.set("rke2_config")))
		for _, name := range sortedKeys(hostKeys) {
			h.setKey(hostKeys[name], h.set(name))
		}
	}
	h.putRegistration(h.set("rke2_kubernetes_api_server_host", "kubernetes_api_server_host"))

	// pathOf reads a variable that names a file, in the spelling of either release.
	pathOf := func(name string) value { return h.set("rke2_"+name, name) }
	if file := pathOf("registry_config_file_path"); h.asks(file) {
		h.put("rke2_registries", h.parseLines([]value{h.read(file)}))
	}
	if file := h.set("rke2_systemd_env_config_file_path"); h.asks(file) {
		text := h.read(file)
		h.putEnvironment(pick.Map(strings.Split(h.text(text), "\n"), func(line string) value { return text.with(line) }))
	}
	for _, policy := range [][2]string{{"audit_policy", "audit-policy"}, {"pod_security_admission", "pod-security-admission-config"}} {
		if file := h.forRole(pathOf(policy[0] + "_config_file_path")); h.server && h.asks(file) {
			h.addFile(file.with(tree{
				"dest": rke2.ConfigDir + "/" + policy[1] + ".yaml", "src": h.carry(file, "files", false), "mode": "0640", "restart": true,
			}))
		}
	}
	for _, name := range h.Role.Lookup("rke2_manifest_config_directory").Names {
		if folder := h.set(name); h.server && h.asks(folder) {
			h.addManifests(folder, false)
		}
	}
	h.noteLosses()
}

// mergeLayers follows 2.x: a later key replaces an earlier one, but a list goes ahead of the earlier list's other items.
func (h *host) mergeLayers() {
	merged := map[string]value{}
	for _, name := range configLayers {
		for key, later := range h.fields(h.set(name)) {
			if earlier, clash := merged[key]; clash && isList(h.open(earlier).data) && isList(h.open(later).data) {
				items := h.items(later)
				later = listOf(append(items, pick.Where(h.items(earlier), func(item value) bool {
					return !slices.ContainsFunc(items, func(other value) bool { return reflect.DeepEqual(item.data, other.data) })
				})...))
			}
			merged[key] = later
		}
	}
	h.setKeys(merged)
	for _, name := range append(sortedKeys(hostKeys), "rke2_config") {
		if v := h.set(name); !v.empty() {
			h.idle[name] = "Only 1.x of rke2-ansible reads it, and this inventory has the config maps of 2.x."
			h.note("%s: %s is left out. %s If the hosts run with it, 'drover plan' says what keeps that.", v.origin, name, h.idle[name])
		}
	}
}

var releaseURL = regexp.MustCompile(`^(https?://.+|drovertag.*)/([^/]+)/rke2\.linux-[^/]+\.tar\.gz$`)

func (h *host) readTarball() {
	if force := h.set("rke2_force_tarball_install"); h.on(force) || h.asks(h.set("rke2_install_local_tarball_path")) {
		h.put("rke2_install_method", join("tar", force))
	}
	tarball := h.follow(h.set("rke2_install_tarball_url", "rke2_tarball_url"))
	if !h.asks(tarball) {
		return
	}
	h.put("rke2_install_method", tarball.with("tar"))
	// The tarball decides the release, whatever another variable says.
	delete(h.out, "rke2_version")
	text, tags, _ := hideTags(tarball.data)
	if match := releaseURL.FindStringSubmatch(text); match != nil {
		version, _ := url.PathUnescape(h.text(tarball.with(restoreTags(match[2], tags)))) // a bad escape leaves no version
		if _, err := rke2.ParseVersion(version); err == nil {
			h.put("rke2_artifact_url", tarball.with(restoreTags(match[1], tags)))
			h.put("rke2_version", tarball.with(version))
			return
		}
	}
	h.note("%s: %s is not carried over, as it does not end in /VERSION/rke2.linux-ARCH.tar.gz. "+
		"The cluster keeps the release that it runs; for a mirror, set rke2_artifact_url.", tarball.origin, tarball.name)
}
