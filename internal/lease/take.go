package lease

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Claim says who wants the lease, and where.
type Claim struct {
	Holder Holder
	// Hosts are the servers that were reached, by name, out of Servers in all.
	Hosts   map[string]Host
	Servers int
	// Outage settles for whichever servers can be had.
	Outage bool
	// Warn is told of a server that was reached but could not be taken.
	Warn func(message string)
}

// HeldError is a lease that another run has.
type HeldError struct {
	Holder  Holder
	Servers []string
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("the cluster is locked by %s\nThat run holds the lease on %s. Wait for it to end, or stop it with 'drover unlock'.",
		e.Holder, words.List(e.Servers))
}

// MinorityError says that too few servers could be taken.
type MinorityError struct {
	Held, Servers int
}

func (e *MinorityError) Error() string {
	return fmt.Sprintf("a change needs the lease on a majority of the servers, and %d of %d could be had\n"+
		"Bring the others back. If they are gone for good, 'drover node remove' and 'drover recover' work without them.", e.Held, e.Servers)
}

// Take takes the lease on every server that was reached, in one round trip unless there is a rival.
// ctx bounds the taking alone: the lease lasts until it is released.
func Take(ctx context.Context, claim Claim) (*Lease, error) { return take(ctx, claim, usual) }

func take(ctx context.Context, claim Claim, timing timing) (*Lease, error) {
	l := &Lease{me: claim.Holder.record(), timing: timing, servers: claim.Servers, outage: claim.Outage, excused: map[string]bool{}}
	l.life, l.end = context.WithCancelCause(context.Background())
	for _, name := range slices.Sorted(maps.Keys(claim.Hosts)) {
		l.seats = append(l.seats, &seat{name: name, host: claim.Hosts[name]})
	}
	defer context.AfterFunc(ctx, l.Release)()
	err := l.contend(claim.Holder)
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err == nil {
		err = l.count(claim.Warn)
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	for _, s := range l.seats {
		go l.keep(s)
	}
	go l.watch()
	return l, nil
}

// contend asks until no rival has any server. Of two runs that each got some, the one that started first keeps
// its servers and the other lets go, so one of them wins.
func (l *Lease) contend(me Holder) error {
	began := time.Now()
	for wanted := l.seats; len(wanted) > 0; {
		iter.Iterator[*seat]{MaxGoroutines: len(wanted)}.ForEach(wanted, func(s **seat) {
			(*s).renewed = time.Now()
			(*s).answer, (*s).err = ask(l.life, (*s).host, l.me, l.timing.expiry, l.timing.answer)
		})
		contested := pick.Where(wanted, (*seat).open)
		if wanted = pick.Where(l.seats, (*seat).open); len(contested) == 0 {
			continue
		}
		rival := contested[max(0, slices.IndexFunc(contested, func(s *seat) bool { return s.settled() }))]
		if waited := time.Since(began); waited > l.timing.race || (rival.settled() && waited > l.timing.handover) {
			held := pick.Where(contested, func(s *seat) bool { return s.holder == rival.holder })
			return &HeldError{Holder: rival.holder.Holder(), Servers: namesOf(held)}
		}
		if slices.ContainsFunc(contested, func(s *seat) bool { return s.settled() || !me.outranks(s.holder.Holder()) }) {
			for _, s := range pick.Where(l.seats, func(s *seat) bool { return s.keeper != nil }) {
				s.keeper.stop()
				s.keeper = nil
			}
			wanted = contested
		}
		if !l.pause(l.timing.retry) {
			break
		}
	}
	return nil
}

// count applies the rule of the majority.
func (l *Lease) count(warn func(string)) error {
	for _, s := range l.seats {
		if s.present = s.keeper != nil; !s.present {
			warn(fmt.Sprintf("%s: the lease could not be taken there: %s", s.name, strings.TrimPrefix(s.err.Error(), s.name+": ")))
		}
	}
	l.seats = pick.Where(l.seats, func(s *seat) bool { return s.present })
	if !l.outage && len(l.seats) <= l.servers/2 {
		return &MinorityError{Held: len(l.seats), Servers: l.servers}
	}
	return nil
}

// open reports whether the server is still to be had: it is neither held nor out of order.
func (s *seat) open() bool { return s.keeper == nil && s.err == nil }

func namesOf(seats []*seat) []string { return pick.Map(seats, func(s *seat) string { return s.name }) }
