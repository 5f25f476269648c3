package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const joinDropIn = "/etc/rancher/rke2/config.yaml.d/50-drover-join.yaml"

// TestNodes grows a cluster from one server to three and five, and shrinks it to one that was not the first.
func TestNodes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 5, Agents: 2})
	for _, host := range []string{"server2", "server3", "server4", "server5", "agent2"} {
		c.SetGroups(host)
	}
	c.DroverExits(0, "converge")
	addServers := func(t *testing.T, c *harness.Cluster, hosts ...string) {
		for _, host := range hosts {
			c.SetGroups(host, "kube_control_plane", "etcd")
		}
		restartsOnly(t, c, hosts, func() { c.DroverExits(0, append([]string{"node", "add"}, hosts...)...) })
	}

	c.Step("the last server stays", func(t *testing.T, c *harness.Cluster) {
		refused(t, c, []string{"node", "remove", "server1", "--confirm", "remove:server1"}, "last server")
		refused(t, c, []string{"node", "add", "server2"}, "no host server2")
	})
	c.Step("an agent joins while another is down", func(t *testing.T, c *harness.Cluster) {
		c.SetGroups("agent2", "kube_node")
		c.Sh("agent1", "systemctl stop ssh.service")
		restartsOnly(t, c, []string{"agent2"}, func() {
			if result := c.DroverExits(0, "node", "add", "agent2", "-v"); strings.Contains(result.Output(), "agent1") {
				t.Error("agent1 was contacted")
			}
		})
		c.Sh("agent1", "systemctl start ssh.service")
		nowRunning(t, c, []string{"server1"}, "agent1", "agent2")
	})
	c.Step("one server grows to three", func(t *testing.T, c *harness.Cluster) {
		addServers(t, c, "server2", "server3")
		nowRunning(t, c, threeServers, "agent1", "agent2")
		mustContain(t, c.Sh("server1", "cat "+joinDropIn), c.Address("server2"))
	})
	c.Step("the wiped first server is replaced", replacesFirstServer)
	c.Step("it has the whole history again", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, c.Sh("server1", "cat "+historyFile), `"drover converge"`, `"drover node add agent2"`, `["replace:server1"]`)
	})
	c.Step("three grow to five", func(t *testing.T, c *harness.Cluster) {
		addServers(t, c, "server4", "server5")
		nowRunning(t, c, append(slices.Clone(threeServers), "server4", "server5"), "agent1", "agent2")
	})
	c.Step("a dead server that has left the inventory is removed", func(t *testing.T, c *harness.Cluster) {
		c.Do(harness.PowerOff, "server5")
		c.RemoveHost("server5")
		refused(t, c, []string{"node", "remove", "server5"}, "--dead")
		c.DroverExits(0, "node", "remove", "server5", "--dead", "--confirm", "remove:server5")
		forgotten(t, c, "server5")
	})
	c.Step("the first server is removed", removesFirstServer)
	c.Step("three shrink to one", func(t *testing.T, c *harness.Cluster) {
		c.DroverExits(0, "node", "remove", "server3", "server4", "--confirm", "remove:server3", "--confirm", "remove:server4")
		nowRunning(t, c, []string{"server2"}, "agent1", "agent2")
		c.SetGroups("server3")
		c.SetGroups("server4")
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("an agent is removed by the playbook, and comes back by another", func(t *testing.T, c *harness.Cluster) {
		removal := []string{"playbook", "remove-node.yml", "-e", "node=agent2", "--confirm", "remove:agent2"}
		c.Apply(`---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: slow},
spec: {attacher: disks.example, nodeName: agent2, source: {persistentVolumeName: disk-7}}}`)
		untouched(t, c, func() {
			mustContain(t, c.DroverExits(1, append(removal, "--wait-timeout", "3s")...).Stderr, "still attached: disk-7")
		}, "agent2")
		c.Kubectl("delete", "volumeattachment", "slow")
		c.DroverExits(0, removal...)
		forgotten(t, c, "agent2")
		blank(t, c, "agent2")
		c.DroverExits(0, "playbook", "scale.yml")
		nowRunning(t, c, []string{"server2"}, "agent1", "agent2")
	})
}

func replacesFirstServer(t *testing.T, c *harness.Cluster) {
	ca := c.CAHashes("server2")["server2"]
	c.Do(harness.Wipe, "server1")
	c.AwaitLeader("server2")
	untouched(t, c, func() {
		mustContain(t, c.DroverExits(1, "converge", "--limit", "server1").Stderr, "drover node replace server1")
		refused(t, c, []string{"node", "add", "server1"}, "drover node replace server1")
		refused(t, c, []string{"node", "remove", "server2", "--confirm", "remove:server2"}, "1 healthy of 2 voters", "server1-")
		gated(t, c, "replace:server1", "node", "replace", "server1")
		gated(t, c, "remove:agent1", "node", "remove", "agent1")
		gated(t, c, "remove:agent1", "playbook", "remove-node.yml", "-e", "node=agent1", "-e", "skip_confirmation=true")
	})
	restartsOnly(t, c, []string{"server1"}, func() { c.DroverExits(0, "node", "replace", "server1", "--confirm", "replace:server1") })
	nowRunning(t, c, threeServers, "agent1", "agent2")
	joinedPinned(t, c, "server1")
	if now := c.CAHashes("server1")["server1"]; now != ca {
		t.Errorf("server1 has the CA %s, and the cluster %s", now, ca)
	}
}

func removesFirstServer(t *testing.T, c *harness.Cluster) {
	staying := []string{"server2", "server3", "server4", "agent1", "agent2"}
	before := len(savedSnapshots(t, c))
	// Without curl etcd cannot be asked, so this member goes by way of RKE2's controller.
	c.Sh("server2", "mv /usr/bin/curl /usr/bin/curl.away")
	restartsOnly(t, c, nil, func() { c.DroverExits(0, "node", "remove", "server1", "--confirm", "remove:server1") }, staying...)
	c.Sh("server2", "mv /usr/bin/curl.away /usr/bin/curl")
	nowRunning(t, c, staying[:3], staying[3:]...)
	forgotten(t, c, "server1")
	blank(t, c, "server1")
	if len(savedSnapshots(t, c)) == before {
		t.Error("no snapshot was kept")
	}
	for _, host := range staying {
		c.Sh(host, "! grep -F "+c.Address("server1")+": "+joinDropIn)
	}
	mustContain(t, c.DroverExits(0, "node", "remove", "server1", "-o", "json").Stdout, `"changed": false`)
	c.SetGroups("server1")
	c.DroverExits(0, "plan", "--detailed-exitcode")
}

// gated requires exit code 4 for no phrase and for a wrong one, and the right one to be named.
func gated(t *testing.T, c *harness.Cluster, phrase string, args ...string) {
	t.Helper()
	mustContain(t, c.DroverExits(4, args...).Stderr, "--confirm "+phrase)
	c.DroverExits(4, append(args, "--confirm", phrase+"x")...)
}

// forgotten requires, without waiting, that the cluster has neither a Node nor a password for the name.
func forgotten(t *testing.T, c *harness.Cluster, name string) {
	t.Helper()
	if left := c.Kubectl("-n", "kube-system", "get", "--ignore-not-found", "-o", "name", "node/"+name,
		"secret/"+name+".node-password.rke2"); left != "" {
		t.Errorf("the cluster still has %s", left)
	}
}

// blank requires that a host has no process or file of RKE2's or drover's.
func blank(t *testing.T, c *harness.Cluster, host string) {
	t.Helper()
	left := c.Sh(host, `pgrep -l 'rke2|etcd|kube|containerd'
find /etc /usr/local /var/lib /root -xdev \( -iname '*rke2*' -o -iname '*drover*' -o -name rancher -o -name kubectl \
	-o -path /root/.kube/config \) -prune -print`)
	if left != "" {
		t.Errorf("%s still has:\n%s", host, left)
	}
}

// savedSnapshots lists the files that operations have kept on the operator's machine, which only their owner may read.
func savedSnapshots(t *testing.T, c *harness.Cluster) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(c.Inventory(), "artifacts/snapshots/*/*"))
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 || info.Size() == 0 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
	return files
}
