package scenarios

import (
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// silence ends RKE2 and sshd. Unlike a power cut, that costs drover no timeout at each command.
func silence(c *harness.Cluster, hosts ...string) {
	for _, host := range hosts {
		// The session may end with sshd, and drover's refusals show whether it has worked.
		_, _ = c.Try(host, "rke2-killall.sh; systemctl stop ssh.socket; systemctl stop ssh.service || systemctl stop sshd.service")
	}
}

func recoversWithQuorum(t *testing.T, c *harness.Cluster, servers []string) {
	writeNote(c, "since")
	recovery := confirmed(c, "recover", "recover")
	silence(c, "server3")
	restartsOnly(t, c, nil, func() {
		refused(t, c, []string{"snapshot", "restore", "latest"}, "server3 cannot be stopped", "--dead server3")
		c.DroverExits(0, append(recovery, "--dead", "server3")...)
	}, "server1", "server2")
	nowRunning(t, c, servers[:2])

	c.Sh("server1", "rke2-killall.sh")
	c.Do(harness.Wipe, "server3")
	mustContain(t, c.DroverExits(4, "recover").Stderr, "RKE2 is started on server1", "server3, which joins anew")
	restartsOnly(t, c, []string{"server1", "server3"}, func() { c.DroverExits(0, recovery...) })
	nowRunning(t, c, servers)
	hasJustNotes(t, c, "before", "since")
	mustContain(t, c.DroverExits(0, "recover").Output(), "nothing to recover")
}

// recoversWithoutQuorum stops the survivor too, so its membership is read from its disk.
func recoversWithoutQuorum(t *testing.T, c *harness.Cluster) {
	phrase := confirmed(c, "recover")
	silence(c, "server1", "server2")
	c.Sh("server3", "rke2-killall.sh")
	untouched(t, c, func() {
		refused(t, c, append([]string{"recover"}, phrase...), "may still be a working cluster", "--dead server1,server2")
		refused(t, c, []string{"recover", "--dead", "server1,server2", "--survivor", "server1"}, "server1 has no data")
		gated(t, c, phrase[1], "recover", "--dead", "server1,server2", "--survivor", "server3")
	}, "server3")

	c.SetGroups("server1", "kube_control_plane", "etcd", "broken_etcd")
	c.SetGroups("server2", "kube_control_plane", "etcd", "broken_kube_control_plane")
	c.DroverExits(0, append([]string{"playbook", "recover-control-plane.yml"}, phrase...)...)
	nowRunning(t, c, []string{"server3"})
	hasJustNotes(t, c, "before", "since")
	if got := c.Kubectl("get", "nodes", "-o", "name"); got != "node/server3" {
		t.Errorf("the Nodes are %q", got)
	}
}

// recoversFromTheNewestSnapshot follows recoversWithoutQuorum, which has left one server.
func recoversFromTheNewestSnapshot(t *testing.T, c *harness.Cluster) {
	c.RemoveHost("server1")
	c.RemoveHost("server2")
	c.Sh("server3", "rke2 etcd-snapshot save --name sound")
	writeNote(c, "lost")
	c.Sh("server3", "rke2-killall.sh; cd "+dataDir+
		"/server/db && echo damaged >etcd/member/snap/db && rm -r etcd/member/wal && echo cut >snapshots/newer-server3-9999999999")
	mustContain(t, c.DroverExits(0, confirmed(c, "recover", "recover")...).Output(), "a newer snapshot may be passed over",
		"one cluster with sound-server3-")
	nowRunning(t, c, []string{"server3"})
	hasJustNotes(t, c, "before", "since")
}
