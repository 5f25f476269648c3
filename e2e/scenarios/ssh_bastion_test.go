package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestSSHFiftyHostsBehindABastion leaves the bastion's sshd at its defaults. The fifty are names of one node,
// which puts the same load on the bastion as fifty machines.
func TestSSHFiftyHostsBehindABastion(t *testing.T) {
	t.Parallel()
	const hosts = 50
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 1})
	d := newDesk(t, c)
	configureSSHD(c, "server1", onlyFrom(c.Address("spare1")), "MaxStartups 100")
	d.add("config", "Host node*\n HostName %s", c.Address("server1"))
	c.SetGroupVars("all", harness.Vars{"ansible_user": "ops", "ansible_ssh_private_key_file": c.Lab().PrivateKey()})

	var inventory strings.Builder
	inventory.WriteString("all:\n  children:\n    etcd: {children: {kube_control_plane: {}}}\n    kube_control_plane:\n      hosts:\n")
	for i := 1; i <= hosts; i++ {
		fmt.Fprintf(&inventory, "        node%d: {}\n", i)
	}
	reachesAll := func(t *testing.T, c *harness.Cluster, args ...string) {
		logins := journalCount(c, "server1", "Accepted publickey for ops")
		// The ID is blank only if every server has answered.
		mustContain(t, c.DroverExits(0, append([]string{"id", "--timeout", "60"}, args...)...).Stdout, "blank")
		if logins = journalCount(c, "server1", "Accepted publickey for ops") - logins; logins != hosts {
			t.Errorf("%d logins, want %d", logins, hosts)
		}
	}

	c.Step("Kubespray's bastion sees one login", func(t *testing.T, c *harness.Cluster) {
		c.WriteInventoryFile("hosts.yml", inventory.String()+"  hosts:\n    bastion: {ansible_host: "+c.Address("spare1")+"}\n")
		reachesAll(t, c)
		if logins := journalCount(c, "spare1", "Accepted publickey for ops"); logins != 1 {
			t.Errorf("%d logins to the bastion", logins)
		}
	})
	c.Step("ProxyCommands stay below MaxStartups", func(t *testing.T, c *harness.Cluster) {
		c.WriteInventoryFile("hosts.yml", inventory.String())
		reachesAll(t, c, "--ssh-common-args", "-o "+harness.Quote("ProxyCommand="+d.proxyCommand("spare1")))
		if journalCount(c, "spare1", "past MaxStartups") > 0 {
			t.Error("the bastion dropped connections")
		}
	})
}
