package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

// TestIdleRoundTrips counts, on the wire, the round trips that an idle converge needs beyond a login and one sudo.
func TestIdleRoundTrips(t *testing.T) {
	t.Parallel()
	const roundTrip, tries = 300 * time.Millisecond, 8
	budget := map[string]int{"agent1": 1, "server1": 4}

	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	l, floor := c.Lab(), filepath.Join(t.TempDir(), "floor")
	if out, err := exec.Command("go", "build", "-o", floor, "../cmd/floor").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	c.DroverExits(0, "converge")
	distant, err := l.NewDistant(roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	defer distant.Close()

	// Packets that cross on the link add to a count, and nothing takes away from one. So the least of several is the truth.
	count := func(least map[string]int, argv ...string) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stderr = []string{"HOME=" + c.Home}, os.Stderr
		err := distant.Start(cmd)
		if err == nil {
			err = cmd.Wait()
		}
		if err != nil {
			t.Fatalf("%s: %v", argv[0], err)
		}
		counted := distant.RoundTrips()
		for host := range budget {
			if trips := counted[c.Address(host)]; least[host] == 0 || trips < least[host] {
				least[host] = trips
			}
		}
		time.Sleep(3 * roundTrip) // for the packets that close the connections, and with them the lease
		distant.RoundTrips()
	}
	login, converge := map[string]int{}, map[string]int{}
	for try := 1; try <= tries; try++ {
		count(login, floor, lab.User, l.PrivateKey(), l.KnownHosts(), c.Address("server1"), c.Address("agent1"))
		count(converge, filepath.Join(harness.Root(), "bin", "drover"), "converge", "-i", c.Inventory())
		t.Logf("the login takes %v, and converge %v", login, converge)
		fits, shortest := true, min(login["server1"], login["agent1"])
		for host, most := range budget {
			fits = fits && converge[host] > 0 && converge[host]-shortest <= most
		}
		if fits {
			return
		}
	}
	t.Errorf("converge may take %v beyond the login", budget)
}
