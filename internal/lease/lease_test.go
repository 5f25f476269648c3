package lease

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/remote"
)

// quick has short pauses, and deadlines that a loaded machine does not reach.
var quick = timing{
	beat: 20 * time.Millisecond, doubt: time.Minute, validity: time.Minute, expiry: time.Minute,
	answer: time.Minute, retry: 10 * time.Millisecond, handover: 0, race: time.Minute,
}

// site is a set of servers that are folders on this machine.
type site struct {
	t    *testing.T
	dirs []string
}

func newSite(t *testing.T, servers int) *site {
	if _, err := exec.LookPath("flock"); err != nil {
		t.Skip("the keeper needs Linux's flock")
	}
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "sudo"), []byte("#!/bin/sh\nshift 2; exec \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	s := &site{t: t}
	for range servers {
		s.dirs = append(s.dirs, filepath.Join(t.TempDir(), "lease"))
	}
	return s
}

// line is one run's way to one server.
type line struct {
	host *remote.Host
	dir  string

	mu        sync.Mutex
	down      bool
	processes []*remote.Process
}

func (l *line) Run(ctx context.Context, script string) ([]byte, error) {
	return l.host.Run(ctx, strings.ReplaceAll(script, dir, l.dir))
}

func (l *line) Start(ctx context.Context, script string) (*remote.Process, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, remote.ErrUnreachable
	}
	process, err := l.host.Start(ctx, strings.ReplaceAll(script, dir, l.dir))
	if err == nil {
		l.processes = append(l.processes, process)
	}
	return process, err
}

// set drops the link or lets it come back.
func (l *line) set(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, process := range l.processes {
		process.Close()
	}
	l.down, l.processes = down, nil
}

type run struct {
	Claim
	lines []*line
}

// run makes a claim on the servers with these numbers, or on all.
func (s *site) run(user string, reached ...int) *run {
	fleet := remote.NewFleet(remote.Options{})
	s.t.Cleanup(func() { fleet.Close() })
	hosts, failures := fleet.Connect(s.t.Context(), []remote.Target{{Name: "here", Local: true}})
	if len(failures) > 0 {
		s.t.Fatal(failures)
	}
	r := &run{Claim: Claim{Holder: ThisRun(`drover converge --limit '$(x)\n'`, time.Now()), Servers: len(s.dirs), Hosts: map[string]Host{}}}
	r.Holder.User, r.Warn = user, func(message string) { s.t.Log(message) }
	for i, dir := range s.dirs {
		r.lines = append(r.lines, &line{host: hosts["here"], dir: dir})
		if reached == nil {
			r.Hosts[fmt.Sprint("server", i)] = r.lines[i]
		}
	}
	for _, i := range reached {
		r.Hosts[fmt.Sprint("server", i)] = r.lines[i]
	}
	return r
}

// win takes the lease, waits until the servers have noted that, and releases it when the test ends.
func (s *site) win(r *run, timing timing) *Lease {
	s.t.Helper()
	timing.handover = time.Minute
	l, err := take(s.t.Context(), r.Claim, timing)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(l.Release)
	for _, host := range r.Hosts {
		s.until("the win is noted", func() bool {
			last, _ := os.ReadFile(filepath.Join(host.(*line).dir, "last"))
			return strings.Contains(string(last), r.Holder.ID)
		})
	}
	return l
}

func (s *site) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *site) awaitHolder(l *line, user string) {
	s.t.Helper()
	s.until("the holder is "+user, func() bool {
		record, err := Inspect(s.t.Context(), l)
		return err == nil && record.Holder().User == user
	})
}

func (s *site) awaitLoss(l *Lease, want string) {
	s.t.Helper()
	lost := make(chan error, 1)
	l.OnLoss(func(err error) { lost <- err })
	s.until("the lease is lost", func() bool { return len(lost) > 0 })
	if err := l.Await(s.t.Context()); !errors.Is(err, ErrLost) || !strings.Contains(err.Error(), want) {
		s.t.Errorf("got %v, want a loss that names %q", err, want)
	}
}

func TestSecondRunIsToldWhoHolds(t *testing.T) {
	s := newSite(t, 3)
	ana := s.run("ana")
	held := s.win(ana, quick)
	_, err := take(t.Context(), s.run("ben").Claim, quick)
	refusal, ok := errors.AsType[*HeldError](err)
	if !ok || refusal.Holder.String() != ana.Holder.String() || len(refusal.Servers) != 3 {
		t.Fatalf("got %v", err)
	}
	held.Release()
	s.win(s.run("ben"), quick)
	if err := held.Err(); err != nil {
		t.Errorf("a released lease is not lost: %v", err)
	}
}

