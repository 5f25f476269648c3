package soak

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seed            = flag.Uint64("seed", 1, "chooses the moments and the hosts")
	budget          = flag.Duration("budget", 30*time.Minute, "no trial starts after this time")
	onlyRound       = flag.Int("round", 0, "run this round alone; 0 runs one after another until the budget ends")
	serverCount     = flag.Int("servers", len(servers), "1 or 3; a lone server has no peer to fall back on, and its trials are quick")
	operationFilter = flag.String("ops", "", "operations, with commas between; empty for all")
	faultFilter     = flag.String("faults", "", "kinds of fault, with commas between; empty for all")
)

// chosen keeps the items that a filter names.
func chosen[T any](t *testing.T, all []T, filter string, name func(T) string) []T {
	if filter == "" {
		return all
	}
	var known []string
	for _, item := range all {
		known = append(known, name(item))
	}
	var kept []T
	for wanted := range strings.SplitSeq(filter, ",") {
		if !slices.Contains(known, wanted) {
			t.Fatalf("%q is none of %s", wanted, strings.Join(known, ", "))
		}
		kept = append(kept, all[slices.Index(known, wanted)])
	}
	return kept
}

// soak is one run of the whole.
type soak struct {
	*site
	tally
	started    time.Time
	references map[string]reference
	commands   map[string]command
}

// TestSoak runs each operation undisturbed. Then, in every round, it runs each under each kind of fault.
func TestSoak(t *testing.T) {
	possible := slices.Clone(operations)
	if *serverCount == 1 {
		servers = servers[:1]
		possible = slices.DeleteFunc(possible, func(o operation) bool { return slices.Contains(needPeers, o.name) })
	} else if *serverCount != len(servers) {
		t.Fatalf("a soak has 1 server or %d", len(servers))
	}
	ops := chosen(t, possible, *operationFilter, func(o operation) string { return o.name })
	kinds := chosen(t, faults, *faultFilter, func(f fault) string { return f.name })
	s := &soak{
		started: time.Now(), site: newSite(t, slices.ContainsFunc(kinds, func(f fault) bool { return f.ownDisks })),
		references: map[string]reference{}, commands: map[string]command{},
		tally: tally{counts: map[pairing]count{}, killedAt: map[string]map[boundary]bool{}},
	}
	defer s.print(os.Stdout, s.references)
	for _, o := range ops {
		base := &trial{}
		if !s.run(o.name+"/undisturbed", o, base, base.undisturbed) {
			t.FailNow()
		}
		s.references[o.name], s.commands[o.name] = base.reference, base.command
		if len(s.references) == 1 && !t.Run("the judge notices damage", base.noticesDamage) {
			t.FailNow()
		}
	}
	for round := max(1, *onlyRound); ; round++ {
		for _, f := range kinds {
			for _, o := range ops {
				if time.Since(s.started) > *budget {
					return
				}
				if f.suits == nil || f.suits(s.commands[o.name]) {
					s.try(o, f, round)
				}
			}
		}
		if len(s.counts) == 0 {
			t.Fatal("none of these faults can touch these operations")
		}
		if *onlyRound > 0 {
			return
		}
	}
}

func (s *soak) try(o operation, f fault, round int) {
	t := &trial{
		reference: s.references[o.name], round: round, random: source(*seed, o.name, f.name, round), order: source(*seed, o.name, f.name),
	}
	writes := 0
	passed := s.run(fmt.Sprintf("%s/%s/%d", o.name, f.name, round), o, t, func() { writes = t.disturbed(f) })
	if s.record(pairing{o.name, f.name}, t, writes, passed); !passed {
		s.repeats = append(s.repeats, fmt.Sprintf("make soak SEED=%d OPS=%s FAULTS=%s ROUND=%d SERVERS=%d",
			*seed, o.name, f.name, round, len(servers)))
	}
}

// run arranges an operation and calls do in a subtest. After a failure the next trial starts from blank hosts.
func (s *soak) run(name string, o operation, tr *trial, do func()) bool {
	began := time.Now()
	passed := s.t.Run(name, func(t *testing.T) {
		tr.site = s.with(t)
		t.Cleanup(func() {
			if t.Failed() {
				tr.LogJournals()
				tr.release = ""
			}
		})
		tr.command = o.arrange(tr.site)
		tr.restored = tr.dropsWrites
		do()
	})
	verdict, what := "ok", fmt.Sprintf("%d faults", len(tr.struck))
	if !passed {
		verdict = "FAILED"
	}
	if len(tr.struck) == 1 {
		what = tr.struck[0]
	}
	fmt.Printf("soak: %-6s %s (%s): %s\n", verdict, name, time.Since(began).Round(time.Second), what)
	return passed
}
