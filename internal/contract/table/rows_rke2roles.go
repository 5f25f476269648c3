package table

import (
	"slices"
	"strings"
	"sync"
)

// RKE2Role is one of the Ansible roles for RKE2, whose inventories drover imports.
type RKE2Role string

const (
	Lablabs     RKE2Role = "lablabs"
	RKE2Ansible RKE2Role = "rke2-ansible"
)

// RKE2Roles lists them all.
var RKE2Roles = []RKE2Role{Lablabs, RKE2Ansible}

// Title names the role in a sentence.
func (r RKE2Role) Title() string {
	return map[RKE2Role]string{Lablabs: "the lablabs role", RKE2Ansible: "rke2-ansible"}[r]
}

// Groups gives the role's usual groups.
func (r RKE2Role) Groups() (servers, agents string) {
	if r == Lablabs {
		return "masters", "workers"
	}
	return "rke2_servers", "rke2_agents"
}

// Fate says what an import makes of a role's variable.
type Fate string

const (
	Translated     Fate = "translated"
	WithoutEffect  Fate = "no_effect"
	NotCarriedOver Fate = "not_carried_over"
)

// RoleVariable answers for some of a role's variables.
type RoleVariable struct {
	Names []string
	Fate  Fate
	// Becomes lists drover's variables or groups for one that is translated. Why gives the reason, or what else there is to know.
	Becomes []string
	Why     string

	// harmless ones lose nothing where they stay in an inventory of drover's. For others that holds of the values in usual.
	harmless bool
	usual    []string
}

func becomes(names, targets, why string) RoleVariable {
	return RoleVariable{Names: strings.Fields(names), Fate: Translated, Becomes: strings.Fields(targets), Why: why}
}

func idle(names, why string) RoleVariable {
	return RoleVariable{Names: strings.Fields(names), Fate: WithoutEffect, Why: why, harmless: true}
}

func leftBehind(names, why string) RoleVariable {
	return RoleVariable{Names: strings.Fields(names), Fate: NotCarriedOver, Why: why}
}

// kept variables are drover's too, with the same meaning.
func kept(names string) RoleVariable {
	return RoleVariable{Names: strings.Fields(names), Fate: Translated}
}

func (v RoleVariable) accepted() RoleVariable { v.harmless = true; return v }

func (v RoleVariable) unless(value string) RoleVariable { v.usual = []string{value}; return v }

// IsUsual reports whether a value is the role's default, which drover has too.
func (v RoleVariable) IsUsual(text string) bool { return slices.Contains(v.usual, text) }

// Answer says what an import does with the variable.
func (v RoleVariable) Answer() string {
	switch {
	case v.Fate != Translated:
		return v.Why
	case v.Becomes == nil:
		return "It keeps its name."
	}
	return strings.TrimSpace("It becomes " + strings.Join(v.Becomes, ", ") + ". " + v.Why)
}

const (
	anyRawConfig = "rke2_cluster_config rke2_server_config rke2_agent_config rke2_host_config"
	ownedKeys    = "A key that drover owns, such as cni or token, becomes its variable."
	staysAddon   = "The add-on is not enabled, since the role's file on the server owns the objects until you take them over."
	waitsItself  = "drover waits for each node, and for the packaged charts, by itself."
	roleInternal = "The role computes it for its own tasks."
)

