package soak

import (
	"syscall"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/release"
)

// fault is one way to disturb a command.
type fault struct {
	name string
	// disturb runs the trial's command under the fault, calls injected each time that the fault strikes,
	// and fixes the lab. The trial then runs the command again.
	disturb func(t *trial)
	// suits says whether the fault can touch a command. It is nil for one that can touch all.
	suits func(command) bool
	// ownDisks says that the nodes need file systems of their own.
	ownDisks bool
}

var faults = []fault{
	{name: "kill-stairs", disturb: killAtEveryBoundary},
	{name: "kill-stairs-inside", disturb: killInsideEveryTask},
	{name: "power", disturb: outage{harness.PowerOff, harness.PowerOn, briefly}.disturb},
	{name: "cut", disturb: outage{harness.Cut, harness.Heal, briefly}.disturb},
	{name: "kill", disturb: func(t *trial) { t.kill(only(aim{boundary: t.pick(isTaskEdge)})) }},
	{name: "kill-inside", disturb: func(t *trial) { t.kill(only(t.anyMoment())) }},
	{name: "power-long", disturb: outage{harness.PowerOff, harness.PowerOn, untilDroverEnds}.disturb},
	{name: "cut-long", disturb: outage{harness.Cut, harness.Heal, untilDroverEnds}.disturb},
	{name: "disk", disturb: fullDisk.during, ownDisks: true},
	{name: "disk-before", disturb: fullDisk.before, ownDisks: true},
	{name: "freeze", disturb: frozenHost.during},
	{name: "freeze-before", disturb: frozenHost.before},
	{name: "jam", disturb: hungSystemd.during},
	{name: "jam-before", disturb: hungSystemd.before},
	{name: "mirror-corrupt", disturb: badMirror{release.Corrupt, ".tar.gz", "SHA-256"}.disturb, suits: downloads},
	{name: "mirror-truncate", disturb: badMirror{release.Truncate, ".tar.gz", "bytes (missing|remaining)"}.disturb, suits: downloads},
	{name: "mirror-stall", disturb: badMirror{release.Stall, ".tar.gz", "too slow"}.disturb, suits: downloads},
	{name: "mirror-stall-sums", disturb: badMirror{release.Stall, "sha256sum", "timed out"}.disturb, suits: downloads},
}

func isTaskEdge(b boundary) bool { return b.task != launch.task }

// kill runs the command and kills it at an aim. If the command ends first, it must have succeeded.
func (t *trial) kill(choose func(boundary) (aim, bool)) {
	process, at, frozen := t.freezeAt(choose)
	if frozen {
		process.Signal(syscall.SIGKILL)
	}
	result := process.Wait()
	if t.finished = result.Code != exitKilled; t.finished {
		t.requireSuccess(result)
		return
	}
	if t.injected("killed %s", at); at.delay == 0 {
		t.hit = append(t.hit, at.boundary)
	}
}

// climb kills each run at the first boundary that has not been tried and has an aim, until a run completes.
func (t *trial) climb(aimAt func(boundary) (aim, bool)) {
	tried := map[boundary]bool{}
	for !t.finished {
		t.kill(func(b boundary) (aim, bool) {
			if tried[b] {
				return aim{}, false
			}
			tried[b] = true
			return aimAt(b)
		})
	}
}

func killAtEveryBoundary(t *trial) {
	t.climb(func(b boundary) (aim, bool) { return aim{boundary: b}, isTaskEdge(b) })
}

func killInsideEveryTask(t *trial) {
	t.climb(func(b boundary) (aim, bool) { return t.inside(b), b.edge == "start" })
}

// outage takes a host away in the middle of a run, and brings it back.
type outage struct {
	begin, end harness.Action
	// last returns when the host is to come back.
	last func(t *trial, drover *harness.Process)
}

func briefly(t *trial, _ *harness.Process) {
	time.Sleep(time.Second + time.Duration(t.random.Int64N(int64(8*time.Second))))
}

func untilDroverEnds(_ *trial, drover *harness.Process) { drover.Wait() }

// shortWaits keeps a run that cannot succeed from using up the budget.
var shortWaits = []string{"--wait-timeout", harness.Paced(40 * time.Second).String()}

// victim is the task's own host two times in three, and otherwise any host.
func (t *trial) victim(a aim) string {
	host := t.Hosts()[t.random.IntN(len(t.Hosts()))]
	if t.random.IntN(3) > 0 && a.host() != "" {
		return a.host()
	}
	return host
}

// strike begins a fault on one host at any moment of a run, and lets the run go on. If the run has ended before, it reports false.
func (t *trial) strike(begin func(t *trial, host string) (what string)) (*harness.Process, string, bool) {
	at := t.anyMoment()
	host := t.victim(at)
	process, _, frozen := t.freezeAt(only(at), shortWaits...)
	if !frozen {
		t.requireSuccess(process.Wait())
		t.finished = true
		return nil, "", false
	}
	t.injected("%s %s %s", begin(t, host), host, at)
	process.Signal(syscall.SIGCONT)
	return process, host, true
}

func (o outage) disturb(t *trial) {
	process, host, struck := t.strike(do(o.begin))
	if !struck {
		return
	}
	o.last(t, process)
	t.Do(o.end, host)
	t.recovering = true
	t.finished = process.Wait().Code == 0 && t.once
}
