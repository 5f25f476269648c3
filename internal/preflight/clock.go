package preflight

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
)

const (
	// etcd complains of peers beyond smallSkew. Beyond largeSkew new certificates and tokens are not yet valid.
	smallSkew = time.Second
	largeSkew = 30 * time.Second
)

// medianClock picks the host in the middle and, of two, the one nearer to the operator's clock.
func medianClock(state *observe.State, hosts []string) string {
	if len(hosts) == 0 {
		return ""
	}
	ahead := func(host string) time.Duration {
		least, most := state.Hosts[host].System.Clock.Ahead()
		return (least + most) / 2
	}
	slices.SortStableFunc(hosts, func(a, b string) int { return cmp.Compare(ahead(a), ahead(b)) })
	low, high := hosts[(len(hosts)-1)/2], hosts[len(hosts)/2]
	if ahead(high).Abs() < ahead(low).Abs() {
		return high
	}
	return low
}

// provenSkew is how far a clock is certainly ahead, or if negative behind. A slow probe proves less, never more.
func provenSkew(least, most time.Duration) time.Duration { return max(least, 0) + min(most, 0) }

func spellSkew(skew time.Duration) string {
	if skew < 0 {
		return skew.Abs().Round(time.Second).String() + " behind"
	}
	return skew.Round(time.Second).String() + " ahead of"
}

// skewAgainst is how far a clock is certainly from the keeper's.
func skewAgainst(clock, keeper observe.Clock) time.Duration {
	least, most := clock.Ahead()
	keeperLeast, keeperMost := keeper.Ahead()
	return provenSkew(least-keeperMost, most-keeperLeast)
}

// Skews says of each host whose clock is out of step with the others how far, such as "2m0s behind server1".
func Skews(state *observe.State) map[string]string {
	hosts := slices.DeleteFunc(slices.Sorted(maps.Keys(state.Hosts)), func(host string) bool {
		return state.Hosts[host].System.Clock.Read.IsZero()
	})
	keeper, skews := medianClock(state, hosts), map[string]string{}
	for _, host := range hosts {
		if skew := skewAgainst(state.Hosts[host].System.Clock, state.Hosts[keeper].System.Clock); skew.Abs() > smallSkew {
			skews[host] = spellSkew(skew) + " " + keeper
		}
	}
	return skews
}

func checkClock(s subject) Result {
	if s.host.System.Clock.Read.IsZero() {
		return ok("")
	}
	if skew := skewAgainst(s.host.System.Clock, s.State.Hosts[s.timekeeper].System.Clock); skew.Abs() > smallSkew {
		level, remedy := Warning, "Set its clock and run a time service, or set ntp_enabled: true."
		if s.Preparation.Time != nil {
			remedy = "converge starts a time service, since ntp_enabled is set."
		} else if skew.Abs() > largeSkew {
			level = Refused
		}
		found := spellSkew(skew) + " " + s.timekeeper
		return level.because(found, "its clock is %s, and certificates and etcd need clocks that agree.\n%s", found, remedy)
	}
	if skew := provenSkew(s.host.System.Clock.Ahead()); s.Host == s.timekeeper && skew.Abs() > largeSkew {
		found := spellSkew(skew) + " this machine"
		return Warning.because(found, "its clock is %s, which may take a new certificate for not yet valid.\nSet the clock that is wrong.", found)
	}
	return ok("in step")
}
