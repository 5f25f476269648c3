package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

// roomForAll gives each of more than 64 nodes a range for its pods.
var roomForAll = harness.Vars{"kube_network_node_prefix": 26}

func BenchmarkHundredHosts(b *testing.B) {
	small, _ := grown(b, 10)
	addAtTen := small.timeNodeAdd()
	small.Do(harness.PowerOff, small.Hosts()...)

	s, install := grown(b, 100)
	note("fresh install, 100 hosts", "%.3g s", install.seconds)
	idle := s.holdAgainstFloor("nothing to do, 100 hosts", fewTurns, 1.4)
	s.from(100*time.Millisecond, func(far site, _ roundTrips) {
		far.holdAgainstFloor("nothing to do, 100 hosts, 100 ms away", fewTurns, 2)
	})
	add := s.timeNodeAdd()
	ratio := add.median() / addAtTen.median()
	hold("node add, at 100 hosts", "1.3 × at 10", ratio <= 1.3, "%.2f ×: %s, at 10 %s", ratio, add, addAtTen)
	holdMemory("memory, 100 hosts", slices.Concat(runs{install}, idle, add)...)
}

// grown builds a cluster of that many hosts, beside spares to add.
func grown(b *testing.B, hosts int) (site, run) {
	s := newSite(b, harness.Shape{Servers: 3, Agents: hosts - 3, Spare: fewTurns})
	s.SetGroupVars("all", roomForAll)
	install := s.drover("converge")
	s.AwaitReadyNodes(s.Hosts()[:hosts]...)
	time.Sleep(2 * settling)
	return s, install
}

// timeNodeAdd adds each spare, and removes it again, so that each joins a cluster of the same size.
func (s site) timeNodeAdd() (all runs) {
	members := s.Hosts()[:len(s.Hosts())-fewTurns]
	for _, spare := range s.Hosts()[len(members):] {
		s.SetGroups(spare, "kube_node")
		all = append(all, s.drover("node", "add", spare))
		must(s.b, harness.Exactly(append(slices.Clone(members), spare)...)(s.ReadyNodes()))
		s.drover("node", "remove", spare, "--confirm", "remove:"+spare)
		s.SetGroups(spare)
	}
	return all
}

// BenchmarkExec needs no cluster, so it can be run alone in a minute.
func BenchmarkExec(b *testing.B) {
	s := newSite(b, harness.Shape{Servers: 3, Agents: 97})
	var exec, floor runs
	for range 9 {
		floor = append(floor, s.floor())
		exec = append(exec, s.run(nil, program("drover"), "exec", "all", "-i", s.Inventory(), "--", "true"))
	}
	ratio := exec.median() / floor.median()
	hold("exec, 100 hosts", "1.15 × the floor", ratio <= 1.15, "%.2f ×: %s, the floor %s", ratio, exec, floor)
}
