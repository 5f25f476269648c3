package scenarios

import (
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestConvergeSplitRoles bootstraps a cluster on an etcd-only host, which has no API until a control plane joins.
func TestConvergeSplitRoles(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Etcd: 3, Servers: 1, Agents: 1})
	// The etcd hosts are outside k8s_cluster, yet must get its settings.
	c.SetGroupVars("k8s_cluster", harness.Vars{"kube_pods_subnet": "10.77.0.0/16"})
	members := []string{"etcd1", "etcd2", "etcd3"}

	c.DroverExits(0, "playbook", "cluster.yml", "-b")
	nowRunning(t, c, members, "server1", "agent1")
	for _, host := range members {
		c.Sh(host, "! pgrep -x kube-apiserver")
		mustContain(t, runningArgs(c, host), "10.77.0.0/16")
	}
	c.Sh("server1", "! pgrep -x etcd")
	mustContain(t, c.Kubectl("get", "node", "etcd2", "-o", "jsonpath={.spec.taints}"), "node-role.kubernetes.io/etcd", "NoExecute")
	untouched(t, c, func() {
		c.DroverExits(0, "converge")
		c.DroverExits(0, "health")
		mustContain(t, c.DroverExits(0, "playbook", "facts.yml").Stdout, "etcd3", "debian")
	})

	// An etcd-only server says that it is up while its old etcd still answers.
	old := c.Sh("etcd1", "pgrep -x etcd")
	c.SetHostVars("etcd1", harness.Vars{"rke2_host_config": harness.Vars{"etcd-arg": []string{"log-level=warn"}}})
	// After a power cut it says so while RKE2 may yet end its new one.
	c.Do(harness.PowerOff, "etcd2")
	c.Do(harness.PowerOn, "etcd2")
	c.Sh("etcd2", "systemctl start rke2-server")
	c.DroverExits(0, "converge")
	// The lab's nodes share one clock.
	settled := c.Sh("etcd2",
		"journalctl -q -o short-unix -u rke2-server | grep 'Pod for etcd' | tail -n 1 | grep 'is synced' | cut -d ' ' -f 1")
	stopped := c.Sh("etcd1", "journalctl -q -o short-unix -u rke2-server | grep 'systemd.*Stopping' | cut -d ' ' -f 1")
	if settled == "" || stopped < settled {
		t.Errorf("etcd1 was stopped at %s, and etcd2 settled at %q", stopped, settled)
	}
	if c.Sh("etcd1", "pgrep -x etcd") == old {
		t.Error("the run ended before etcd was replaced")
	}
	rotatesCAs(t, c, c.CAHashes("server1")["server1"][:8], []string{"server1"}, append(members, "agent1"))
}
