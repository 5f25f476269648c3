package table

const (
	prepareHosts    = "Prepare the hosts with your own tooling first."
	onlyTimeServers = "drover writes only the time servers."
	ownTimeService  = "Configure the time service yourself, with ntp_manage_config: false."
)

var hostSections = []section{
	{topic: "Reaching hosts", scope: PerHost, rows: []Row{
		supported("ansible_host ansible_ssh_host", Text, "The SSH address; never the node's address.").access(),
		supported("ansible_port ansible_ssh_port", Int, "The SSH port.").access(),
		supported("ansible_user ansible_ssh_user", Text, "The SSH user.").access(),
		supported("ansible_ssh_private_key_file ansible_private_key_file", Text, "The SSH key.").access(),
		supported("ansible_password ansible_ssh_pass ansible_ssh_password", Block, "The SSH password.").secret().access(),
		supported("ansible_become_password ansible_become_pass ansible_sudo_pass", Block, "The sudo password.").secret().access(),
		conditional("ansible_ssh_common_args ansible_ssh_extra_args ansible_ssh_args", Block,
			"OpenSSH options. Premise: drover's SSH client knows them.").access(),
		supported("ansible_host_key_checking ansible_ssh_host_key_checking", Bool, "False turns off the check of host keys.").access(),
		conditional("ansible_connection", Text, "local runs commands without SSH.").choices("ssh smart paramiko paramiko_ssh local").access(),
		refused("ansible_become_method", "drover becomes root through sudo.", "Allow sudo, or log in as root.").choices("sudo").access(),
		refused("ansible_become_user", "RKE2 runs as root.", "Remove the variable.").choices("root").access(),
		met("ansible_become", "drover uses sudo whenever the SSH user is not root."),
		ignored("ansible_*", "It steers Ansible, which drover does not run."),
		met("ssh_bastion_*", "A host named bastion, or the first of the group bastion, is the jump host; no SSH config file is written."),
	}},
	{topic: "Nodes", scope: PerHost, rows: []Row{
		supported("ip", Address, "config.yaml: node-ip. Unset, it is the address of the host's default route.").when(ipv4),
		supported("ip6", Address, "config.yaml: node-ip. Unset, it is the address of the host's IPv6 default route.").when(ipv6),
		conditional("access_ip", Address, accessAddress).when(ipv4),
		conditional("access_ip6", Address, accessAddress).when(ipv6),
		refused("main_ip main_ips main_access_ip main_access_ips", "It is computed, for templates.", "Set ip, ip6, access_ip or access_ip6."),
		supported("kube_override_hostname", Text, "config.yaml: node-name. Empty means the host's own name."),
		met("etcd_member_name", "RKE2 names each member after its node."),
		supported("node_labels", Any, "Applied through the API on every run; a label that drover set goes when it leaves the map or is null."),
		supported("node_taints", Words, "config.yaml: node-taint at registration, and through the API afterwards."),
	}},
	{topic: "Host preparation", scope: Inherited, rows: []Row{
		supported("http_proxy https_proxy", Text, "The environment of the RKE2 unit and of downloads."),
		supported("no_proxy", Words, "NO_PROXY, as it is. Unset, it lists the endpoints, the nodes and the cluster's ranges.").when(hasProxy),
		supported("additional_no_proxy additional_no_proxy_list", Words, "Added to a NO_PROXY that drover builds.").when(hasProxy),
		supported("no_proxy_exclude_workers", Bool, "Leaves the agents out of a NO_PROXY that drover builds.").when(hasProxy),
		adapter("https_proxy_cert_file", Path, "A CA on the host that downloads trust. containerd needs it in the trust store.").when(hasProxy),
		ignored("skip_http_proxy_on_os_packages", "drover never writes a proxy into apt's or dnf's configuration."),
		supported("additional_sysctl", List, "Added to drover's sysctl file."),
		supported("sysctl_ignore_unknown_keys", Bool, "Skips the keys that a host's kernel lacks."),
		met("sysctl_file_path", "drover keeps a sysctl file of its own, so it never rewrites one that others share."),
		adapter("preinstall_selinux_state", Text,
			"Sets the SELinux state; enforcing also sets selinux in config.yaml. Unset, the state is left alone.").
			choices("enforcing permissive disabled"),
		adapter("override_system_hostname", Bool, "Sets the host name to the inventory name."),
		adapter("disable_fapolicyd", Bool, "Stops fapolicyd, when the inventory sets it to true."),
		adapter("bin_dir", Path, "kubectl is linked there on control plane hosts. RKE2 itself goes to its own prefix."),
		adapter("ntp_enabled", Bool, "Installs and starts a time service."),
		met("unsafe_show_logs", "Secrets are always masked."),
		refused("rh_subscription_* rhel_enable_repos epel_enabled coreos_* ubuntu_kernel_unattended_upgrades_disabled "+
			"ubuntu_stop_unattended_upgrades",
			"drover does not manage the operating system.", prepareHosts).choices("false"),
		warned("openeuler_metalink_enabled centos_fastestmirror_enabled use_oracle_public_repo",
			"drover leaves the hosts' package sources alone.", prepareHosts).choices("false"),
		ignored("pkg_install_* leave_etc_backup_files", "It tunes Kubespray's own package and file tasks."),
	}},
	{topic: "Host preparation", scope: Inherited, when: all(on("ntp_enabled")), rows: []Row{
		adapter("ntp_manage_config", Bool, "Writes ntp_servers into the time service's configuration."),
		adapter("ntp_servers", Words, "The time servers, each with its options.").when(on("ntp_manage_config")),
		adapter("ntp_package", Text, "The time service.").choices("ntp ntpsec chrony"),
		adapter("ntp_timezone", Text, "The host's time zone."),
		adapter("ntp_force_sync_immediately", Bool, "Sets the clock at once."),
		goesWith("ntp_interfaces", "ntp_filter_interface"),
		warned("ntp_tinker_panic ntp_driftfile", onlyTimeServers, ownTimeService).when(on("ntp_manage_config")),
		refused("ntp_*", onlyTimeServers, ownTimeService).when(on("ntp_manage_config")),
	}},
}

const accessAddress = "The address in the exported kubeconfig, and in a server's tls-san. Premise: nodes also reach each other on ip."
