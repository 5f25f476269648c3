package scenarios

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/release"
)

// TestConvergeOneNode builds the smallest cluster through every kind of trouble.
func TestConvergeOneNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 2})
	c.SetGroupVars("all", harness.Vars{"kube_version": harness.Kubernetes(harness.Older), "download_retries": 1, "retry_stagger": 0})

	c.Step("wrong bytes are not installed", func(t *testing.T, c *harness.Cluster) {
		c.SetFaults(release.Fault{Kind: release.Corrupt, Match: ".tar.gz"})
		mustContain(t, c.DroverExits(1, "converge").Stderr, "SHA-256")
		c.Sh("server1", `! test -e /usr/local/bin/rke2 && test -z "$(find /var/lib/drover -name '*.tar.gz*')"`)
	})
	c.Step("Ctrl-C ends a download", func(t *testing.T, c *harness.Cluster) {
		c.SetFaults(release.Fault{Kind: release.Stall, Match: ".tar.gz"})
		run := c.StartDrover(harness.Options{}, "converge")
		run.WaitFor("download RKE2")
		interrupt(t, run)
		c.SetFaults()
	})
	c.Step("an interrupted first run is continued", continuesFirstRun)
	c.Step("a fatal log line fails at once, and the fixed node comes back", func(t *testing.T, c *harness.Cluster) {
		c.WriteFile("server1", configPath+".d/90-local.yaml", "etcd-snapshot-retention: many\n")
		c.Sh("server1", "systemctl stop rke2-server")
		mustContain(t, c.DroverExits(1, "converge").Stderr, "cannot read a value", "journalctl -u rke2-server", "many")
		c.Sh("server1", "rm "+configPath+".d/90-local.yaml")
		c.DroverExits(0, "converge")
		nowRunning(t, c, []string{"server1"})
	})
	c.Step("a start that hangs fails at the deadline, and a second Ctrl-C stops at once", func(t *testing.T, c *harness.Cluster) {
		c.SetGroups("spare1", "kube_node")
		c.WriteFile("spare1", "/run/systemd/system/rke2-agent.service.d/hang.conf",
			"[Service]\nExecStart=\nExecStart=/bin/sh -c 'echo going nowhere; exec sleep 1d'\n")
		mustContain(t, c.DroverExits(1, "converge", "--wait-timeout", "2s").Stderr, "gave up after 2s", "going nowhere")
		run := c.StartDrover(harness.Options{}, "converge", "-e", "kubelet_max_pods=99", "--limit", "spare1")
		run.WaitFor("spare1: join")
		run.Signal(os.Interrupt)
		run.WaitFor("Ctrl-C again")
		interrupt(t, run)
		c.Do(harness.Wipe, "spare1")
		c.SetGroups("spare1")
	})
	c.Step("turning a chart off needs its phrase", func(t *testing.T, c *harness.Cluster) {
		c.SetGroupVars("all", harness.Vars{"metrics_server_enabled": false})
		untouched(t, c, func() {
			mustContain(t, c.DroverExits(4, "converge").Stderr, "--confirm prune:rke2-metrics-server")
			c.DroverExits(4, "converge", "--confirm", "prune:rke2-coredns")
		}, "server1")
		c.DroverExits(0, "converge", "--confirm", "prune:rke2-metrics-server")
		mustContain(t, runningArgs(c, "server1"), "rke2-metrics-server")
	})
	c.Step("servers of two clusters are refused", func(t *testing.T, c *harness.Cluster) {
		c.SetGroups("server1")
		c.SetGroups("spare1", "kube_control_plane", "etcd", "kube_node")
		c.DroverExits(0, "converge")
		c.SetGroups("server1", "kube_control_plane", "etcd", "kube_node")
		hashes := c.CAHashes()
		untouched(t, c, func() {
			refused(t, c, []string{"converge"}, "different clusters", hashes["server1"][:8], hashes["spare1"][:8])
		})
	})
	c.Step("no node joins a server that has the password and another CA", refusesAnotherCA)
}

// refusesAnotherCA has spare1 pose as server1's cluster. Both were bootstrapped with the token in the credentials folder.
func refusesAnotherCA(t *testing.T, c *harness.Cluster) {
	const password = "sed 's/.*://' " + dataDir + "/server/token"
	if c.Sh("server1", password) != c.Sh("spare1", password) {
		t.Fatal("the two clusters have different passwords")
	}
	// The kubeconfig beside the inventory is now the other cluster's, so only a pin says which one is meant.
	c.SetGroupVars("all", harness.Vars{"rke2_cluster_id": c.CAHashes()["server1"][:8]})
	c.SetGroups("spare1")
	misled := func(groups ...string) {
		t.Helper()
		c.SetGroups("spare2", groups...)
		result := c.DroverExits(1, "node", "add", "spare2", "-e", "rke2_registration_address="+c.Address("spare1"))
		mustContain(t, result.Stderr, "token CA hash does not match")
		c.Sh("spare2", "test ! -e "+dataDir+"/agent/server-ca.crt && test ! -e "+dataDir+"/server/tls/server-ca.crt")
		nodes, err := c.KubectlOn("spare1", "", "get", "nodes", "-o", "name")
		if err != nil || strings.TrimSpace(nodes.Stdout) != "node/spare1" {
			t.Errorf("the other cluster has %q: %v", nodes.Stdout, err)
		}
	}
	misled("kube_control_plane", "etcd")
	c.Do(harness.Wipe, "spare2")
	misled("kube_node")

	restartsOnly(t, c, []string{"spare2"}, func() { c.DroverExits(0, "node", "add", "spare2") })
	nowRunning(t, c, []string{"server1"}, "spare2")
	joinedPinned(t, c, "spare2")
}

func interrupt(t *testing.T, run *harness.Process) {
	t.Helper()
	run.Signal(os.Interrupt)
	if result := run.Wait(); result.Code != 130 {
		t.Fatalf("exit %d, want 130", result.Code)
	}
}

// continuesFirstRun leaves the least convenient state: a CA and a node password, but no etcd data.
func continuesFirstRun(t *testing.T, c *harness.Cluster) {
	c.SetGroupVars("all", harness.Vars{"metrics_server_enabled": true})
	// Without a kubelet, etcd gets no data.
	run := c.StartDrover(harness.Options{}, "converge", "-e", `{"rke2_host_config": {"kubelet-path": "/bin/false"}}`)
	c.Eventually("RKE2 has made its CA", func() error {
		return harness.Exactly("true")(strings.Fields(c.Sh("server1", "! test -s "+dataDir+"/agent/client-kubelet.crt || echo true")), nil)
	})
	run.Signal(syscall.SIGKILL)
	run.Wait()
	c.Sh("server1", "rke2-killall.sh; rm -rf "+dataDir+"/server/db/etcd")
	begun := c.CAHashes("server1")["server1"]

	c.DroverExits(0, "converge")
	nowRunning(t, c, []string{"server1"})
	if now := c.CAHashes("server1")["server1"]; begun == "" || now != begun {
		t.Errorf("the CA was %q and is %q", begun, now)
	}
	mustContain(t, c.Kubectl("get", "node", "server1", "-o", "jsonpath={.status.nodeInfo.kubeletVersion}"), harness.Older)
	untouched(t, c, func() { c.DroverExits(0, "converge") })
}
