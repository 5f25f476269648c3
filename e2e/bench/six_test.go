package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

var (
	six     = harness.Shape{Servers: 3, Agents: 3}
	servers = []string{"server1", "server2", "server3"}
)

func BenchmarkSixHosts(b *testing.B) {
	s := newSite(b, six)
	s.freshInstalls()
	time.Sleep(settling)
	idle, floor := s.besideFloor(turns)
	note("nothing to do, 6 hosts", "%s, the floor %s", idle, floor)
	s.from(100*time.Millisecond, func(far site, _ roundTrips) { far.holdAgainstFloor("nothing to do, 6 hosts, 100 ms away", turns, 2) })
	s.Do(harness.PowerOff, s.Hosts()...)
	compareWithRole(b, idle)
}

// freshInstalls leaves a cluster.
func (s site) freshInstalls() {
	var installs, starts runs
	var ratios []float64
	for turn := range longTurns {
		if turn > 0 {
			s.Do(harness.Wipe, s.Hosts()...)
			must(s.b, os.RemoveAll(filepath.Join(s.Inventory(), "credentials")))
		}
		install := s.drover("converge")
		s.AwaitReadyNodes(s.Hosts()...)
		s.AwaitVoters(servers...)
		own := s.criticalStarts()
		installs, starts, ratios = append(installs, install), append(starts, run{seconds: own}), append(ratios, install.seconds/own)
	}
	slices.Sort(ratios)
	ratio := ratios[len(ratios)/2]
	hold("fresh install, 3 + 3", "1.15 × RKE2's starts", ratio <= 1.15, "%.2f × (%.2f to %.2f): %s, the starts %s",
		ratio, ratios[0], ratios[len(ratios)-1], installs, starts)
}

// criticalStarts is what no installer can save: the first server's start, and then the other servers' one after
// another or, if that is longer, the slowest agent's.
func (s site) criticalStarts() float64 {
	var slowestAgent float64
	for _, agent := range s.Hosts()[len(servers):] {
		slowestAgent = max(slowestAgent, s.startSeconds(agent, "rke2-agent"))
	}
	server := func(i int) float64 { return s.startSeconds(servers[i], "rke2-server") }
	return server(0) + max(server(1)+server(2), slowestAgent)
}

// startSeconds is the time from the start of RKE2's process to its signal, by systemd's account.
func (s site) startSeconds(host, unit string) float64 {
	show := "systemctl show --value " + unit + " -p "
	var began, signalled float64
	_, err := fmt.Sscan(s.Sh(host, show+"ExecMainStartTimestampMonotonic; "+show+"ActiveEnterTimestampMonotonic"), &began, &signalled)
	must(s.b, err)
	return (signalled - began) / 1e6
}
