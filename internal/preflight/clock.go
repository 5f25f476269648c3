package preflight

import (
	"cmp"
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

func checkClock(s subject) Result {
	if s.host.System.Clock.Read.IsZero() {
		return ok("")
	}
	least, most := s.host.System.Clock.Ahead()
	keeperLeast, keeperMost := s.State.Hosts[s.timekeeper].System.Clock.Ahead()
	if skew := provenSkew(least-keeperMost, most-keeperLeast); skew.Abs() > smallSkew {
		level, remedy := Warning, "Set its clock and run a time service, or set ntp_enabled: true."
		if s.Preparation.Time != nil {
			remedy = "converge starts a time service, since ntp_enabled is set."
		} else if skew.Abs() > largeSkew {
			level = Refused
		}
		found := spellSkew(skew) + " " + s.timekeeper
		return level.because(found, "its clock is %s, and certificates and etcd need clocks that agree.\n%s", found, remedy)
	}
	if skew := provenSkew(least, most); s.Host == s.timekeeper && skew.Abs() > largeSkew {
		found := spellSkew(skew) + " this machine"
		return Warning.because(found, "its clock is %s, which may take a new certificate for not yet valid.\nSet whichever clock is wrong.", found)
	}
	return ok("in step")
}
