package scenarios

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestDistInstalls builds a cluster from blank hosts with each way of installing drover, from the repository that `drover init` writes.
func TestDistInstalls(t *testing.T) {
	deb := distFile(t, "*_"+runtime.GOARCH+".deb")
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1, Spare: 1})
	// The lab's hosts and logins take the place of the sample's.
	initRepository := `drover init "$(mktemp -d)/cluster" >files && cd "$(dirname "$(head -n 1 files)")" && cp -R ` +
		harness.Quote(c.Inventory()) + ` . && `
	converged := func(c *harness.Cluster) {
		c.AwaitReadyNodes("server1", "agent1")
		c.Do(harness.Wipe, "server1", "agent1")
	}
	convergeWith := func(t *testing.T, c *harness.Cluster, bin string) {
		script := "PATH=" + harness.Quote(bin) + ":$PATH && " + initRepository + "make cluster-converge"
		if result := c.StartProgram(harness.Options{Env: []string{"TMPDIR=" + t.TempDir()}}, "sh", "-c", script).Wait(); result.Code != 0 {
			t.Fatalf("exit %d", result.Code)
		}
		converged(c)
	}

	c.Step("the deb, on a machine with neither Go nor the checkout", func(t *testing.T, c *harness.Cluster) {
		for _, path := range []string{
			deb, c.Lab().PrivateKey(), c.Lab().KnownHosts(),
			filepath.Join(c.Inventory(), "hosts.yml"), filepath.Join(c.Inventory(), "group_vars/all/lab.yml"),
		} {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			c.WriteFile("spare1", path, string(content))
		}
		c.Sh("spare1", "chmod 600 "+harness.Quote(c.Lab().PrivateKey())+" && dpkg --install "+harness.Quote(deb))
		if complaints := c.Sh("spare1", "dpkg --verify drover 2>&1"); complaints != "" {
			t.Error(complaints)
		}
		c.Sh("spare1", initRepository+"drover converge -i inventory")
		converged(c)
		if left := c.Sh("spare1", "dpkg --purge drover >/dev/null && find /usr -name '*drover*'"); left != "" {
			t.Errorf("purging it leaves %s", left)
		}
	})

	c.Step("the rpm", func(t *testing.T, c *harness.Cluster) {
		convergeWith(t, c, filepath.Join(installRPM(t, runtime.GOARCH), "usr/bin"))
	})

	c.Step("a clone, built as the README says", func(t *testing.T, c *harness.Cluster) {
		bin := t.TempDir()
		onThisMachine(t, t.TempDir(), `git clone --quiet "file://$1" drover && cd drover
			GOFLAGS=-buildvcs=auto make build && install bin/drover "$2" && cd .. && rm -rf drover`, harness.Root(), bin)
		if version := onThisMachine(t, bin, "./drover version"); !strings.HasPrefix(version, "drover v") {
			t.Errorf("the clone's build does not know its version: %s", version)
		}
		convergeWith(t, c, bin)
	})
}
