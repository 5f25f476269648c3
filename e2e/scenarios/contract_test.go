package scenarios

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const apiServerSettings = `
kubernetes_audit: true
kube_oidc_auth: true
kube_oidc_url: https://127.0.0.1:1/issuer
kube_oidc_client_id: kubernetes
kube_oidc_username_claim: email
kube_oidc_groups_prefix: "oidc:"
kube_feature_gates: [ContextualLogging=False]
kube_apiserver_enable_admission_plugins: [PodSecurity, EventRateLimit, AlwaysPullImages]
kube_apiserver_admission_control_config_file: true
kube_apiserver_admission_event_rate_limits:
  everyone: {type: Server, qps: 50, burst: 100}
kube_pod_security_use_default: true
kube_pod_security_default_enforce_version: "v{{ kube_major_version }}"
kube_api_anonymous_auth: true
kube_scheduler_profiles: [{schedulerName: default-scheduler}, {schedulerName: second}]
etcd_compaction_retention: "8"
`

// TestContractSettingsReachTheAPIServer judges rendered settings by what the real control plane then does.
func TestContractSettingsReachTheAPIServer(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1})
	c.SetGroups("server1", "kube_control_plane", "etcd", "kube_node")
	c.WriteInventoryFile("group_vars/k8s_cluster/api.yml", apiServerSettings)
	c.DroverExits(0, "converge")

	c.Step("feature gates and OIDC", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, c.Kubectl("get", "--raw", "/metrics"), `kubernetes_feature_enabled{name="ContextualLogging",stage="BETA"} 0`)
		mustContain(t, c.Sh("server1", `grep -lsa -e '--oidc-issuer-ur[l]' /proc/[0-9]*/cmdline | xargs cat | tr '\0' '\n'`),
			"--oidc-issuer-url=https://127.0.0.1:1/issuer", "--oidc-groups-prefix=oidc:")
		if status := anonymousStatus(c); status != "401" {
			t.Errorf("an anonymous request got %s", status)
		}
	})
	c.Step("admission, and the scheduler's second profile", func(t *testing.T, c *harness.Cluster) {
		c.Eventually("the default service account", func() error { _, err := c.TryKubectl("", "get", "serviceaccount", "default"); return err })
		if _, err := c.TryKubectl("", "run", "root", "--image=example:1", "--privileged"); err == nil ||
			!strings.Contains(err.Error(), `violates PodSecurity "baseline:`+harness.Stable[:len("v1.34")]) {
			t.Errorf("a privileged pod: %v", err)
		}
		mustContain(t, c.Kubectl("run", "plain", "--image=example:1", `--overrides={"spec":{"schedulerName":"second"}}`,
			"-o", "jsonpath={.spec.containers[0].imagePullPolicy}"), "Always")
		c.Eventually("the pod to be scheduled", func() error {
			if c.Kubectl("get", "pod", "plain", "-o", "jsonpath={.spec.nodeName}") == "" {
				return errors.New("it has no node")
			}
			return nil
		})
	})
	c.Step("an audit record appears, without the secret", func(t *testing.T, c *harness.Cluster) {
		const log = "/var/log/kubernetes/audit/kube-apiserver-audit.log"
		c.Kubectl("create", "secret", "generic", "audited", "--from-literal=key=value")
		c.Eventually("the record", func() error {
			line := c.Sh("server1", fmt.Sprintf(`grep '"name":"audited"' %s | head -n 1`, log))
			var record struct {
				Level, Verb   string
				RequestObject any
			}
			if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level != "Metadata" || record.Verb != "create" ||
				record.RequestObject != nil {
				return fmt.Errorf("the record is %q", line)
			}
			return nil
		})
	})
	c.Step("configuration files take the place of flags, and anonymous requests stay out", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("server1", harness.Vars{
			"kube_oidc_auth": false, "kube_apiserver_use_authentication_config_file": true, "kube_apiserver_use_authorization_config_file": true,
			"kubernetes_audit_webhook": true, "audit_webhook_server_url": "https://127.0.0.1:1/audit",
			"kube_webhook_token_auth": true, "kube_webhook_token_auth_url": "https://127.0.0.1:1/who",
		})
		// drover cannot tell that the file stands in for the OIDC flags.
		c.DroverExits(0, confirmed(c, "weaken", "converge")...)
		mustContain(t, c.Kubectl("get", "--raw", "/metrics"), `apiserver_authorization_config_controller_last_config_info`)
		if status := anonymousStatus(c); status != "401" {
			t.Errorf("an anonymous request got %s", status)
		}
	})
}

func anonymousStatus(c *harness.Cluster) string {
	return c.Sh("server1", "curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:6443/version")
}
