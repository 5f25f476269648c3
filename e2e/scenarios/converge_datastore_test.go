package scenarios

import (
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestConvergeExternalDatastore keeps the cluster's state in an etcd that runs on a spare host.
func TestConvergeExternalDatastore(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 2, Spare: 1})
	c.Lab() // only the lab's hosts have an etcd to run by hand
	endpoint := "http://" + c.Address("spare1") + ":2379"
	c.Sh("spare1", "systemd-run -q /usr/lib/lab/images/runtime/etcd --data-dir /var/lib/store --listen-client-urls "+endpoint+
		" --advertise-client-urls "+endpoint)
	servers := []string{"server1", "server2"}
	for _, server := range servers {
		c.SetGroups(server, "kube_control_plane", "kube_node")
	}
	c.SetGroupVars("all", harness.Vars{"rke2_external_datastore": harness.Vars{"endpoint": endpoint}})
	refused(t, c, []string{"converge"}, "rke2_token")

	c.SetGroupVars("all", harness.Vars{"rke2_token": "the-datastore-token"})
	c.DroverExits(0, "converge")
	c.AwaitReadyNodes(servers...)
	if hashes := c.CAHashes(servers...); hashes["server1"] != hashes["server2"] {
		t.Errorf("two clusters: %v", hashes)
	}
	c.Sh("server1", "! pgrep -x etcd")
	untouched(t, c, func() {
		c.DroverExits(0, "converge")
		c.DroverExits(0, "health")
		refused(t, c, []string{"recover"}, "external datastore")
		refused(t, c, []string{"snapshot", "save"}, "external datastore")
	}, servers...)

	// The same store has a second address, and an empty one listens beside it.
	empty, alias := "http://"+c.Address("spare1")+":3379", "http://store.lab:2379"
	c.Sh("spare1", "systemd-run -q /usr/lib/lab/images/runtime/etcd --data-dir /var/lib/empty --listen-peer-urls http://127.0.0.1:3380 "+
		"--listen-client-urls "+empty+" --advertise-client-urls "+empty)
	awaitHost(c, "server1", "the empty store answers", "curl -fs "+empty+"/health")
	c.Sh("server1", "echo "+c.Address("spare1")+" store.lab >>/etc/hosts")
	untouched(t, c, func() {
		refused(t, c, []string{"converge", "-e", "rke2_external_datastore=" + empty}, "does not hold cluster")
		c.DroverExits(2, "plan", "--detailed-exitcode", "-e", "rke2_external_datastore="+alias)
	}, servers...)

	// The cluster moves under a CA of the operator's own.
	giveCompanyCA(c)
	rotatesCAs(t, c, c.CAHashes("server1")["server1"][:8], servers, nil)

	c.DroverExits(0, "node", "remove", "server1", "--confirm", "remove:server1")
	c.AwaitReadyNodes("server2")
}
