package table

import (
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/protect"
	"github.com/drover-rke2/drover/internal/rke2"
)

// The settings that protect, by where they are.
func inConfig(key string, weaker protect.Comparison, unset ...string) protect.Setting {
	return inFile(string(Config), key, weaker, unset...)
}

func inAPIServer(flag string, weaker protect.Comparison, unset ...string) protect.Setting {
	return inConfig(string(APIServerArgs)+"."+flag, weaker, unset...)
}

func inChart(chart Sink, key string) protect.Setting {
	return inFile(string(chart)+rke2.ChartConfigSuffix, "spec.valuesContent."+key, protect.Dropped)
}

func inFile(file, key string, weaker protect.Comparison, unset ...string) protect.Setting {
	return protect.Setting{File: file, Key: key, Default: unset, Weaker: weaker}
}

// rawConfig can hold any key of config.yaml.
const rawConfig = " rke2_cluster_config rke2_server_config rke2_host_config"

// SnapshotProtection is the rule of the snapshots that are kept.
var SnapshotProtection = protect.Rule{
	Name: "Snapshots",
	Variables: strings.Fields("rke2_etcd_snapshot_retention rke2_etcd_snapshot_schedule_cron etcd_backup_retention_count rke2_etcd_s3" +
		rawConfig),
	Settings: []protect.Setting{
		inConfig("etcd-snapshot-retention", protect.Lowered, strconv.Itoa(rke2.DefaultSnapshotRetention)),
		inConfig("etcd-s3-retention", protect.Lowered, strconv.Itoa(rke2.DefaultSnapshotRetention)),
		inConfig("etcd-disable-snapshots", protect.TurnedOn),
		inConfig("etcd-snapshot-schedule-cron", protect.Dropped),
		inConfig("etcd-snapshot-dir", protect.Dropped),
		inConfig("etcd-s3", protect.Dropped),
	},
}

// Protections says which variables protect, and how to tell from a node's files that a protection is lost. A translated
// variable is either here or in testdata/protects-nothing.txt; a test holds that.
var Protections = []protect.Rule{
	SnapshotProtection,
	// These two are not in a node's files. The planners compare them with the servers' note and the cluster.
	{Name: "Bundle encryption", Variables: []string{"rke2_snapshot_recipients"}},
	{Name: "Chart versions", Variables: []string{"rke2_addons", "rke2_gitops"}},
	{
		Name:      "The audit log",
		Variables: strings.Fields("kubernetes_audit* audit_log_maxage audit_log_maxbackups audit_log_maxsize"),
		Settings: []protect.Setting{
			inConfig("audit-policy-file", protect.Dropped),
			inAPIServer("audit-policy-file", protect.Dropped),
			inAPIServer("audit-log-path", protect.Dropped),
			inAPIServer("audit-webhook-config-file", protect.Dropped),
			inAPIServer("audit-log-maxage", protect.Lowered, "30"),
			inAPIServer("audit-log-maxbackup", protect.Lowered, "10"),
			inAPIServer("audit-log-maxsize", protect.Lowered, "100"),
		},
	},
	{
		Name: "Encryption",
		Variables: strings.Fields(`kube_encryption_algorithm tls_min_version tls_cipher_suites calico_wireguard_enabled
			cilium_encryption_enabled cilium_encryption_node_encryption`),
		Settings: []protect.Setting{
			inConfig("secrets-encryption", protect.Dropped, "true"),
			inConfig("secrets-encryption-provider", protect.Shortened, "aescbc"),
			inAPIServer("encryption-provider-config", protect.Dropped),
			inAPIServer("tls-min-version", protect.Loosened("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"), "VersionTLS12"),
			inAPIServer("tls-cipher-suites", protect.Dropped),
			inChart(CalicoChart, "felixConfiguration.wireguardEnabled"),
			inChart(CiliumChart, "encryption.enabled"),
			inChart(CiliumChart, "encryption.nodeEncryption"),
		},
	},
	{
		Name: "Authentication",
		Variables: strings.Fields(`kube_oidc_* kube_webhook_token_auth kube_webhook_authorization authorization_modes
			kube_apiserver_use_auth* kube_apiserver_authentication_config_* kube_apiserver_authorization_config_*
			kube_kubeadm_apiserver_extra_args`),
		Settings: []protect.Setting{
			inAPIServer("oidc-*", protect.Dropped),
			inAPIServer("authentication-*", protect.Dropped),
			inAPIServer("authorization-config", protect.Dropped),
			inAPIServer("authorization-webhook-config-file", protect.Dropped),
			inAPIServer("authorization-mode", protect.Shortened, "Node", "RBAC"),
			inAPIServer("anonymous-auth", protect.TurnedOn),
			inFile("authentication-config.yaml", "jwt[*]", protect.Dropped),
			inFile("authentication-config.yaml", "anonymous.enabled", protect.TurnedOn),
			inFile("authorization-config.yaml", "authorizers[*]", protect.Dropped),
		},
	},
	{
		Name: "Admission",
		Variables: strings.Fields(`kube_apiserver_*_admission_plugins kube_apiserver_admission_* kube_resource_quota_limited_resources
			kube_pod_security_use_default kube_pod_security_default_enforce kube_pod_security_default_audit kube_pod_security_default_warn`),
		Settings: []protect.Setting{
			inAPIServer("enable-admission-plugins", protect.Shortened, "NodeRestriction"),
			inAPIServer("disable-admission-plugins", protect.Lengthened),
			inAPIServer("admission-control-config-file", protect.Dropped),
			inConfig("pod-security-admission-config-file", protect.Dropped),
			inFile("admission.yaml", "plugins[*]", protect.Dropped),
			inFile("admission.yaml", "plugins[PodSecurity].configuration.defaults.*",
				protect.Loosened(strings.Fields(securityLevels)...), "privileged"),
		},
	},
	{
		Name: "The CIS profile", Variables: []string{"rke2_profile"},
		Settings: []protect.Setting{inConfig("profile", protect.Loosened("etcd", "cis-1.23", "cis"))},
	},
	{
		Name: "A registry login", PerHost: true, Variables: strings.Fields("containerd_registry_auth rke2_registries"),
		Settings: []protect.Setting{
			inFile("registries.yaml", "configs.*.auth", protect.Dropped),
			inFile("registries.yaml", "configs.*.tls.cert_file", protect.Dropped),
		},
	},
	{
		Name: "A certificate name", PerHost: true,
		Variables: strings.Fields(`supplementary_addresses_in_ssl_keys apiserver_loadbalancer_domain_name loadbalancer_apiserver
			rke2_registration_address kube_vip_address`),
		Settings: []protect.Setting{inConfig("tls-san", protect.Shortened)},
	},
}

// Protects names the protection that a variable sets, or nothing.
func (v *Variable) Protects() string {
	if i := slices.IndexFunc(Protections, func(rule protect.Rule) bool { return rule.Covers(v.Name) }); i >= 0 && v.Handling == Translate {
		return Protections[i].Name
	}
	return ""
}
