package scenarios

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestObstacles has one server that drover has not adopted. The soak meets the same obstacles at every step.
func TestObstacles(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, OwnDisks: true})
	c.Lab()
	c.Sh("server1", fetchTarball(harness.Stable)+" | tar -xz -C /usr/local && systemctl daemon-reload")

	c.Step("a frozen host accepts connections, and a jammed one runs commands", func(t *testing.T, c *harness.Cluster) {
		c.Do(harness.Freeze, "server1")
		conn, err := c.Lab().Dial(c.Address("server1")+":22", time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		time.AfterFunc(500*time.Millisecond, func() { conn.Close() })
		if n, _ := conn.Read(make([]byte, 1)); n > 0 {
			t.Error("sshd has answered")
		}
		c.Do(harness.Thaw, "server1")
		c.Do(harness.Jam, "server1")
		c.Sh("server1", "timeout 0.5 systemctl show -p Version; test $? = 124")
		c.Do(harness.Thaw, "server1")
	})

	c.WriteFile("server1", configPath, cniByHand(c)+"tls-san: [k8s.example.org]\n")
	c.Sh("server1", "systemctl enable -q --now rke2-server")
	c.AwaitReadyNodes("server1")

	c.Step("a restore that is killed inside the reset does not adopt the cluster", func(t *testing.T, c *harness.Cluster) {
		bundle := filepath.Join(c.Home, "backup.tar.gz")
		c.DroverExits(0, "snapshot", "save", "--out", bundle)
		restore := confirmed(c, "restore", "snapshot", "restore", bundle)
		run := c.StartDrover(harness.Options{}, restore...)
		c.Sh("server1", "until [ ! -e "+dataDir+"/server/tls ] || systemctl is-active drover-reset | grep -q activating; do sleep 0.05; done")
		run.Signal(syscall.SIGKILL)
		run.Wait()
		// The harshest moment to be cut off at: the host has no CA at all.
		c.Sh("server1", "systemctl stop drover-restore drover-reset; rm -rf "+dataDir+"/server/tls "+dataDir+"/agent/server-ca.crt")
		mustContain(t, c.DroverExits(0, restore...).Stderr, "the nodes keep the files that they have")
		nowRunning(t, c, []string{"server1"})
		if config := c.Sh("server1", "cat "+configPath); !strings.Contains(config, "k8s.example.org") ||
			strings.Contains(config, "cluster-cidr") {
			t.Errorf("its configuration is now:\n%s", config)
		}
	})

	c.Step("a server is not restarted on a full disk", func(t *testing.T, c *harness.Cluster) {
		c.Do(harness.Fill, "server1")
		mustContain(t, c.Sh("server1", "! head -c 1M /dev/zero 2>&1 >/var/lib/large; rm -f /var/lib/large"), "No space left on device")
		restartsOnly(t, c, nil, func() { mustContain(t, c.DroverExits(1, "certs", "rotate").Stderr, "its disk is full") })
		c.Do(harness.Free, "server1")
		c.Sh("server1", "head -c 1M /dev/zero >/var/lib/large")
	})
}
