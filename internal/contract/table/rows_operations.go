package table

const byHand = "Act by hand while upgrade_node_post_upgrade_confirm waits."

var operationSection = section{topic: "Inputs of playbooks", rows: []Row{
	supported("node", Text, "The hosts to remove, as a host pattern."),
	supported("reset_nodes", Bool, "False: a host that is removed is never contacted."),
	supported("allow_ungraceful_removal", Bool, "A removal tolerates a failed drain, and does not wait for volumes."),
	adapter("skip_confirmation reset_confirmation", Bool, "It opens no gate: drover names the --confirm phrase instead."),
	adapter("upgrade_cluster_setup", Bool, "Lets cluster.yml change the version."),
	supported("serial", Words, "The agents that are upgraded at a time: a count, a percentage or a list. Servers always go one by one."),
	supported("upgrade_node_confirm upgrade_node_post_upgrade_confirm", Bool, "A prompt before a node is cordoned, or uncordoned."),
	supported("upgrade_node_pause_seconds upgrade_node_post_upgrade_pause_seconds", Int, "A pause before a node is cordoned, or uncordoned."),
	supported("upgrade_node_always_cordon", Bool, "Also drains a node that is not Ready, or already cordoned."),
	supported("upgrade_node_fail_if_drain_fails upgrade_node_uncordon_after_drain_failure", Bool, "What follows a failed drain."),
	supported("upgrade_post_cilium_wait_timeout", Duration, "Bounds the wait for a node's Cilium pod."),
	supported("drain_nodes", Bool, "False: an upgrade only cordons."),
	supported("drain_pod_selector", Text, "Drains only the pods that match."),
	supported("drain_grace_period drain_retries drain_retry_delay_seconds", Int, "Bounds a drain."),
	supported("drain_timeout", Duration, "Bounds a drain."),
	supported("drain_fallback_enabled", Bool, "A second drain deletes pods instead of evicting them."),
	supported("drain_fallback_grace_period drain_fallback_retries drain_fallback_retry_delay_seconds", Int, "Bounds the second drain.").when(on("drain_fallback_enabled")),
	supported("drain_fallback_timeout", Duration, "Bounds the second drain.").when(on("drain_fallback_enabled")),
	adapter("delete_node_retries delete_node_delay_seconds etcd_retries", Int, "Bounds the tries of a removal."),
	adapter("any_errors_fatal", Bool, "True starts no new task after a failure. Unset, a failure stops only what depends on it."),
	conditional("etcd_snapshot", Text, "The file to recover from. Premise: it is a snapshot of this RKE2 cluster."),
	adapter("ignore_assert_errors", Bool, "Turns Kubespray's own assertions into warnings; never a refusal of drover's, nor a quorum rule."),
	adapter("allow_unsupported_distribution_setup ping_access_ip", Bool, "A switch of the checks on hosts."),
	adapter("minimal_master_memory_mb minimal_node_memory_mb", Int, "The least memory that the checks on hosts accept."),
	met("flush_iptables", "RKE2's uninstall script always removes the rules of Kubernetes and the network plugin, and no others."),
	refused("reset_restart_network", "RKE2's uninstall script does not restart the network.", "Remove the variable.").choices("false"),
	refused("system_upgrade post_upgrade_hooks", "drover neither patches the operating system nor runs Ansible tasks.", byHand),
	goesWith("system_upgrade_*", "system_upgrade"),
}}
