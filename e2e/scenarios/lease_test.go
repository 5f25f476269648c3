package scenarios

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/release"
)

const leaseFile = "/run/drover-lease/holder"

// TestLease holds a converge in its download, and sets other runs against it.
func TestLease(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3})
	servers := c.Hosts()
	// One holds the lease through a terminal, and one through a sudo that wants a password.
	c.WriteFile("server2", "/etc/sudoers.d/tty", "Defaults requiretty\n")
	askSudoPassword(c, "server3", "swordfish")
	c.SetGroupVars("all", harness.Vars{"ansible_become_password": "swordfish"})
	c.SetFaults(release.Fault{Kind: release.Stall, Match: ".tar.gz"})
	start := func(args ...string) *harness.Process {
		return c.StartDrover(harness.Options{}, append([]string{"converge", "-v", "--tags", "download"}, args...)...)
	}
	hold := func(args ...string) *harness.Process {
		run := start(args...)
		for _, server := range servers {
			run.WaitFor(server + ": download RKE2")
		}
		return run
	}

	halfWritten := filepath.Join(c.Inventory(), "artifacts", ".drover-part-1")
	if err := errors.Join(os.MkdirAll(filepath.Dir(halfWritten), 0o700), os.WriteFile(halfWritten, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	began := time.Now()
	holder := hold("-e", "note=not-for-others")
	if _, err := os.Stat(halfWritten); err == nil {
		t.Error("what a killed run was writing is still there")
	}
	c.Step("a second run exits 5 and is told who holds; reading goes on", func(t *testing.T, c *harness.Cluster) {
		machine, _ := os.Hostname()
		untouched(t, c, func() {
			told := c.DroverExits(5, "converge").Stderr
			mustContain(t, told, "root@"+machine, "'drover converge --tags download'")
			_, after, _ := strings.Cut(told, "started ")
			started, err := time.Parse(time.DateTime, after[:min(len(after), len(time.DateTime))])
			if err != nil || started.Before(began.Truncate(time.Second)) || started.After(time.Now()) {
				t.Errorf("the start time is %s (%v)", started, err)
			}
		})
		c.DroverExits(0, "converge", "--dry-run")
		historyIs(t, c, "drover converge --tags download: running")
		c.Sh("server1", "! grep not-for-others "+historyFile)
	})
	c.Step("a dropped connection is reopened, its step begun again, and the lease kept", func(t *testing.T, c *harness.Cluster) {
		asked := len(c.Requests())
		before := map[string]string{}
		for _, server := range servers {
			before[server] = c.Sh(server, "stat -c %i "+leaseFile+"; kill -KILL $(ps -o pid=,comm= -U ops | awk '/sshd/ { print $1 }')")
		}
		for _, server := range servers {
			awaitHost(c, server, "the lease is taken again", fmt.Sprintf(`[ "$(stat -c %%i %s)" != %s ] && ! flock -ns %[1]s true`,
				leaseFile, before[server]))
			c.Eventually(server+" downloads again", func() error {
				if !slices.ContainsFunc(c.Requests()[asked:], func(line string) bool { return strings.HasPrefix(line, c.Address(server)+" ") }) {
					return os.ErrNotExist
				}
				return nil
			})
		}
		c.DroverExits(5, "converge")
	})

	holder.Signal(syscall.SIGKILL)
	holder.Wait()
	// The lease ended with its holder, so one of two runs that race wins.
	racers := []*harness.Process{start(), start()}
	c.Step("of two runs that start together, one wins", func(t *testing.T, c *harness.Cluster) {
		var loser int
		c.Eventually("one run gives up", func() error {
			if loser = slices.IndexFunc(racers, func(p *harness.Process) bool { return strings.Contains(p.Output(), "error:") }); loser < 0 {
				return os.ErrNotExist
			}
			return nil
		})
		awaitExit(t, racers[loser], 5)
		holder = racers[1-loser]
	})
	holder.WaitFor("download RKE2")

	c.Step("unlock needs its phrase, and stops the holder", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, c.DroverExits(4, "unlock").Stderr, "drover converge", "--confirm unlock:blank")
		c.DroverExits(4, "unlock", "--confirm", "unlock:00000000")
		c.Sh("server1", "! flock -ns "+leaseFile+" true")
		c.DroverExits(0, "unlock", "--confirm", "unlock:blank")
		mustContain(t, awaitExit(t, holder, 1).Stderr, "the lease was lost", "drover unlock")
		mustContain(t, c.DroverExits(0, "unlock").Stdout, "nothing to do")
		historyIs(t, c, "drover converge --tags download: unfinished", "drover converge --tags download: interrupted",
			"drover unlock: succeeded unlock:blank")
	})
	c.Step("a change needs a majority", func(t *testing.T, c *harness.Cluster) {
		for _, server := range servers[1:] {
			c.SetHostVars(server, harness.Vars{"ansible_port": 1})
			defer c.SetHostVars(server, harness.Vars{"ansible_port": nil})
		}
		refused(t, c, []string{"converge"}, "majority", "1 of 3", "server2: unreachable")
	})

	holder = hold()
	c.Step("a cut link is noticed, its run stops, and the servers let go within a minute", func(t *testing.T, c *harness.Cluster) {
		for _, server := range servers {
			c.Sh(server, "systemd-run -q flock -s "+leaseFile+" touch /root/released")
		}
		cut := time.Now()
		c.Do(harness.Cut, servers...)
		mustContain(t, awaitExit(t, holder, 1).Stderr, "a step was cut short", "the lease was lost: no heartbeat")
		for _, server := range servers {
			c.Eventually(server+" lets go", func() error {
				// The node cannot be asked, so its disk is read.
				mark, err := os.Stat(filepath.Join(c.Lab().Dir, "nodes", server, "volume/disk/root/released"))
				if err == nil && (mark.ModTime().Before(cut) || mark.ModTime().Sub(cut) > time.Minute) {
					t.Errorf("%s let go %s after the cut", server, mark.ModTime().Sub(cut))
				}
				return err
			})
		}
	})
}

// awaitHost waits until a script succeeds on a host.
func awaitHost(c *harness.Cluster, host, what, script string) {
	c.Eventually(host+": "+what, func() error {
		result, err := c.Try(host, script)
		if err == nil && result.Code != 0 {
			err = fmt.Errorf("exit %d: %s", result.Code, result.Output())
		}
		return err
	})
}