func TestOneOfSeveralRacersWins(t *testing.T) {
	s := newSite(t, 3)
	for range 5 {
		racers := []*run{s.run("ana"), s.run("ben"), s.run("cy")}
		leases := iter.Mapper[*run, *Lease]{MaxGoroutines: 3}.Map(racers, func(r **run) *Lease {
			l, err := take(t.Context(), (*r).Claim, quick)
			if _, held := errors.AsType[*HeldError](err); err != nil && !held {
				t.Error(err)
			}
			return l
		})
		winners := 0
		for _, l := range leases {
			if l != nil {
				winners++
				l.Release()
			}
		}
		if winners != 1 {
			t.Fatalf("%d runs won", winners)
		}
		for _, l := range racers[0].lines {
			s.awaitHolder(l, "")
		}
	}
}

func TestMajority(t *testing.T) {
	s := newSite(t, 4)
	_, err := take(t.Context(), s.run("ana", 0, 1).Claim, quick)
	if minority, ok := errors.AsType[*MinorityError](err); !ok || *minority != (MinorityError{Held: 2, Servers: 4}) {
		t.Fatalf("got %v", err)
	}
	mender := s.run("ben", 0)
	mender.Outage = true
	s.win(mender, quick)
	if _, err := take(t.Context(), s.run("cy").Claim, quick); !strings.Contains(fmt.Sprint(err), "ben@") {
		t.Errorf("one held server must keep others out, got %v", err)
	}
}

func TestLeaseOutlastsADroppedLinkARebootAndARivalThatLost(t *testing.T) {
	s := newSite(t, 3)
	ana := s.run("ana")
	held := s.win(ana, quick)
	ana.lines[0].set(true)
	s.awaitHolder(ana.lines[0], "")
	if _, err := take(t.Context(), s.run("ben").Claim, quick); err == nil {
		t.Fatal("a second run got in through the one free server")
	}
	ana.lines[0].set(false)
	s.awaitHolder(ana.lines[0], "ana")

	if err := os.RemoveAll(s.dirs[1]); err != nil {
		t.Fatal(err)
	}
	s.awaitHolder(ana.lines[1], "ana")
	if err := held.Await(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestARunInBetweenEndsTheLease(t *testing.T) {
	s := newSite(t, 1)
	ana := s.run("ana")
	held := s.win(ana, quick)
	ana.lines[0].set(true)
	s.win(s.run("ben"), quick).Release()

	s.until("the lease is in doubt", func() bool {
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		return errors.Is(held.Await(brief), context.DeadlineExceeded)
	})
	ana.lines[0].set(false)
	s.awaitLoss(held, "ben@")
}

func TestSilentServersEndTheLeaseUnlessExcused(t *testing.T) {
	s := newSite(t, 3)
	ana := s.run("ana")
	held := s.win(ana, quick)
	held.Excuse("server0", "server1")
	silence := func(i int) {
		ana.lines[i].set(true)
		s.until("the keeper is gone", func() bool {
			held.mu.Lock()
			defer held.mu.Unlock()
			held.seats[i].renewed = time.Now().Add(-time.Hour)
			return !held.seats[i].present
		})
	}
	silence(0)
	silence(1)
	if err := held.Await(t.Context()); err != nil {
		t.Fatal(err)
	}
	silence(2)
	s.awaitLoss(held, "from server2 for")
}

func TestServerLetsGoWithoutHeartbeats(t *testing.T) {
	s := newSite(t, 1)
	ana := s.run("ana")
	a, err := ask(t.Context(), ana.lines[0], ana.Holder.record(), 100*time.Millisecond, time.Minute)
	if err != nil || a.keeper == nil {
		t.Fatalf("got %+v, %v", a, err)
	}
	s.awaitHolder(ana.lines[0], "")
}

// After a cut, the server still runs the keeper of the link that the run has given up.
func TestARunReplacesItsOwnKeeper(t *testing.T) {
	s := newSite(t, 1)
	ana := s.run("ana")
	var keepers []*keeper
	for range 2 {
		a, err := ask(t.Context(), ana.lines[0], ana.Holder.record(), time.Minute, time.Minute)
		if err != nil || a.keeper == nil {
			t.Fatalf("got %+v, %v", a, err)
		}
		keepers = append(keepers, a.keeper)
	}
	if keepers[0].beat() || !keepers[1].beat() {
		t.Error("the new keeper alone should hold the server")
	}
	s.awaitHolder(ana.lines[0], "ana")
}

func TestBreakStopsOnlyTheRunThatWasNamed(t *testing.T) {
	s := newSite(t, 1)
	ana, ben := s.run("ana"), s.run("ben")
	held := s.win(ana, quick)
	if err := Break(t.Context(), ben.lines[0], s.run("cy").Holder.record(), ben.Holder); err != nil {
		t.Fatal(err)
	}
	record, err := Inspect(t.Context(), ben.lines[0])
	if err != nil || record.Holder().ID != ana.Holder.ID {
		t.Fatalf("got %q, %v", record, err)
	}
	if err := Break(t.Context(), ben.lines[0], record, ben.Holder); err != nil {
		t.Fatal(err)
	}
	s.awaitLoss(held, "ben@")
	s.win(s.run("cy"), quick)
}
