package soak

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	exitRefused = 3
	exitKilled  = 128 + int(syscall.SIGKILL)
)

// reference is what an undisturbed run of an operation did.
type reference struct {
	timeline timeline
	state    state
}

// trial is one use of an operation under one kind of fault.
type trial struct {
	*site
	command
	reference
	round int
	// random differs from round to round. order is the same in all, so that rounds can take turns through one list.
	random, order *rand.Rand
	// struck describes each fault that was really injected.
	struck []string
	// hit holds the boundaries at which drover was killed.
	hit []boundary
	// recovering says that a host is still coming back, so drover may refuse to begin for a while.
	recovering bool
	refusals   int
	// finished says that the fault's own last run was the rerun.
	finished bool
}

func source(seed uint64, names ...any) *rand.Rand {
	hash := fnv.New64a()
	fmt.Fprintln(hash, names...)
	return rand.New(rand.NewPCG(seed, hash.Sum64()))
}

// injected counts a fault.
func (t *trial) injected(format string, args ...any) {
	t.struck = append(t.struck, fmt.Sprintf(format, args...))
	t.t.Log("fault:", t.struck[len(t.struck)-1])
}

// aim is a moment in a run: some time after a boundary.
type aim struct {
	boundary
	delay time.Duration
}

func (a aim) String() string {
	if a.delay == 0 {
		return fmt.Sprintf("at %q", a.boundary.String())
	}
	return fmt.Sprintf("%s after %q", a.delay.Round(time.Millisecond), a.boundary.String())
}

// pick returns this round's boundary among those of the undisturbed run. None comes twice before all have come once.
func (t *trial) pick(fits func(boundary) bool) boundary {
	all := slices.DeleteFunc(slices.Collect(maps.Keys(t.timeline)), func(b boundary) bool { return !fits(b) })
	slices.SortFunc(all, func(a, b boundary) int { return strings.Compare(a.String(), b.String()) })
	return all[t.order.Perm(len(all))[(t.round-1)%len(all)]]
}

// inside aims at a random moment of the task that starts at b.
func (t *trial) inside(b boundary) aim {
	length := cmp.Or(t.timeline.length(b), time.Second)
	return aim{b, max(time.Millisecond, time.Duration(t.random.Float64()*float64(length)))}
}

// anyMoment aims inside one of the tasks.
func (t *trial) anyMoment() aim {
	return t.inside(t.pick(func(b boundary) bool { return b.edge == "start" }))
}

// only chooses one aim for freezeAt.
func only(a aim) func(boundary) (aim, bool) {
	return func(b boundary) (aim, bool) { return a, b == a.boundary }
}

// freezeAt starts the command, and stops it with SIGSTOP at the first aim that choose gives. It reports false if the
// command ended first. Otherwise the caller must kill the process, or let it go on.
func (t *trial) freezeAt(choose func(boundary) (aim, bool), flags ...string) (*harness.Process, aim, bool) {
	aims, chosen := make(chan aim, 1), false
	seen := func(b boundary) {
		if !chosen {
			var a aim
			if a, chosen = choose(b); chosen {
				aims <- a
			}
		}
	}
	seen(launch)
	process := t.StartDrover(harness.Options{Stderr: &boundaryWriter{seen: seen}}, slices.Concat(t.args, flags)...)
	select {
	case a := <-aims:
		select {
		case <-time.After(a.delay):
			return process, a, process.Freeze()
		case <-process.Done():
		}
	case <-process.Done():
	case <-time.After(2 * harness.Patience):
		t.t.Fatal("drover hangs")
	}
	return process, aim{}, false
}

// rerun runs the command again, and requires that it succeeds.
func (t *trial) rerun() {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(2 * time.Second) {
		result := t.Drover(t.args...)
		if result.Code != exitRefused || !t.recovering || time.Now().After(deadline) {
			t.requireSuccess(result)
			return
		}
		t.refusals++
	}
}

func (t *trial) requireSuccess(result harness.Result) {
	if result.Code != 0 {
		t.t.Fatalf("the last run exited with %d", result.Code)
	}
}

// undisturbed runs the command without a fault, and keeps what it did as the reference.
func (t *trial) undisturbed() {
	t.timeline = timeline{launch: time.Now()}
	planned := boundary{"done", launch.task}
	writes := startWriter(t.site)
	t.requireSuccess(t.StartDrover(harness.Options{Stderr: &boundaryWriter{seen: func(b boundary) {
		if t.timeline[b] = time.Now(); t.timeline[planned].IsZero() {
			t.timeline[planned] = time.Now()
		}
	}}}, t.args...).Wait())
	if len(t.timeline) == 1 {
		t.t.Fatal("the command ran no task")
	}
	t.judge(writes.stop())
}

// disturbed runs the command under the fault and then again, judges the end, and returns the number of acknowledged writes.
func (t *trial) disturbed(f fault) int {
	writes := startWriter(t.site)
	if f.disturb(t); !t.finished {
		t.rerun()
	}
	acknowledged := writes.stop()
	t.judge(acknowledged)
	return len(acknowledged)
}
