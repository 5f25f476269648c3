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
	c.Sh("spare1", "systemd-run -q /usr/lib/lab/images/runtime/etcd --data-dir /var/lib/store --listen-client-urls "+endpoint+" --advertise-client-urls "+endpoint)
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

	c.DroverExits(0, "node", "remove", "server1", "--confirm", "remove:server1")
	c.AwaitReadyNodes("server2")
}
