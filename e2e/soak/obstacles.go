package soak

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/release"
)

// givingUp is how long drover may take to end once an obstacle is in its way, with shortWaits.
const givingUp = 4 * time.Minute

// obstacle is a fault of one host that lasts until drover has ended.
type obstacle struct {
	begin func(t *trial, host string) (what string)
	end   harness.Action
	// cause must match a line that names the host.
	cause *regexp.Regexp
}

var (
	fullDisk    = obstacle{fill, harness.Free, regexp.MustCompile(`(?i)no space left|iB (is )?free`)}
	frozenHost  = obstacle{do(harness.Freeze), harness.Thaw, regexp.MustCompile(`unreachable|no answer|not answer|no heartbeat`)}
	hungSystemd = obstacle{do(harness.Jam), harness.Thaw, regexp.MustCompile(`systemd`)}
)

func do(action harness.Action) func(*trial, string) string {
	return func(t *trial, host string) string {
		t.Do(action, host)
		return string(action)
	}
}

// fill leaves room for small files one time in two, so that the disk runs out in the middle of a large one.
func fill(t *trial, host string) string {
	what, leave := "fill", int64(0)
	if t.random.IntN(2) == 0 {
		what, leave = "fill all but 1 MiB of", 1<<20
	}
	t.Sh(host, "find /home /root") // the node's overlay writes to a folder when it first looks into it, as no real disk does
	node, err := t.Lab().Node(host)
	if err == nil {
		err = t.Lab().Fill(node, leave)
	}
	if err != nil {
		t.t.Fatal(err)
	}
	return what
}

// before lets the rounds take turns through the hosts.
func (o obstacle) before(t *trial) {
	hosts := t.Hosts()
	host := hosts[t.order.Perm(len(hosts))[(t.round-1)%len(hosts)]]
	t.injected("%s %s before the run", o.begin(t, host), host)
	o.outlast(t, host, t.StartDrover(harness.Options{}, slices.Concat(t.args, shortWaits)...))
}

func (o obstacle) during(t *trial) {
	if process, host, struck := t.strike(o.begin); struck {
		o.outlast(t, host, process)
	}
}

func (o obstacle) outlast(t *trial, host string, drover *harness.Process) {
	defer t.Do(o.end, host)
	result := t.awaitGivingUp(drover)
	t.recovering, t.finished = true, result.Code == 0 && t.once
	if result.Code == 0 {
		return // the run had no more need of the host
	}
	if !slices.ContainsFunc(strings.Split(result.Stderr, "\n"), func(line string) bool {
		return strings.Contains(line, host) && o.cause.MatchString(line) && !strings.Contains(line, " wait ")
	}) {
		t.t.Errorf("no line names both %s and the cause", host)
	}
	if o.end == harness.Free {
		t.requireNoPartialFile(host)
	}
}

func (t *trial) awaitGivingUp(drover *harness.Process) harness.Result {
	select {
	case <-drover.Done():
	case <-time.After(givingUp):
		t.t.Fatalf("drover has not ended within %s", givingUp)
	}
	return drover.Wait()
}

// requireNoPartialFile looks before the rerun, since a run that ends by itself has had the time to clean up.
func (t *trial) requireNoPartialFile(host string) {
	const find = `find /etc /usr/local /var/lib/drover /var/lib/rancher \( -name '.*drover-*' -o -name '*.part*' \) 2>/dev/null; true`
	if left := t.Sh(host, find); left != "" {
		t.t.Errorf("%s is left with:\n%s", host, left)
	}
}

// badMirror is a release server that spoils the files whose names hold match.
type badMirror struct {
	kind         release.Kind
	match, cause string
}

func downloads(c command) bool { return c.downloads }

func (m badMirror) disturb(t *trial) {
	t.SetFaults(release.Fault{Kind: m.kind, Match: m.match})
	defer t.SetFaults()
	asked := len(t.Requests())
	// Each try at a stalled server takes half a minute.
	result := t.awaitGivingUp(t.StartDrover(harness.Options{}, slices.Concat(t.args, []string{"-e", "download_retries=1"})...))
	if !slices.ContainsFunc(t.Requests()[asked:], func(line string) bool { return strings.Contains(line, m.match) }) {
		t.requireSuccess(result)
		t.finished = true
		return
	}
	t.injected("%s each %s", m.kind, m.match)
	names := regexp.MustCompile(`(?s)` + regexp.QuoteMeta(m.match) + `.*` + m.cause)
	if result.Code == 0 || !names.MatchString(result.Stderr) {
		t.t.Errorf("drover exited with %d, and should fail with %q", result.Code, names)
	}
	for _, host := range t.Hosts() {
		t.requireNoPartialFile(host)
	}
}