var lablabsVariables = []RoleVariable{
	kept("rke2_version rke2_channel rke2_channel_url rke2_artifact_url rke2_token rke2_agent_token rke2_ingress_controller"),
	becomes("rke2_type rke2_servers_group_name rke2_agents_group_name rke2_cluster_group_name", "kube_control_plane etcd kube_node",
		"Those are groups.").accepted(),
	becomes("rke2_cni", "kube_network_plugin", ""),
	becomes("rke2_cluster_cidr", "kube_pods_subnet", ""),
	becomes("rke2_service_cidr", "kube_service_addresses", ""),
	becomes("rke2_cluster_domain", "dns_domain", ""),
	becomes("rke2_node_name", "kube_override_hostname", ""),
	becomes("rke2_data_path", "rke2_data_dir", "").unless("/var/lib/rancher/rke2"),
	becomes("rke2_api_ip rke2_ha_mode", "loadbalancer_apiserver rke2_registration_address",
		"The address of a server itself only goes into the certificates."),
	becomes("rke2_api_private_ip", "rke2_registration_address", ""),
	becomes("rke2_additional_sans", "supplementary_addresses_in_ssl_keys", ""),
	becomes("k8s_node_label", "node_labels", ""),
	becomes("rke2_server_node_taints rke2_agent_node_taints", "node_taints", ""),
	becomes("disable_kube_proxy", "kube_proxy_remove", ""),
	becomes("rke2_cis_profile", "rke2_profile", ""),
	becomes("rke2_etcd_snapshot_schedule", "rke2_etcd_snapshot_schedule_cron", ""),
	becomes("rke2_etcd_snapshot_s3_options", "rke2_etcd_s3", "Its snapshot_name is left out: 'drover snapshot restore' restores."),
	becomes("rke2_custom_registry_mirrors rke2_custom_registry_configs", "rke2_registries", ""),
	becomes("rke2_custom_registry_path", "rke2_registries", "").unless("templates/registries.yaml.j2"),
	becomes("rke2_config", anyRawConfig, ownedKeys),
	becomes("rke2_server_options rke2_agent_options", anyRawConfig, ownedKeys),
	becomes("rke2_disable rke2_kube_apiserver_args rke2_kube_controller_manager_arg rke2_kube_scheduler_arg rke2_disable_cloud_controller",
		"rke2_server_config", ""),
	becomes("rke2_kubelet_arg rke2_kube_proxy_arg rke2_kube_proxy_extra_mount rke2_bind_address rke2_debug rke2_selinux",
		"rke2_cluster_config", ""),
	becomes("rke2_cloud_provider_name", "rke2_cluster_config", "It counts with rke2_disable_cloud_controller.").accepted(),
	becomes("rke2_snapshotter rke2_snapshooter", "rke2_cluster_config", "").unless("overlayfs"),
	becomes("rke2_kubelet_config", "kubelet_config_extra_args", "It counts where a kubelet argument names the role's file."),
	becomes("rke2_environment_options", "http_proxy https_proxy no_proxy rke2_files", ""),
	becomes("rke2_custom_manifests rke2_ingress_nginx_values rke2_traefik_values", "rke2_addons", staysAddon),
	becomes("rke2_drain_node_during_upgrade", "drain_nodes", "").accepted(),

	leftBehind("rke2_ha_mode_keepalived", "keepalived keeps running and holds the address, but drover sets it up on no new server."),
	leftBehind("rke2_ha_mode_kubevip", "The role's kube-vip keeps running as it is, also on new servers. "+
		"To change to drover's, delete its manifests and objects first, and set kube_vip_enabled."),
	leftBehind("rke2_api_cidr rke2_api_port rke2_interface rke2_loadbalancer_ip_range rke2_kubevip_args rke2_kubevip_arp_enable "+
		"rke2_kubevip_cloud_controller_resources rke2_kubevip_cloud_provider_enable rke2_kubevip_cloud_provider_image rke2_kubevip_cp_enable "+
		"rke2_kubevip_cp_namespace rke2_kubevip_daemonset_resources rke2_kubevip_ddns_enable rke2_kubevip_image rke2_kubevip_ipvs_lb_enable "+
		"rke2_kubevip_leaderelection_enable rke2_kubevip_leaseduration rke2_kubevip_loglevel rke2_kubevip_metrics_port "+
		"rke2_kubevip_renewdeadline rke2_kubevip_retryperiod rke2_kubevip_service_election_enable rke2_kubevip_svc_enable "+
		"rke2_kubevip_upnp_enable", "It is a setting of the role's kube-vip, which keeps running as it is.").accepted(),
	leftBehind("rke2_apiserver_dest_port", "It is a setting of the role's keepalived, which keeps running as it is.").accepted(),
	leftBehind("rke2_api_private_port", "Nodes join on port 9345, so the registration address must forward that.").unless("9345"),
	leftBehind("rke2_static_pods", "The pods stay on their hosts, but drover puts none on a new host. Make each a DaemonSet in rke2_addons."),
	leftBehind("rke2_airgap_mode", "The role's artifacts are laid out otherwise. "+
		"If the hosts cannot download, fill a folder with 'drover release download', and set rke2_artifact_dir."),
	leftBehind("rke2_airgap_copy_additional_tarballs", "The images stay on their hosts. Serve them from a registry for new ones."),
	leftBehind("rke2_conditional_image_imports", "The cache stays on its hosts, and a new host imports its images at each start.").accepted(),
	leftBehind("rke2_drain_additional_args", "drover drains through the API; see drain_pod_selector and drain_timeout.").accepted(),
	leftBehind("rke2_allow_downgrade", "drover never downgrades; 'drover snapshot restore' goes back.").accepted(),
	leftBehind("rke2_server_taint rke_type rke_kubelet_arg rke2_graceful_upgrade rke2_group_name_cluster rke2_group_name_master "+
		"rke2_ingress_nginx_default_certificate", "The role has retired it. If the hosts run with it, 'drover plan' says what keeps that."),

	idle("rke2_airgap_implementation rke2_airgap_copy_sourcepath rke2_artifact rke2_artifact_path rke2_artifact_fetch_timeout "+
		"rke2_tarball_images_path rke2_install_bash_url rke2_install_script_dir rke2_architecture",
		"drover downloads and installs a release itself, for each host's architecture."),
	idle("rke2_etcd_snapshot_file rke2_etcd_snapshot_source_dir rke2_etcd_snapshot_destination_dir",
		"It restores a snapshot on the role's first run only; 'drover snapshot restore' does that."),
	idle("rke2_download_kubeconf rke2_download_kubeconf_file_name rke2_download_kubeconf_path",
		"converge always saves admin.conf in artifacts_dir, and 'drover kubeconfig' writes it where you say."),
	idle("rke2_wait_for_all_pods_to_be_ready rke2_wait_for_all_pods_to_be_healthy rke2_wait_for_all_pods_to_be_healthy_args", waitsItself),
	idle("rke2_method rke2_service_name rke2_restart_needed rke2_bin_path", roleInternal),
}

