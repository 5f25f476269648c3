package scenarios

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

const (
	handSnapshotDir = handData + "/server/db/snapshots"
	handSchedule    = "etcd-snapshot-schedule-cron: '@every 2s'\n"
)

func handSnapshots(t *testing.T, c *harness.Cluster) {
	first := byHand{t, c, "server1"}
	c.Kubectl("create", "secret", "generic", "before", "--from-literal", "word=kept-in-the-dark")
	first.ends(0, "rke2 etcd-snapshot save --name plain", "Unknown flag --token", "Snapshot plain-server1-")
	first.ends(0, "rke2 etcd-snapshot save --name packed --snapshot-compress", ".zip saved.")
	first.ends(1, "rke2 etcd-snapshot save --dir /absent", "see server log for details")
	if output := first.ends(0, "rke2 etcd-snapshot save --dir "+catalog.ImageStore); strings.Contains(output, "saved.") {
		t.Errorf("a failed dump was reported as saved:\n%s", output)
	}
	first.ends(0, "rke2 etcd-snapshot delete absent", "Snapshot absent not found.")
	first.ends(0, "cp "+handSnapshotDir+"/plain-* "+handSnapshotDir+
		"/plainer-1 && rke2 etcd-snapshot prune --name plain --snapshot-retention 1", "plainer-1 deleted.")
	first.ends(0, "rke2 etcd-snapshot ls", "file://"+handSnapshotDir+"/plain-server1-")
	first.sh("grep -q /bootstrap/$(printf first | sha256sum | head -c 12) " + handSnapshotDir + "/plain-* && ! grep kept-in-the-dark " +
		handSnapshotDir + "/plain-*")
	mustContain(t, c.Kubectl("get", "etcdsnapshotfile"), "local-plain-server1-", "local-on-demand-server1-")
	c.Kubectl("create", "secret", "generic", "after")
}

func handRotates(t *testing.T, c *harness.Cluster) {
	first, second := byHand{t, c, "server1"}, byHand{t, c, "server2"}
	second.until("rke2 secrets-encrypt status | grep 'All hashes match'")
	first.ends(0, "rke2 secrets-encrypt rotate-keys && rke2 secrets-encrypt status", "Stage: reencrypt_finished", "hash does not match")
	second.ends(1, "rke2 secrets-encrypt rotate-keys")
	const rotateCA = "rke2 certificate rotate-ca --path " + handData + "/server"
	first.ends(1, rotateCA, "see server log for details")
	first.ends(0, rotateCA+" --force && journalctl -u rke2-server", "certificates saved to datastore", "only a single certificate")
	first.ends(0, "rke2 token rotate --token first --new-token second", "Token rotated")
	if got := first.status("/db/info", "-u server:second"); got != "401" {
		t.Errorf("before a restart the new token got %s", got)
	}
	for _, server := range []byHand{first, second} {
		server.sh("sed -i 's/^token: first/token: second/' /etc/rancher/rke2/config.yaml && systemctl restart rke2-server")
	}
	second.until("rke2 secrets-encrypt status -o json | grep '\"hashmatch\": true'")
	// Its API server outlives the restart, and takes a moment to read the new keys.
	second.until(handData + "/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml get secret before")
}

func handRemoves(t *testing.T, c *harness.Cluster) {
	second := byHand{t, c, "server2"}
	c.Kubectl("annotate", "node", "server2", "etcd.rke2.cattle.io/remove=true")
	c.Kubectl("wait", "node/server2", "--for", `jsonpath={.metadata.annotations.etcd\.rke2\.cattle\.io/removed-node-name}`, "--timeout", "2m")
	c.AwaitVoters("server1")
	const tombstone = handData + "/server/db/etcd/tombstone"
	second.until("! pgrep -x etcd && ! pgrep -x kube-apiserver")
	second.sh("systemctl stop rke2-server && test ! -e " + tombstone + " && touch " + tombstone)
	second.ends(1, "rke2 server --server=", "tombstone file has been detected")
	second.sh("systemctl start rke2-server")
	c.AwaitVoters("server1", "server2")
	second.ends(0, "rke2-killall.sh && ! pgrep -x etcd")
}

