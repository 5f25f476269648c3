package contract

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/protect"
)

// TestEveryVariableSaysWhetherItProtects makes whoever adds a variable decide: does the cluster lose a protection without it?
func TestEveryVariableSaysWhetherItProtects(t *testing.T) {
	listed, err := os.ReadFile("table/testdata/protects-nothing.txt")
	must(t, err)
	harmless := strings.Fields(string(listed))
	for _, variable := range table.Variables() {
		if protects := variable.Protects() != ""; variable.Handling == table.Translate && protects == slices.Contains(harmless, variable.Name) {
			t.Errorf("%s must be either in table.Protections or in table/testdata/protects-nothing.txt", variable.Name)
		}
	}
}

func TestWhatProtectsIsMissedWhenItGoes(t *testing.T) {
	const admission = "kube_apiserver_admission_control_config_file: true\nkube_pod_security_use_default: true\n" +
		"kube_apiserver_enable_admission_plugins: [PodSecurity]\nkube_pod_security_default_enforce: "
	const issuers = "kube_apiserver_use_authentication_config_file: true\n" +
		"kube_apiserver_authentication_config_jwt: [{issuer: {url: 'https://a'}}"
	for _, c := range []struct{ before, after, loss string }{
		{"rke2_etcd_snapshot_retention: 30", "", "etcd-snapshot-retention in config.yaml goes from 30 to 5"},
		{"rke2_etcd_snapshot_retention: 0", "rke2_etcd_snapshot_retention: 99", "goes from 0 to 99"},
		{"etcd_backup_retention_count: 9", "etcd_backup_retention_count: 8", "goes from 9 to 8"},
		{"", "rke2_server_config: {etcd-disable-snapshots: true}", "etcd-disable-snapshots in config.yaml is turned on"},
		{"rke2_etcd_s3: {bucket: b}", "", "etcd-s3 in config.yaml is dropped"},
		{"kubernetes_audit: true", "", "audit-policy-file in config.yaml is dropped"},
		{"kube_encryption_algorithm: secretbox", "", "loses secretbox"},
		{"tls_min_version: VersionTLS13", "", "goes from VersionTLS13 to VersionTLS12"},
		{"kube_network_plugin: cilium\ncilium_encryption_enabled: true\ncilium_encryption_type: wireguard", "kube_network_plugin: cilium",
			"encryption.enabled in rke2-cilium-config.yaml is dropped"},
		{"kube_webhook_token_auth: true\nkube_webhook_token_auth_url: https://a", "", "authentication-token-webhook-config-file"},
		{"kube_webhook_authorization: true\nkube_webhook_authorization_url: https://a", "", "loses Webhook"},
		{issuers + ", {issuer: {url: 'https://b'}}]", issuers + "]", "jwt[https://b]"},
		{"", "kube_kubeadm_apiserver_extra_args: {anonymous-auth: true}", "anonymous-auth in config.yaml is turned on"},
		{"", "kube_apiserver_disable_admission_plugins: [LimitRanger]", "gains LimitRanger"},
		{admission + "restricted", admission + "baseline", "goes from restricted to baseline"},
		{"rke2_profile: cis", "", "goes from cis to none"},
		{"containerd_registry_auth: [{registry: r.example.org, username: u, password: hush-hush}]", "", "configs.r.example.org.auth"},
		{"supplementary_addresses_in_ssl_keys: [a.example.org]", "", "loses a.example.org"},
	} {
		lost := func(before, after string) string {
			had, has := rendered(t, withVars(t, before), "server1"), rendered(t, withVars(t, after), "server1")
			var losses []string
			for path := range had {
				losses = append(losses, protect.Lost(table.Protections, path, []byte(had[path]), []byte(has[path]))...)
			}
			return strings.Join(losses, "\n")
		}
		if got := lost(c.before, c.after); !strings.Contains(got, c.loss) || strings.Contains(got, "hush-hush") {
			t.Errorf("from %q to %q, the losses are %q", c.before, c.after, got)
		}
		if got := lost(c.after, c.before); got != "" && !strings.Contains(c.before, "secretbox") {
			t.Errorf("from %q to %q nothing is lost, yet: %q", c.after, c.before, got)
		}
	}
}

func TestWhatProtectsIsNeverLeftToItsDefaultByAccident(t *testing.T) {
	const unset = `"{{ lookup('env', 'DROVER_TEST_UNSET') }}"`
	for _, vars := range []string{
		"rke2_etcd_snapshot_retention: " + unset, "rke2_snapshot_recipients: [" + unset + "]", "rke2_snapshot_recipients: " + unset,
		"rke2_profile: " + unset, "kubernetes_audit: " + unset, "rke2_cluster_id: " + unset, "rke2_cluster_id: prod",
	} {
		name, _, _ := strings.Cut(vars, ":")
		if err := withVars(t, vars).Refusal(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", vars, err)
		}
	}
	if withVars(t, `rke2_etcd_snapshot_retention: "{{ days }}"`).RetentionRefusal() == nil {
		t.Error("a pruning would go by the default")
	}
}

func TestAClusterIDIsReadAsItWasWritten(t *testing.T) {
	for _, id := range []string{"01234567", "12345678", "1234e567", "0b110011", "00000089"} {
		equal(t, "the ID", withVars(t, "rke2_cluster_id: "+id).Cluster.ID, id)
	}
}
