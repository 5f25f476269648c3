package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	// A unit that is up counts as looping if it has had loopRestarts, and has been up for less than shortLife.
	loopRestarts = 3
	shortLife    = time.Minute
	quotedLines  = 4
)

var (
	startLine    = regexp.MustCompile(`systemd\[1\]: Starting `)
	refusedToken = regexp.MustCompile(`401 Unauthorized|not authorized`)
	wrongTime    = regexp.MustCompile(`expired or is not yet valid`)
	noSpace      = regexp.MustCompile(`(?i)no space left on device`)
)

func cameUp(line string) bool { return strings.Contains(line, rke2.CameUpText) }

// passwordRejection returns the last line that tells of one, unless the node has come up since.
func passwordRejection(journal []string) string {
	for _, line := range slices.Backward(journal) {
		if cameUp(line) {
			break
		}
		if strings.Contains(line, rke2.PasswordRejectedText) {
			return line
		}
	}
	return ""
}

// recentRuns is the journal of the present start and, if systemd made that one, of the one before. Earlier complaints are history.
func (h *Host) recentRuns() []string {
	runs := 1 + min(h.Restarts, 1)
	for i, line := range slices.Backward(h.Journal) {
		if startLine.MatchString(line) {
			if runs--; runs == 0 {
				return h.Journal[i:]
			}
		}
	}
	return h.Journal
}

// complaints quotes the last errors of a log or, if it has none, its end.
func complaints(log []string) (quoted []string) {
	if errs := pick.Where(log, rke2.IsErrorLine); len(errs) > 0 {
		log = errs
	}
	for _, line := range slices.Backward(log) {
		if line = rke2.LogMessage(line); len(quoted) < quotedLines && !slices.Contains(quoted, line) {
			quoted = slices.Insert(quoted, 0, line)
		}
	}
	return quoted
}

// unitFinding describes a unit that is not up, with the cause if its journal names one.
func (e *exam) unitFinding(n *spec.Node, code Code, state string) (f Finding, diagnosed bool) {
	host, unit := e.host(n.Host), e.unit(n)
	journal := host.recentRuns()
	f = Finding{
		Code: code, Subject: n.Host, Cause: n.Role.Unit() + " " + state, Remedy: "Read its journal from the first error on.",
		Next: onHost(n.Host, "journalctl", "-u", n.Role.Unit(), "-n", "100", "--no-pager"),
		Evidence: []string{fmt.Sprintf("systemd: %s (%s), %s, last exit status %s",
			unit.State, unit.Sub, words.Count(host.Restarts, "restart"), cmp.Or(host.ExitStatus, "unknown"))},
	}
	var why string
	if line, fatal, found := rke2.FindFatal(strings.Join(journal, "\n")); found {
		why, journal = fatal.Cause, []string{line}
	} else if err := e.State.Hosts[n.Host].ConfigErr; err != nil {
		why, f.Evidence = "its configuration cannot be read", append(f.Evidence, err.Error())
	} else if refusals := pick.Where(last(journal, 10), refusedToken.MatchString); len(refusals) > 0 {
		why, journal = "the cluster refuses its token", refusals
	}
	if f.Evidence = append(f.Evidence, prefixed("journal: ", complaints(journal))...); why != "" {
		f.Cause += ": " + why
		f.Remedy, f.Next = "Fix that. The plan shows where the host's files differ from the inventory.", e.drover("plan", "--limit", n.Host)
	}
	return f, why != ""
}

// rootCause returns an earlier finding of which the host, or these lines of its logs, show the effect.
func (e *exam) rootCause(host string, log []string) *Finding {
	switch disks := e.fullDisks[host]; {
	case e.ailing[host] != nil:
		return e.ailing[host]
	case e.exhaustedDisk(host) != nil:
		return e.exhaustedDisk(host)
	case len(disks) > 0 && slices.ContainsFunc(log, noSpace.MatchString):
		return disks[0].finding
	case slices.ContainsFunc(log, wrongTime.MatchString):
		return e.finding(ClockSkew, host)
	}
	return nil
}

// blameUnlessExplained reports a host's symptom if no earlier finding accounts for it.
func (e *exam) blameUnlessExplained(host string, log []string, f Finding) {
	if cause := e.rootCause(host, log); cause.explains("%s: %s", host, f.Cause) {
		e.ailing[host] = cause
	} else {
		e.blame(host, f)
	}
}