// rke2AnsibleVariables has the names of 2.x, each followed by that of 1.x.
var rke2AnsibleVariables = []RoleVariable{
	kept("rke2_channel node_taints node_labels"),
	becomes("rke2_install_version install_rke2_version", "rke2_version", ""),
	becomes("cluster_rke2_config group_rke2_config host_rke2_config rke2_config", anyRawConfig, ownedKeys),
	becomes("rke2_kubernetes_api_server_host kubernetes_api_server_host", "rke2_registration_address",
		"The address of a server itself is left out."),
	becomes("node_ip", "ip", ""),
	becomes("node_name", "kube_override_hostname", ""),
	becomes("bind_address advertise_address node_external_ip cloud_provider_name", "rke2_host_config", ""),
	becomes("rke2_registry_config_file_path registry_config_file_path", "rke2_registries", ""),
	becomes("rke2_audit_policy_config_file_path audit_policy_config_file_path "+
		"rke2_pod_security_admission_config_file_path pod_security_admission_config_file_path", "rke2_files", ""),
	becomes("rke2_systemd_env_config_file_path", "http_proxy https_proxy no_proxy rke2_files", ""),
	becomes("rke2_manifest_config_directory rke2_manifest_config_post_run_directory manifest_config_file_path "+
		"cluster_manifest_config_file_path", "rke2_addons", staysAddon),
	becomes("rke2_install_tarball_url rke2_tarball_url", "rke2_artifact_url rke2_version", "The URL must end as those of RKE2's releases do."),
	becomes("rke2_force_tarball_install", "rke2_install_method", ""),

	leftBehind("rke2_install_local_tarball_path", "drover pushes releases from a folder with their checksums: "+
		"fill one with 'drover release download', and set rke2_artifact_dir."),
	leftBehind("rke2_images_urls rke2_image_tar_urls rke2_images_local_tarball_path",
		"The images stay on their hosts. For new hosts and releases, use a registry or rke2_artifact_dir."),
	leftBehind("rke2_add_iptables_rules add_iptables_rules",
		"The rules stay on their hosts. For new ones, rke2_firewall opens the ports in firewalld or ufw."),
	leftBehind("rke2_common_yum_repo rke2_versioned_yum_repo",
		"drover adds Rancher's repository, and uses any other that is enabled. Give new hosts yours with rke2_files."),
	leftBehind("rke2_tarball_install_dir tarball_dir", "drover knows installs in /usr/local and /opt/rke2 only.").unless("/usr/local"),

	idle("tarball_tmp_dir", "drover stages a release in a folder of its own."),
	idle("rke2_kubelet_node_name rke2_metrics_running rke2_node_ready rke2_api_server_running rke2_installed rke2_version_changed "+
		"rke2_reboot rke2_version_majmin rke2_version_rpm rke2_package_state", roleInternal),
}

