package scenarios

import (
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const deadWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: gate.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: missing}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
`

// TestHostsOfALiveCluster makes an operator's mistakes on the hosts, around a cluster that runs.
func TestHostsOfALiveCluster(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 1})
	c.Lab()
	const second = "172.30.14.1"
	c.Sh("spare1", "ip address add "+second+"/16 dev eth0")
	c.SetHostVars("spare1", harness.Vars{"ip": second})

	c.Step("iptables is installed before RKE2", func(t *testing.T, c *harness.Cluster) {
		// The lab has no repository, so apt-get is a mock that knows one package.
		c.WriteFile("server1", "/usr/bin/apt-get", "#!/bin/sh\ncase $* in *' iptables') mv /usr/sbin/put-away /usr/sbin/iptables ;; esac\n")
		c.Sh("server1", "chmod +x /usr/bin/apt-get && mv /usr/sbin/iptables /usr/sbin/put-away")
		c.DroverExits(0, "converge")
		c.Sh("server1", "command -v iptables")
		mustContain(t, c.DroverExits(0, "preflight").Stdout, "with 0 warnings")
	})
	c.Step("a server whose source address is not its ip is refused", func(t *testing.T, c *harness.Cluster) {
		c.SetGroups("spare1", "kube_control_plane", "etcd")
		refused(t, c, []string{"converge"}, "spare1 reaches server1 from "+c.Address("spare1"))
	})
	c.Step("a dead webhook is found, and keeps no node out", func(t *testing.T, c *harness.Cluster) {
		c.SetGroups("spare1")
		c.Apply(deadWebhook)
		awaitFindings(c, []string{"webhook-down ValidatingWebhookConfiguration gate"})
		c.SetGroups("spare1", "kube_node")
		c.DroverExits(0, "node", "add", "spare1")
		c.Kubectl("delete", "validatingwebhookconfiguration", "gate")
	})
	c.Step("the other role's unit neither starts nor is enabled", func(t *testing.T, c *harness.Cluster) {
		restartsOnly(t, c, nil, func() {
			for host, units := range map[string][2]string{"server1": {"rke2-server", "rke2-agent"}, "spare1": {"rke2-agent", "rke2-server"}} {
				c.Sh(host, "own="+units[0]+" other="+units[1]+`; ! systemctl enable --now $other && ! systemctl restart $other &&
test ! -L /etc/systemd/system/multi-user.target.wants/$other.service && systemctl is-active $own`)
			}
		})
	})
	c.Step("a lost address is named", func(t *testing.T, c *harness.Cluster) {
		c.Sh("spare1", "ip address del "+second+"/16 dev eth0")
		mustContain(t, awaitFindings(c, []string{"host-address-lost spare1"}).text("host-address-lost spare1"), second)
	})
}
