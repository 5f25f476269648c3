package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// confirmed adds the phrase for that verb to a command.
func confirmed(c *harness.Cluster, verb string, args ...string) []string {
	return append(args, "--confirm", verb+":"+strings.TrimSpace(c.DroverExits(0, "id").Stdout))
}

// writeNote makes a Secret, which only the cluster's own keys can open after a restore.
func writeNote(c *harness.Cluster, name string) {
	c.Kubectl("create", "secret", "generic", name, "--from-literal=note="+name)
}

func hasJustNotes(t *testing.T, c *harness.Cluster, names ...string) {
	t.Helper()
	got := c.Kubectl("get", "secrets", "-o", "jsonpath={.items[*].metadata.name}")
	if err := harness.Exactly(names...)(strings.Fields(got), nil); err != nil {
		t.Errorf("Secrets: %v", err)
	}
}

// TestRestoreAndRecover takes three servers through an interrupted restore, and then through each way of recover.
func TestRestoreAndRecover(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3})
	servers := c.Hosts()
	c.SetGroupVars("all", harness.Vars{"rke2_etcd_snapshot_compress": true})
	c.DroverExits(0, "converge")
	writeNote(c, "before")
	c.Sh("server2", "rke2 etcd-snapshot save --name kept")
	kept := c.Sh("server2", "ls "+dataDir+"/server/db/snapshots")
	writeNote(c, "after")

	c.Step("an interrupted restore from a peer's zipped snapshot blocks converge, and finishes", func(t *testing.T, c *harness.Cluster) {
		restore := confirmed(c, "restore", "snapshot", "restore", kept)
		run := c.StartDrover(harness.Options{}, restore...)
		// The reset is so brief that only a loop on the host is sure to see it.
		c.Sh("server1", "timeout 60 sh -c 'until systemctl is-active drover-reset | grep -q activating; do sleep 0.02; done'")
		run.Signal(syscall.SIGKILL)
		run.Wait()
		for _, host := range servers[1:] {
			c.Sh(host, "! pgrep -x etcd && ! systemctl is-enabled rke2-server && test -d "+dataDir+"/server/db/etcd/member/wal")
		}
		refused(t, c, []string{"converge", "--dry-run"}, "a restore of "+kept+" was interrupted")

		c.DroverExits(0, restore...)
		nowRunning(t, c, servers)
		joinedPinned(t, c, servers...)
		hasJustNotes(t, c, "before")
		for _, host := range servers {
			c.Sh(host, "ls -d "+dataDir+"/server/db/before-restore-*/etcd/member/wal && systemctl is-enabled rke2-server")
		}
		c.Sh("server2", "test -s "+dataDir+"/server/db/snapshots/"+kept)
		mustContain(t, strings.Join(historyOf(t, c), "\n"), "converge: succeeded", kept+": unfinished restore:", kept+": succeeded restore:")
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("recover takes out a dead server, starts a stopped one and joins a wiped one", func(t *testing.T, c *harness.Cluster) {
		recoversWithQuorum(t, c, servers)
	})
	c.Step("recover resets from the survivor only once the others are named as dead", recoversWithoutQuorum)
	c.Step("recover restores a snapshot when no data is left", recoversFromTheNewestSnapshot)
}

// TestRestoreElsewhere restores one server and one agent: back across an upgrade, and onto new hosts.
func TestRestoreElsewhere(t *testing.T) {
	t.Parallel()
	older, newer := harness.Older, harness.Stable
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1, Spare: 1})
	c.SetGroupVars("all", harness.Vars{"rke2_version": older})
	c.DroverExits(0, "converge")
	writeNote(c, "before")
	bundle := filepath.Join(c.Home, "backup.tar.gz")
	c.DroverExits(0, "snapshot", "save", "--out", bundle)
	writeNote(c, "after")

	c.Step("what cannot be restored is refused with everything running", func(t *testing.T, c *harness.Cluster) {
		file := func(name, content string) string {
			if err := os.WriteFile(filepath.Join(c.Home, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			return "./" + name
		}
		plain := c.StartProgram(harness.Options{}, "sh", "-c",
			"tar -xzf backup.tar.gz snapshot.db && head -c 100000 snapshot.db >truncated").Wait()
		if plain.Code != 0 {
			t.Fatal(plain.Output())
		}
		restore := confirmed(c, "restore", "snapshot", "restore")
		untouched(t, c, func() {
			for _, refusal := range [][]string{
				{"is truncated", "truncated"},
				{"is empty", file("empty", "")},
				{"no token in --token-file fits", "snapshot.db", "--token-file", file("token", "not-the-token\n")},
				{"rke2_token does not fit", "snapshot.db", "-e", "rke2_token=not-the-token"},
				{"the pod range", bundle, "-e", "kube_pods_subnet=10.200.0.0/16"},
				{"no snapshot is named", "nothing-like-it"},
				{"neither the inventory nor the cluster has", bundle, "--dead", "sever1"},
			} {
				refused(t, c, append(restore[:4:4], refusal[1:]...), refusal[0])
			}
			gated(t, c, restore[3], "snapshot", "restore", bundle)
			refused(t, c, confirmed(c, "drill", "snapshot", "drill", "-e", "rke2_disposable=true"), "setting it later is not enough")
		}, "server1", "agent1")
		hasJustNotes(t, c, "after", "before")
	})
	c.Step("so is a release that is older than the snapshot's", func(t *testing.T, c *harness.Cluster) {
		c.NeedsStandIn("it needs a third release")
		oldest := catalog.All[0].Version
		untouched(t, c, func() {
			refused(t, c, confirmed(c, "restore", "snapshot", "restore", bundle, "-e", "rke2_version="+oldest), "which is newer than "+oldest)
		}, "server1", "agent1")
	})
	c.Step("nothing is stopped without the undo snapshot that the gate promised", func(t *testing.T, c *harness.Cluster) {
		const folder = dataDir + "/server/db/snapshots"
		restore := confirmed(c, "restore", "snapshot", "restore", bundle, "--wait-timeout", "3s")
		c.Sh("server1", "mv "+folder+" "+folder+".away && touch "+folder)
		restartsOnly(t, c, nil, func() {
			mustContain(t, c.DroverExits(1, restore...).Stderr, "could not be saved", "--no-undo-snapshot")
			mustContain(t, c.DroverExits(4, "snapshot", "restore", bundle, "--no-undo-snapshot").Stderr, "NO UNDO")
		}, "server1", "agent1")
		c.Sh("server1", "rm "+folder+" && mv "+folder+".away "+folder)
		hasJustNotes(t, c, "after", "before")
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("it is the way back from an upgrade, and waits for etcd to take its undo snapshot", func(t *testing.T, c *harness.Cluster) {
		c.DroverExits(0, "upgrade", "-e", "rke2_version="+newer, "-e", "drain_nodes=false")
		restore := confirmed(c, "restore", "snapshot", "restore", bundle)
		etcd := c.Sh("server1", "pgrep -x etcd")
		c.Sh("server1", "kill -STOP "+etcd)
		run := c.StartDrover(harness.Options{}, restore...)
		run.WaitFor("to save the present state first")
		c.Sh("server1", "kill -CONT "+etcd)
		if result := run.Wait(); result.Code != 0 {
			t.Fatalf("exit %d:\n%s", result.Code, result.Output())
		}
		c.Sh("server1", "test -s "+dataDir+"/server/db/snapshots/before-restore-*")
		if !slices.ContainsFunc(savedSnapshots(t, c), func(file string) bool { return strings.Contains(file, "/before-restore-") }) {
			t.Error("no undo snapshot was kept")
		}
		nowRunning(t, c, []string{"server1"}, "agent1")
		hasJustNotes(t, c, "before")
		if got := c.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"); got != older+" "+older {
			t.Errorf("the kubelets are at %s", got)
		}
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("the bundle alone rebuilds it on blank hosts, with new and old names", func(t *testing.T, c *harness.Cluster) {
		ca := c.CAHashes("server1")["server1"]
		c.Do(harness.PowerOff, "server1")
		c.Do(harness.Wipe, "agent1")
		if err := os.RemoveAll(filepath.Join(c.Inventory(), "credentials")); err != nil {
			t.Fatal(err)
		}
		c.SetGroupVars("all", harness.Vars{"rke2_version": nil})
		c.SetGroups("spare1", "kube_control_plane", "etcd")
		c.RemoveHost("server1")
		c.DroverExits(0, "snapshot", "restore", bundle, "--confirm", "restore:blank")
		nowRunning(t, c, []string{"spare1"}, "agent1")
		hasJustNotes(t, c, "before")
		if got := c.Kubectl("get", "nodes", "-o", "name"); got != "node/agent1\nnode/spare1" || c.CAHashes("agent1")["agent1"] != ca {
			t.Errorf("the Nodes are %q, or the CA has changed", got)
		}
		mustContain(t, c.Sh("spare1", "cat "+dataDir+"/server/token"), strings.TrimSpace(privateFile(t, c, "credentials/rke2_token")))
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("the snapshot has brought the history along", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, strings.Join(historyOf(t, c), "\n"), "drover converge: succeeded")
	})
	c.Step("an agent that outlives its servers is kept as it is", func(t *testing.T, c *harness.Cluster) {
		const identity = "cat /etc/rancher/node/password"
		before := c.Sh("agent1", identity)
		c.Do(harness.Wipe, "spare1")
		said := c.DroverExits(0, "snapshot", "restore", bundle, "--confirm", "restore:blank").Output()
		if strings.Contains(said, "uninstall") || strings.Contains(said, "belongs to cluster") {
			t.Errorf("agent1 is taken for a stranger:\n%s", said)
		}
		nowRunning(t, c, []string{"spare1"}, "agent1")
		joinedPinned(t, c, "agent1")
		if c.Sh("agent1", identity) != before {
			t.Error("agent1 has another node password")
		}
	})
}

// restore follows the stage's outage: RKE2 is stopped, the token has been rotated, and only the bucket has a sound copy.
func (s *snapshotStage) restore(t *testing.T, c *harness.Cluster) {
	token := "cat " + dataDir + "/server/token"
	rotated := c.Sh("server2", token)
	said := c.DroverExits(0, confirmed(c, "restore", "snapshot", "restore", "S3:"+s.full)...).Stderr
	mustContain(t, said, "the nodes keep the files that they have", "no snapshot of the present state is taken")
	if strings.Contains(said, "waiting up to") {
		t.Error("it waited, though RKE2 was stopped")
	}
	nowRunning(t, c, c.Hosts())
	if c.Sh("server2", token) == rotated {
		t.Error("the cluster has not gone back to the snapshot's token")
	}
	for _, host := range c.Hosts() {
		c.Sh(host, "rke2-killall.sh")
	}
}