// checkUnits leaves out the units that may merely be waiting for the rest of the cluster.
func (e *exam) checkUnits() {
	for _, n := range e.reached() {
		host, unit := e.host(n.Host), e.unit(n)
		journal := host.recentRuns()
		var f Finding
		switch {
		case unit.Active() && (host.Restarts < loopRestarts || host.Since > shortLife || len(pick.Where(journal, cameUp)) < 2):
			continue
		case unit.State == "failed":
			f, _ = e.unitFinding(n, UnitFailed, "has failed")
		case unit.Active(), unit.Starting() && (host.Restarts > 0 || strings.HasPrefix(unit.Sub, "auto-restart")):
			var diagnosed bool
			if f, diagnosed = e.unitFinding(n, UnitLooping, "ends and is restarted, over and over"); !diagnosed && e.waitsForQuorum(n) {
				continue
			}
		case unit.Starting():
			var diagnosed bool
			if f, diagnosed = e.unitFinding(n, UnitStarting, "cannot finish starting"); !diagnosed {
				continue
			}
		default:
			if e.finding(NoCluster, "cluster") != nil || e.ailing[n.Host].explains("%s: %s is not running", n.Host, n.Role.Unit()) {
				continue
			}
			f = Finding{
				Code: UnitStopped, Subject: n.Host, Cause: n.Role.Unit() + " has been stopped", Remedy: "Start it, which converge does.",
				Next:     e.drover("converge"),
				Evidence: append([]string{fmt.Sprintf("systemd: %s (%s)", unit.State, unit.Sub)}, prefixed("journal: ", last(journal, 2))...),
			}
			e.blame(n.Host, f)
			continue
		}
		e.blameUnlessExplained(n.Host, journal, f)
	}
}

// waitsForQuorum reports whether a unit's restarts may be due to etcd alone. A server whose own etcd is down is not waiting.
func (e *exam) waitsForQuorum(n *spec.Node) bool {
	return e.view.QuorumLost() && (!n.Role.Etcd || e.State.Hosts[n.Host].Etcd.Running)
}

// kubeletLog leaves out what the kubelet said before the unit's present start.
func (e *exam) kubeletLog(n *spec.Node) []string {
	log := e.host(n.Host).Logs["kubelet"]
	if began := e.State.Hosts[n.Host].Start.Began; !began.IsZero() {
		return rke2.KubeletLinesSince(log, began)
	}
	return log
}

// checkComponents goes before the rules that would see only their effects: a start that lasts, or a lost quorum.
func (e *exam) checkComponents() {
	for _, n := range e.reached() {
		if failure := e.State.Hosts[n.Host].Start.Failure(); failure != nil {
			lines := strings.Split(failure.Error(), "\n")
			cause, _, _ := strings.Cut(lines[0], ";")
			e.blameUnlessExplained(n.Host, lines, Finding{
				Code: ComponentFailing, Subject: n.Host, Cause: cause, Evidence: lines, Next: e.drover("plan", "--limit", n.Host),
				Remedy: "If it names a setting, correct that in the inventory. Converge then restarts the node.",
			})
		}
	}
}

func (e *exam) checkStartingUnits() {
	for _, n := range e.reached() {
		if !e.unit(n).Starting() || e.ailing[n.Host] != nil {
			continue
		}
		if e.waitsForQuorum(n) && e.noQuorum.explains("%s: %s cannot finish starting", n.Host, n.Role.Unit()) {
			e.ailing[n.Host] = e.noQuorum
			continue
		}
		host := e.host(n.Host)
		f, _ := e.unitFinding(n, UnitStarting, "has not finished starting")
		if f.Evidence = slices.Insert(f.Evidence, 1, "this start began "+span(host.Since)+" ago"); host.Since < settling {
			f.Remedy = "A start can take minutes, so look again. If it stays so, read its journal."
		}
		f.Evidence = append(f.Evidence, prefixed("kubelet: ", last(pick.Where(last(e.kubeletLog(n), 20), rke2.IsErrorLine), 1))...)
		for _, pod := range e.State.Hosts[n.Host].Start.Down {
			if pod.Log != "" {
				f.Evidence = append(f.Evidence, prefixed(pod.Name+": ", last(pick.Where(last(host.Logs[pod.Name], 20), rke2.IsErrorLine), 1))...)
			}
		}
		e.blameUnlessExplained(n.Host, host.recentRuns(), f)
	}
}