// Variables answers for all of the role's variables.
func (r RKE2Role) Variables() []RoleVariable {
	return map[RKE2Role][]RoleVariable{Lablabs: lablabsVariables, RKE2Ansible: rke2AnsibleVariables}[r]
}

var roleIndex = sync.OnceValue(func() map[RKE2Role]map[string]*RoleVariable {
	index := map[RKE2Role]map[string]*RoleVariable{}
	for _, role := range RKE2Roles {
		index[role] = map[string]*RoleVariable{}
		for _, v := range role.Variables() {
			for _, name := range v.Names {
				index[role][name] = &v
			}
		}
	}
	return index
})

// Lookup returns nil for a variable that the role does not have.
func (r RKE2Role) Lookup(name string) *RoleVariable { return roleIndex()[r][name] }

// OfRKE2Role answers for a variable that a role has and drover has not, or returns nil.
func OfRKE2Role(name string) *RoleVariable {
	for _, role := range RKE2Roles {
		if v := role.Lookup(name); v != nil && (v.Fate != Translated || v.Becomes != nil) {
			return v
		}
	}
	return nil
}

// rke2RoleSections say what becomes of the roles' variables in an inventory that was not imported.
func rke2RoleSections() (sections []section) {
	for _, role := range RKE2Roles {
		s := section{topic: "Names from " + role.Title(), scope: PerHost}
		for _, v := range role.Variables() {
			// A name of both roles has its row under the first.
			names := slices.DeleteFunc(slices.Clone(v.Names), func(name string) bool { return OfRKE2Role(name) != role.Lookup(name) })
			if len(names) > 0 {
				s.rows = append(s.rows, v.row(role, names))
			}
		}
		sections = append(sections, s)
	}
	return sections
}

func (v RoleVariable) row(role RKE2Role, names []string) Row {
	row := Row{
		Names: names, Class: Unsupported, Handling: RefuseIfChanged, Type: Any, Choices: v.usual, Secret: true,
		Effect: "It belongs to " + role.Title() + ".", Instead: v.Why,
	}
	switch v.Fate {
	case Translated:
		row.Instead = strings.TrimSpace("Use " + strings.Join(v.Becomes, ", ") + ", as 'drover import' does. " + v.Why)
	case NotCarriedOver:
		row.Instead = "'drover import' does not carry it over. " + v.Why
	}
	if v.harmless {
		row.Handling = Ignore
	}
	if slices.Contains(names, "rke2_config") {
		row.Effect = "It belongs to both roles for RKE2."
	}
	return row
}
