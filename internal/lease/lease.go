// Package lease keeps two runs from changing one cluster at once.
//
// A run holds each server through a small shell process there, which lives on the run's heartbeats. So the lease
// needs neither etcd nor the API, compares no two clocks, and ends with its holder.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

type timing struct {
	// beat is the pause between heartbeats. A server counts as in doubt once none has come back for doubt.
	beat, doubt time.Duration
	// validity is how long a run trusts a heartbeat. A server waits longer, for expiry, so the run stops first.
	validity, expiry time.Duration
	// answer bounds one try for a server, and retry is the pause before the next.
	answer, retry time.Duration
	// handover is the wait for a holder that may just have ended, and race the wait for one that has not won yet.
	handover, race time.Duration
}

var usual = timing{
	beat: 2 * time.Second, doubt: 6 * time.Second, validity: 35 * time.Second, expiry: 40 * time.Second,
	answer: 20 * time.Second, retry: 250 * time.Millisecond, handover: time.Second, race: 10 * time.Second,
}

// ErrLost is a lease that expired, was broken or went to another run.
var ErrLost = errors.New("the lease was lost")

// Lease is held until it is released or lost. It is safe for concurrent use.
type Lease struct {
	me      Record
	timing  timing
	servers int
	outage  bool
	seats   []*seat
	life    context.Context
	end     context.CancelCauseFunc

	// mu guards excused, and the seats' present and renewed.
	mu      sync.Mutex
	excused map[string]bool
}

// seat is the lease on one server.
type seat struct {
	name string
	host Host
	// answer and err are the outcome of taking it.
	answer
	err error

	// present says that a keeper runs. renewed is when the last heartbeat that came back was sent.
	present bool
	renewed time.Time
}

// Release lets go of the servers without waiting for them.
func (l *Lease) Release() { l.end(nil) }

// Err returns an ErrLost, with its cause, once the lease is lost.
func (l *Lease) Err() error {
	if cause := context.Cause(l.life); errors.Is(cause, ErrLost) {
		return cause
	}
	return nil
}

// OnLoss calls lost, once, if the lease is lost.
func (l *Lease) OnLoss(lost func(error)) {
	context.AfterFunc(l.life, func() {
		if err := l.Err(); err != nil {
			lost(err)
		}
	})
}

// Excuse says that these servers go away on purpose, so the majority is counted among the others.
func (l *Lease) Excuse(servers ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range servers {
		l.excused[name] = true
	}
}

// Expect ends a server's excuse. Its silence counts from now.
func (l *Lease) Expect(server string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.excused, server)
	for _, s := range l.seats {
		if s.name == server {
			s.renewed = time.Now()
		}
	}
}

// Await returns at once while the lease is sure. While too many servers are in doubt, it waits for the outcome.
func (l *Lease) Await(ctx context.Context) error {
	for l.life.Err() == nil {
		if len(l.lacking(func(s *seat) bool { return s.present && age(s.renewed) < l.timing.doubt })) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.life.Done():
		case <-time.After(l.timing.retry):
		}
	}
	return context.Cause(l.life)
}

// lacking names the servers that are not good, unless enough others are. Where excuses leave too few for a
// majority, all that are left are enough.
func (l *Lease) lacking(good func(*seat) bool) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	staying := pick.Where(l.seats, func(s *seat) bool { return !l.excused[s.name] })
	needed := (l.servers-len(l.seats)+len(staying))/2 + 1
	if l.outage {
		needed = 1
	}
	bad := pick.Where(staying, func(s *seat) bool { return !good(s) })
	if len(staying)-len(bad) >= needed {
		return nil
	}
	return namesOf(bad)
}

// watch ends a lease whose heartbeats no longer come back.
func (l *Lease) watch() {
	for l.pause(l.timing.beat) {
		if silent := l.lacking(func(s *seat) bool { return age(s.renewed) < l.timing.validity }); len(silent) > 0 {
			l.end(fmt.Errorf("%w: no heartbeat has come back from %s for %s", ErrLost, words.List(silent), l.timing.validity))
		}
	}
}

// keep holds one server, and takes it again after each lost link or reboot.
func (l *Lease) keep(s *seat) {
	for k := s.keeper; k != nil; k = l.retake(s) {
		for sent := time.Now(); k.beat(); sent = time.Now() {
			l.mu.Lock()
			s.present, s.renewed = true, sent
			l.mu.Unlock()
			select {
			case <-k.lines:
			case <-time.After(l.timing.beat):
			}
		}
		k.stop()
		l.mu.Lock()
		s.present = false
		l.mu.Unlock()
	}
}

// retake returns nil once the lease has ended. A server that another run has had in between ends it, since what
// this run observed may no longer be true.
func (l *Lease) retake(s *seat) *keeper {
	for wait := time.Duration(0); l.pause(wait); wait = l.timing.retry {
		a, err := ask(l.life, s.host, l.me, l.timing.expiry, l.timing.answer)
		switch {
		case err != nil:
			l.pause(l.timing.beat)
		case a.last != "" && a.last != l.me && a.last != s.last:
			l.end(fmt.Errorf("%w: on %s it was taken by %s", ErrLost, s.name, a.last.Holder()))
		case a.keeper != nil:
			return a.keeper
		}
	}
	return nil
}

// pause reports whether the lease still lasts after d.
func (l *Lease) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-l.life.Done():
	}
	return l.life.Err() == nil
}

// age also reads the wall clock, because the monotonic one stands still while a laptop sleeps.
func age(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }
