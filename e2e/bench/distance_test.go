package bench

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

// roundTrips gives, by address, the count since its last call.
type roundTrips func() map[string]int

// from has do work from a machine that is that far away.
func (s site) from(roundTrip time.Duration, do func(site, roundTrips)) {
	distant, err := s.Lab().NewDistant(roundTrip)
	must(s.b, err)
	defer distant.Close()
	defer time.Sleep(time.Second) // until the last connection's end has arrived, its lease stands
	s.start = distant.Start
	do(s, func() map[string]int {
		awaited := distant.RoundTrips()
		time.Sleep(2 * roundTrip) // the packets that close connections are still on their way, and nobody waits for them
		distant.RoundTrips()
		return awaited
	})
}

// BenchmarkRoundTrips takes a link so slow that a host's work fits between two packets. The floor's last round trip is
// the one that runs sudo, so what drover needs beyond the floor is what it needs once it is logged in as root.
func BenchmarkRoundTrips(b *testing.B) {
	s := newSite(b, six)
	s.drover("converge")
	s.from(500*time.Millisecond, func(far site, count roundTrips) {
		// Packets that cross on the link add to a count, and nothing takes away from one.
		fewest := func(program func() run) map[string]int {
			least := map[string]int{}
			for range fewTurns {
				program()
				for address, trips := range count() {
					least[address] = min(trips, cmp.Or(least[address], trips))
				}
			}
			return least
		}
		floor, converge := fewest(far.floor), fewest(far.idleConverge)
		var agent, server int
		for _, host := range s.Hosts() {
			if trips := converge[s.Address(host)] - floor[s.Address(host)]; strings.HasPrefix(host, "server") {
				server = max(server, trips)
			} else {
				agent = max(agent, trips)
			}
		}
		hold("round trips after the root login", "4", max(agent, server) <= 4,
			"%d on an agent, %d on a server; the login takes %d", agent, server, floor[s.Address("server1")])
	})
}