func handRestores(t *testing.T, c *harness.Cluster) {
	first, second := byHand{t, c, "server1"}, byHand{t, c, "server2"}
	const reset = "rke2 server --cluster-reset"
	const restore = reset + " --cluster-reset-restore-path "
	second.ends(1, reset, "cannot perform cluster-reset while server URL is set")
	second.ends(0, reset+" --server=", `level=error msg="Shutdown request received: \"Managed etcd cluster membership has been reset`)
	second.ends(1, reset+" --server=", "was previously reset")
	first.sh("systemctl stop rke2-server")
	first.ends(1, restore+"/absent", "snapshot path does not exist")
	if !harness.Real { // only some releases have this defect
		first.ends(1, restore+handSnapshotDir+"/packed-*", "no such file or directory")
	}
	// Its exit code is that of a success.
	first.ends(0, restore+handSnapshotDir+"/plain-*", "Shutdown request received: failed to save", "encrypted with different token")
	first.sh("mv " + handData + "/server/db/etcd-old-* /tmp && sed -i 's/^token: second/token: first/' /etc/rancher/rke2/config.yaml")
	first.ends(0, restore+handSnapshotDir+"/plain-*", "membership has been reset")
	first.sh("systemctl start rke2-server")
	first.until("test ! -e " + handData + "/server/db/reset-flag")
	c.AwaitVoters("server1")
	if got := c.Kubectl("get", "secrets", "-o", "name"); got != "secret/before" {
		t.Errorf("the restored cluster holds %q", got)
	}
}

func TestStandInSplitRoles(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 2})
	const etcdOnly = handLean + "token: split\ndisable-apiserver: true\ndata-dir: /srv/rke2\n"
	c.Step("an etcd-only server starts without an API", func(t *testing.T, c *harness.Cluster) {
		etcd := byHand{t, c, "server1"}.install(harness.Older).configure(etcdOnly + "profile: etcd\n" + handSchedule)
		c.WriteFile("server1", "/etc/default/rke2-server", "CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS=30\n")
		etcd.ends(0, "useradd -r etcd && systemctl start rke2-server && pgrep -x -u etcd etcd && rke2 certificate check -d /srv/rke2",
			"will expire within 120 days")
		if got := etcd.status("/v1-rke2/readyz", "-u node:split"); got != "503" {
			t.Errorf("readyz answers %s", got)
		}
	})
	c.Step("a start renews leaves, and an upgrade replaces pods", func(t *testing.T, c *harness.Cluster) {
		etcd := byHand{t, c, "server1"}
		before := etcd.sh("pgrep -x etcd")
		etcd.install(harness.Stable).sh("rm /etc/default/rke2-server && systemctl restart rke2-server")
		etcd.ends(1, "rke2 certificate check -d /srv/rke2 -o table | grep WARNING")
		etcd.until("pgrep -x etcd | grep -vx " + before)
		etcd.sh("rke2-killall.sh && pgrep -x etcd")
		etcd.ends(0, "rke2 certificate rotate -d /srv/rke2 -s etcd && test ! -e /srv/rke2/server/tls/etcd/client.key", "Successfully backed up")
		etcd.sh("systemctl start rke2-server")
	})
	c.Step("a wiped member's name is taken", func(t *testing.T, c *harness.Cluster) {
		twin := byHand{t, c, "server2"}.install(harness.Stable)
		twin.configure(etcdOnly+"node-name: server1\n"+twin.joining("server1")).ends(0, "rke2 server", "duplicate node name found")
		twin.sh("rm -rf /srv/rke2 /etc/rancher/node")
	})
	c.Step("a control-plane-only server joins", func(t *testing.T, c *harness.Cluster) {
		api := byHand{t, c, "server2"}
		api.configure(handLean + "token: split\ndisable-etcd: true\naudit-policy-file: /etc/audit/mistyped.yaml\n" + api.joining("server1"))
		api.sh("mkdir /etc/audit && touch /etc/audit/policy.yaml && systemctl start rke2-server")
		api.sh("cd /proc/$(pgrep -x kube-apiserver)/root && grep 'level: None' etc/audit/mistyped.yaml && test ! -e etc/audit/policy.yaml")
		byHand{t, c, "server1"}.until("ls /srv/rke2/server/db/snapshots/etcd-snapshot-server1-*")
		api.until(handData + "/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml wait --for condition=EtcdIsVoter node/server1")
		if got := c.Kubectl("get", "nodes", "-l", "node-role.kubernetes.io/etcd", "-o", "name"); got != "node/server1" {
			t.Errorf("the etcd Nodes are %q", got)
		}
	})
	c.Step("without server: it becomes a cluster of its own", func(t *testing.T, c *harness.Cluster) {
		api := byHand{t, c, "server2"}
		api.configure(handLean + "token: split\ndisable-etcd: true\n").sh("systemctl restart rke2-server")
		api.ends(1, handData+"/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml get node server1", "not found")
	})
}
