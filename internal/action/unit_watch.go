package action

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

const (
	journalLinesShown = 12
	// journalInterval spaces the reads of the journal, which cost more than those of the unit's state.
	// Those of the pods cost more again.
	journalInterval = time.Second
	podsInterval    = 5 * time.Second
	// pullPatience lets systemd start RKE2 a few times, for a registry that is away for a moment.
	pullPatience = 25 * time.Second
)

// unitWatch follows one start of a unit. systemctl start itself can block for ever, fail on a node that
// later comes up, or succeed having started nothing, so nothing depends on its answer.
type unitWatch struct {
	env        *Env
	host, unit string
	data       rke2.DataDir
	// since is the host's time when the watch began; older log lines say nothing of this start.
	since string
	// replaced is the invocation that the restart ends.
	replaced string
	ordered  bool
	// underWay says that, a moment ago, systemd was waiting for RKE2's signal.
	underWay bool

	// invocation is the one that was last seen, and awaited what its journal says that it waits for.
	invocation, awaited       string
	began, lastRead, podsRead time.Time
}

// begin returns what observe.CheckRoom takes.
func (w *unitWatch) begin(ctx context.Context) (string, error) {
	look := "date +%s\n" + observe.RoomShell(w.data) + "systemctl show " + observe.UnitProperties + " " + w.unit
	output, err := w.env.run(ctx, w.host, ScriptTimeout, look)
	w.began, w.podsRead = time.Now(), time.Now()
	w.since, output, _ = strings.Cut(output, "\n")
	w.replaced = observe.ParseUnit(output).Invocation
	return output, err
}

// order restarts only the invocation that begin saw, so a script that runs twice restarts once.
func (w *unitWatch) order(ctx context.Context, rotating *RotateCertificates, onceOrdered *record.Record) error {
	w.ordered = true
	restart := "systemctl --no-block restart " + w.unit + "\n"
	if rotating != nil {
		// A lost link must not leave the unit stopped.
		restart = install.Detached("restart", rotating.script(w.unit))
	}
	return w.env.do(ctx, w.host, ScriptTimeout, define("restart_unit", restart)+define("write_record", optionalRecord(onceOrdered))+
		script("order-start", shell.Vars{"unit": w.unit, "replaced": w.replaced}))
}

// active returns nil once RKE2 has signalled that it is up, and otherwise what it is waiting for.
func (w *unitWatch) active(ctx context.Context) error {
	look := "systemctl show -p Job " + observe.UnitProperties + " " + w.unit
	if w.underWay {
		// This joins the start that is under way, to hear of its end at once. It cancels no other job, such as a stop.
		look = fmt.Sprintf("timeout %g systemctl --job-mode=fail start %s >/dev/null 2>&1\n%s", journalInterval.Seconds(), w.unit, look)
	}
	output, err := w.env.run(ctx, w.host, ScriptTimeout, look)
	unit := observe.ParseUnit(output)
	w.underWay = unit.Queued && unit.Starting() && strings.HasPrefix(unit.Sub, "start")
	if err != nil {
		return err
	}
	w.invocation = unit.Invocation
	switch {
	case w.ordered && unit.Invocation == w.replaced && (unit.Queued || unit.Active()):
		return fmt.Errorf("%s is about to start", w.unit)
	case unit.Active():
		return nil
	}
	idle := !unit.Queued && (unit.State == "inactive" || unit.State == "failed")
	if unit.Invocation != "" && (idle || time.Since(w.lastRead) >= journalInterval) {
		if err := w.readJournal(ctx); err != nil {
			return err
		}
	}
	if idle {
		return poll.Permanent(fmt.Errorf("%s is %s, and systemd is not starting it", w.unit, unit.State))
	}
	if w.awaited == "" {
		return fmt.Errorf("%s is starting", w.unit)
	}
	return fmt.Errorf("%s waits for %s", w.unit, w.awaited)
}

// diagnose looks, no more often than is useful, for a reason to give up.
func (w *unitWatch) diagnose(ctx context.Context) error {
	if w.invocation == "" || time.Since(w.lastRead) < journalInterval {
		return nil
	}
	return w.readJournal(ctx)
}

func (w *unitWatch) readJournal(ctx context.Context) error {
	w.lastRead = time.Now()
	journal, err := w.env.run(ctx, w.host, ScriptTimeout,
		fmt.Sprintf("journalctl -q -o cat --since @%s _SYSTEMD_INVOCATION_ID=%s | tail -n 300", shell.Quote(w.since), shell.Quote(w.invocation)))
	if err != nil {
		return err
	}
	if line, fatal, found := rke2.FindFatal(journal); found && (!fatal.MayPass || time.Since(w.began) >= pullPatience) {
		return poll.Permanent(fmt.Errorf("%s cannot start: %s.\nIt logged: %s", w.unit, fatal.Cause, rke2.LogMessage(line)))
	}
	w.awaited = rke2.Awaited(journal)
	if time.Since(w.podsRead) < podsInterval && !strings.Contains(journal, rke2.KubeletFailedText) {
		return nil
	}
	w.podsRead = time.Now()
	_, err = NodeUnit{w.host, w.unit, w.data}.readStart(ctx, w.env)
	return err
}

// withLog adds to a failure the last lines that the unit has logged since the watch began.
func (w *unitWatch) withLog(ctx context.Context, cause error) error {
	journal, err := w.env.run(ctx, w.host, 15*time.Second,
		fmt.Sprintf("journalctl -q -o cat --since @%s -u %s | tail -n %d", shell.Quote(w.since), w.unit, journalLinesShown))
	if err != nil || journal == "" {
		return cause
	}
	var lines strings.Builder
	for line := range strings.Lines(journal) {
		lines.WriteString("\n  " + rke2.Quotation(line))
	}
	return fmt.Errorf("%w\nThe last lines of 'journalctl -u %s':%s", cause, w.unit, &lines)
}

// NodeUnit is RKE2 on one host.
type NodeUnit struct {
	Host, Unit string
	Data       rke2.DataDir
}

// startFailure is a kubelet or a static pod that cannot run. The journal says nothing of its cause.
type startFailure struct{ error }

// readStart ends the wait that calls it if the start has failed.
func (u NodeUnit) readStart(ctx context.Context, env *Env) (observe.Start, error) {
	start, err := observe.ReadStart(ctx, env.Hosts[u.Host], u.Unit, u.Data)
	if failure := start.Failure(); failure != nil {
		err = poll.Permanent(startFailure{failure})
	}
	return start, err
}

func (u NodeUnit) podsRun(ctx context.Context, env *Env) error {
	start, err := u.readStart(ctx, env)
	if err == nil && len(start.Down) > 0 {
		return fmt.Errorf("%s does not run yet", start.Down[0].Name)
	}
	return err
}

// withPodsDown asks all at once, and returns those on which a static pod does not run. A failure goes before other reasons.
func withPodsDown(ctx context.Context, env *Env, units []NodeUnit) (down []NodeUnit, reason error) {
	asker := iter.Mapper[NodeUnit, error]{MaxGoroutines: rke2.MostAgentJoins}
	for i, err := range asker.Map(units, func(u *NodeUnit) error { return u.podsRun(ctx, env) }) {
		if failure, failed := errors.AsType[startFailure](err); failed {
			return units, poll.Permanent(startFailure{fmt.Errorf("%s: %w", units[i].Host, failure)})
		} else if err != nil {
			down, reason = append(down, units[i]), fmt.Errorf("%s: %w", units[i].Host, err)
		}
	}
	return down, reason
}
