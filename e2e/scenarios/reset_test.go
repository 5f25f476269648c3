package scenarios

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// What a CSI driver and kube-vip leave on a host. This kube-vip dies without giving up its address.
const (
	stagedVolume = `mount='/var/lib/kubelet/plugins/csi/a volume/globalmount'
mkdir -p /srv/volume "$mount" && touch /srv/volume/orders && mount --bind /srv/volume "$mount"`
	virtualAddress = `cp /bin/sleep /run/kube-vip && ip address add 172.30.9.9/32 dev lo && group=/sys/fs/cgroup/unified
[ -d $group ] || group=/sys/fs/cgroup; mkdir -p $group/kubepods/vip
address=172.30.9.9 setsid /run/kube-vip 1h >/dev/null 2>&1 </dev/null &
echo $! >$group/kubepods/vip/cgroup.procs`
)

// TestReset wipes a cluster whose data folder is a mount point that also holds the operator's own file.
// The cluster that follows it serves the cases that need only two nodes.
func TestReset(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	first := harness.Older
	if !harness.Real {
		first = catalog.All[0].Version
	}
	c.SetGroupVars("all", harness.Vars{"rke2_version": first, "rke2_data_dir": "/srv/data", "auto_renew_certificates": true})
	c.Sh("server1", "mkdir -p /srv/disk /srv/data && mount --bind /srv/disk /srv/data && echo mine >/srv/data/notes")
	c.DroverExits(0, "converge")
	id := strings.TrimSpace(c.DroverExits(0, "id").Stdout)

	c.Step("an upgrade does not skip etcd 3.5.26", func(t *testing.T, c *harness.Cluster) {
		c.NeedsStandIn("it needs a release from before that etcd")
		untouched(t, c, func() {
			refused(t, c, []string{"upgrade", "-e", "rke2_version=" + harness.Stable}, "etcd must run 3.5.26", "v1.33.7+rke2r2")
		})
	})
	c.Step("what is refused changes nothing", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() {
			refused(t, c, []string{"reset", "--limit", "agent1", "--confirm", "reset:" + id}, "drover node remove agent1")
			mustContain(t, c.DroverExits(4, "reset", "--confirm", "reset:blank").Stderr, "agent1, server1",
				"local snapshots and the token", "--save-snapshot")
			gated(t, c, "reset:"+id, "reset")
			gated(t, c, "reset:"+id, "playbook", "reset.yml", "-e", "reset_confirmation=yes")
		})
		if saved := savedSnapshots(t, c); len(saved) > 0 {
			t.Errorf("saved: %v", saved)
		}
	})
	c.Step("reset saves a snapshot and wipes the hosts", func(t *testing.T, c *harness.Cluster) {
		c.Sh("agent1", stagedVolume)
		c.Sh("server1", virtualAddress)
		// The key log takes the name of a saved snapshot out of RKE2's output too. A start with it would break kube-proxy.
		c.WriteFile("server1", configPath+".d/90-log.yaml", "log: /var/log/server.log\n")
		run := startAtTerminal(t, c, "reset")
		run.answer("first? (yes/no)", "yes")
		run.answer("Type reset:"+id, "reset:"+id)
		awaitExit(t, run.Process, 0)
		mustContain(t, strings.Join(savedSnapshots(t, c), " "), id+"/before-reset-server1-")
		blank(t, c, "server1")
		blank(t, c, "agent1")
		c.Sh("agent1", "test -f /srv/volume/orders")
		c.Sh("server1", "ip -o address | grep -q 172.30.1.1/ && ! ip -o address | grep 172.30.9.9")
		if left := c.Sh("server1", "ls -A /srv/data"); left != "notes" {
			t.Errorf("the data folder holds %q", left)
		}
		c.DroverExits(0, "playbook", "reset.yml", "--confirm", "reset:blank")
	})
	c.Step("converge builds another cluster", func(t *testing.T, c *harness.Cluster) {
		// With Cilium, the upgrade below also waits for each node's Cilium pod.
		c.SetGroupVars("all", harness.Vars{"rke2_version": harness.Older, "kube_network_plugin": "cilium"})
		c.DroverExits(0, "converge")
		nowRunning(t, c, []string{"server1"}, "agent1")
		if again := strings.TrimSpace(c.DroverExits(0, "id").Stdout); again == id {
			t.Errorf("the cluster is still %s", id)
		}
	})
	c.Step("an agent whose password has changed keeps its Node, and one that has lost it is replaced", func(t *testing.T, c *harness.Cluster) {
		uid := func() string { return c.Kubectl("get", "node", "agent1", "-o", "jsonpath={.metadata.uid}") }
		before := uid()
		c.Sh("agent1", `echo another >/etc/rancher/node/password; systemctl restart --no-block rke2-agent
timeout 60 sh -c 'until journalctl -u rke2-agent | grep -q "Node password rejected"; do sleep 0.2; done'`)
		gated(t, c, "replace:agent1", "node", "replace", "agent1")
		c.DroverExits(0, "node", "replace", "agent1", "--confirm", "replace:agent1")
		c.Sh("agent1", "systemctl is-active rke2-agent && grep -x another /etc/rancher/node/password")
		if uid() != before {
			t.Error("the Node is a new one")
		}

		c.Sh("agent1", "rm /etc/rancher/node/password")
		c.DroverExits(0, "node", "replace", "agent1", "--confirm", "replace:agent1")
		if nowRunning(t, c, []string{"server1"}, "agent1"); uid() == before {
			t.Error("the Node is the old one")
		}
	})
	c.Step("a kubelet that refuses its settings is not waited for", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("agent1", harness.Vars{"rke2_host_config": harness.Vars{"kubelet-arg": []string{"network-plugin=cni"}}})
		mustContain(t, c.DroverExits(1, "converge").Stderr, "the kubelet refuses its settings", "network-plugin")
		c.SetHostVars("agent1", harness.Vars{"rke2_host_config": harness.Vars{}})
		c.DroverExits(0, "converge")
	})
	c.Step("an upgrade keeps to its own cordons", keepsToItsOwnCordons)
}
