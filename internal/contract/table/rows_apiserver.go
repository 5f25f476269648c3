package table

var (
	audits           = on("kubernetes_audit", "kubernetes_audit_webhook")
	structuredAuthn  = on("kube_apiserver_use_authentication_config_file")
	structuredAuthz  = on("kube_apiserver_use_authorization_config_file")
	admissionFile    = on("kube_apiserver_admission_control_config_file")
	podSecurityRules = on("kube_pod_security_use_default")
)

const (
	admissionEntry  = "An entry of the admission configuration, when its plugin is in kube_apiserver_enable_admission_plugins."
	securityLevels  = "privileged baseline restricted"
	keepsLoopback   = "Premise: loopback stays reachable, as RKE2's probes use it."
	withLoopback    = "0.0.0.0 :: 127.0.0.1 ::1"
	ownCertificates = "RKE2 issues its own certificates, valid for a year."
)

var apiServerSections = []section{
	{topic: "Authentication and authorization", rows: []Row{
		unsupported(Ignore, "kube_api_anonymous_auth",
			"Anonymous requests stay refused: every copy of Kubespray's sample says true, so that does not loosen RKE2.",
			"To allow them, set anonymous-auth: true in kube_kubeadm_apiserver_extra_args."),
		supported("kube_oidc_auth", Bool, "Turns on the kube_oidc_* variables."),
		conditional("kube_apiserver_use_authentication_config_file", Bool,
			"A file for kube-apiserver-arg: authentication-config, in place of the OIDC flags. Premise: RKE2 v1.32.5, v1.33.1 or later."),
		adapter("kube_apiserver_authentication_config_jwt", List, "The file's jwt.").when(structuredAuthn),
		adapter("kube_apiserver_authentication_config_anonymous", Map,
			"The file's anonymous. Unset, anonymous requests stay refused.").when(structuredAuthn),
		conditional("authorization_modes", Words, "kube-apiserver-arg: authorization-mode. Premise: Node and RBAC stay."),
		conditional("kube_apiserver_use_authorization_config_file", Bool,
			"A file for kube-apiserver-arg: authorization-config. Premise: RKE2 v1.32.5, v1.33.1 or later."),
		conditional("kube_apiserver_authorization_config_authorizers", List,
			"The file's authorizers. Premise: Node and RBAC stay.").when(structuredAuthz),
		met("kube_apiserver_authentication_config_api_version kube_apiserver_authorization_config_api_version",
			"drover writes a version that every supported release reads."),
		adapter("kube_webhook_token_auth", Bool, "A file for kube-apiserver-arg: authentication-token-webhook-config-file."),
		adapter("kube_webhook_token_auth_url", URL, "The file's server.").when(on("kube_webhook_token_auth")),
		adapter("kube_webhook_token_auth_url_skip_tls_verify", Bool, "The file's insecure-skip-tls-verify.").when(on("kube_webhook_token_auth")),
		adapter("kube_webhook_token_auth_ca_data", Block, "The file's certificate-authority-data.").when(on("kube_webhook_token_auth")),
		adapter("kube_webhook_authorization", Bool,
			"A file for kube-apiserver-arg: authorization-webhook-config-file. Unless authorization_modes places it, the webhook is asked last."),
		adapter("kube_webhook_authorization_url", URL, "The file's server.").when(on("kube_webhook_authorization")),
		adapter("kube_webhook_authorization_url_skip_tls_verify", Bool,
			"The file's insecure-skip-tls-verify.").when(on("kube_webhook_authorization")),
		refused("kube_token_auth", "RKE2 has no static token file.", "Use OIDC or service account tokens."),
		met("remove_anonymous_access", "RKE2 has no anonymous discovery binding to remove."),
	}},
	{topic: "Authentication and authorization", when: all(on("kube_oidc_auth")), rows: []Row{
		supported("kube_oidc_url", URL, "kube-apiserver-arg: oidc-issuer-url"),
		supported("kube_oidc_client_id kube_oidc_username_claim kube_oidc_username_prefix kube_oidc_groups_claim kube_oidc_groups_prefix",
			Text, "kube-apiserver-arg: the oidc-* flag of the same name."),
		supported("kube_oidc_ca_file", Path, "kube-apiserver-arg: oidc-ca-file. Without kube_oidc_ca_cert, the file must be on the host."),
		supported("kube_oidc_ca_cert", Block, "Base64 of the CA, written to kube_oidc_ca_file or a file of drover's."),
	}},
	{topic: "Audit", rows: []Row{
		adapter("kubernetes_audit", Bool, "A policy file for audit-policy-file, and a log on each control plane host."),
		adapter("kubernetes_audit_webhook", Bool, "A policy file, and a file for kube-apiserver-arg: audit-webhook-config-file."),
		adapter("audit_policy_custom_rules", Any, "The policy's rules, in place of the default ones.").when(audits),
		adapter("audit_policy_file", Path, "Where the policy is written. Unset, it goes beside RKE2's configuration.").when(audits),
		ignored("audit_*", "RKE2 mounts the files that arguments name, under their own paths.").when(audits),
	}},
	{topic: "Audit", when: all(on("kubernetes_audit")), rows: []Row{
		adapter("audit_log_path", Text, "kube-apiserver-arg: audit-log-path is this file's name in audit_log_hostpath; - is standard output."),
		adapter("audit_log_hostpath", Path, "The log's folder on the host."),
		direct("audit_log_maxage", Int, api("audit-log-maxage")).always(),
		direct("audit_log_maxbackups", Int, api("audit-log-maxbackup")).always(),
		direct("audit_log_maxsize", Int, api("audit-log-maxsize")).always(),
	}},
	{topic: "Audit", when: all(on("kubernetes_audit_webhook")), rows: []Row{
		adapter("audit_webhook_server_url", URL, "The file's server."),
		adapter("audit_webhook_server_extra_args", Map, "Further fields of the file's cluster."),
		direct("audit_webhook_mode", Text, api("audit-webhook-mode")).always().choices("batch blocking blocking-strict"),
		direct("audit_webhook_batch_max_size", Int, api("audit-webhook-batch-max-size")).always(),
		direct("audit_webhook_batch_max_wait", Duration, api("audit-webhook-batch-max-wait")).always(),
	}},
	{topic: "Admission", rows: []Row{
		supported("kube_apiserver_enable_admission_plugins", Words, "kube-apiserver-arg: enable-admission-plugins, with NodeRestriction kept."),
		direct("kube_apiserver_disable_admission_plugins", Words, api("disable-admission-plugins")),
		adapter("kube_apiserver_admission_control_config_file", Bool, "One admission configuration with every plugin inline, replacing RKE2's."),
	}},
	{topic: "Admission", when: all(admissionFile), rows: []Row{
		adapter("kube_apiserver_admission_event_rate_limits", Map, admissionEntry),
		adapter("kube_apiserver_admission_plugins_podnodeselector_default_node_selector", Text, admissionEntry),
		adapter("kube_resource_quota_limited_resources", List, admissionEntry),
		adapter("kube_pod_security_use_default", Bool, admissionEntry),
	}},
	{topic: "Admission", when: all(admissionFile, podSecurityRules), rows: []Row{
		adapter("kube_pod_security_default_enforce kube_pod_security_default_audit kube_pod_security_default_warn", Text,
			"PodSecurity's default level.").choices(securityLevels),
		adapter("kube_pod_security_default_enforce_version kube_pod_security_default_audit_version kube_pod_security_default_warn_version",
			Version, "The version of that level. Unset, it is latest."),
		adapter("kube_pod_security_exemptions_namespaces", Words, "PodSecurity's exemptions. RKE2's own namespaces are always among them."),
		adapter("kube_pod_security_exemptions_usernames kube_pod_security_exemptions_runtime_class_names", Words, "PodSecurity's exemptions."),
	}},
	{topic: "Encryption and certificates", rows: []Row{
		met("kube_encrypt_secret_data", "RKE2 always encrypts Secrets at rest."),
		direct("kube_encryption_algorithm", Text, config("secrets-encryption-provider")).choices("aescbc secretbox").
			as(Conditional, "Unset, it is aescbc. Premise: RKE2 v1.32.4 or later; a later change needs a key rotation."),
		refused("kube_encryption_resources kube_encrypt_token", "RKE2 makes the key itself, and encrypts Secrets only.",
			"Remove the variable.").secret().when(on("kube_encrypt_secret_data")),
		direct("tls_min_version", Text, api("tls-min-version"), manager("tls-min-version"), scheduler("tls-min-version"),
			kubeletArg("tls-min-version")).
			choices("VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13"),
		direct("tls_cipher_suites", Words, api("tls-cipher-suites"), manager("tls-cipher-suites"), scheduler("tls-cipher-suites"),
			kubeletArg("tls-cipher-suites")),
		adapter("auto_renew_certificates", Bool, "A timer on every node restarts RKE2, which renews certificates within 120 days of their end."),
		adapter("auto_renew_certificates_systemd_calendar", Text,
			"The timer's calendar on control plane hosts; the other nodes keep the default.").
			in(PerHost).when(on("auto_renew_certificates")),
		met("kubelet_rotate_certificates kubelet_rotate_server_certificates kubelet_csr_approver_*",
			"RKE2 signs each kubelet's certificates itself, at every start."),
		refused("kube_asymmetric_encryption_algorithm", "RKE2 makes ECDSA P-256 keys.", "Remove the variable.").choices("ECDSA-P256"),
		refused("kube_external_ca_mode cert_management kube_cert_validity_period kube_ca_cert_validity_period certificates_*",
			ownCertificates, "For a CA of your own, set rke2_ca_certificate and rke2_ca_key."),
	}},
	{topic: "Control plane", rows: []Row{
		supported("kube_feature_gates", Words, "The feature gates of every component that has no list of its own."),
		supported("kube_apiserver_feature_gates kube_controller_feature_gates kube_scheduler_feature_gates", Words,
			"That component's feature-gates, in place of kube_feature_gates."),
		supported("kube_kubeadm_apiserver_extra_args kube_kubeadm_controller_extra_args kube_kubeadm_scheduler_extra_args", Map,
			"That component's arguments. Flags that RKE2 must own are refused.").in(PerHost),
		adapter("apiserver_extra_volumes controller_manager_extra_volumes scheduler_extra_volumes", List,
			"config.yaml: that component's *-extra-mount."),
		goesWith("kube_apiserver_tracing_*", "kube_apiserver_tracing"),
		direct("event_ttl_duration", Duration, api("event-ttl")),
		direct("kube_apiserver_request_timeout", Duration, api("request-timeout")),
		direct("kube_api_runtime_config", Words, api("runtime-config")),
		direct("kube_api_aggregator_routing", Bool, api("enable-aggregator-routing")),
		direct("kube_apiserver_service_account_lookup", Bool, api("service-account-lookup")),
		direct("kube_apiserver_etcd_compaction_interval", Duration, api("etcd-compaction-interval")),
		direct("kubelet_preferred_address_types", Words, api("kubelet-preferred-address-types")),
		direct("kube_apiserver_pod_eviction_not_ready_timeout_seconds", Int, api("default-not-ready-toleration-seconds")),
		direct("kube_apiserver_pod_eviction_unreachable_timeout_seconds", Int, api("default-unreachable-toleration-seconds")),
		direct("kube_controller_node_monitor_grace_period", Duration, manager("node-monitor-grace-period")),
		direct("kube_controller_node_monitor_period", Duration, manager("node-monitor-period")),
		direct("kube_controller_terminated_pod_gc_threshold", Int, manager("terminated-pod-gc-threshold")),
		direct("kube_controller_manager_bind_address", Address, manager("bind-address")).choices(withLoopback).as(Conditional, keepsLoopback),
		direct("kube_scheduler_bind_address", Address, scheduler("bind-address")).choices(withLoopback).as(Conditional, keepsLoopback),
		direct("kube_profiling", Bool, api("profiling"), manager("profiling"), scheduler("profiling")),
		direct("kube_controller_manager_leader_elect_lease_duration", Duration, manager("leader-elect-lease-duration")),
		direct("kube_controller_manager_leader_elect_renew_deadline", Duration, manager("leader-elect-renew-deadline")),
		direct("kube_scheduler_leader_elect_lease_duration", Duration, scheduler("leader-elect-lease-duration")),
		direct("kube_scheduler_leader_elect_renew_deadline", Duration, scheduler("leader-elect-renew-deadline")),
		adapter("kube_scheduler_profiles kube_scheduler_extenders", List, "A file for kube-scheduler-arg: config."),
		adapter("kube_scheduler_config_extra_opts kube_scheduler_client_conn_extra_opts kube_scheduler_leader_elect_extra_opts",
			Map, "A file for kube-scheduler-arg: config."),
	}},
}
