package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	journalLinesShown = 12
	// journalInterval spaces the reads of the journal, which cost more than those of the unit's state.
	journalInterval = time.Second
)

// bringUp starts or restarts a node's unit, or only waits for it, until the node does its part in the cluster.
type bringUp struct {
	host, nodeName string
	role           rke2.Role
	data           rke2.DataDir
	restart        bool
	// awaitKubelet also waits for a sign of life from the new kubelet, since a Node's Ready outlives the old one.
	awaitKubelet bool
	// onceOrdered runs when systemd has taken the order, and onceUp at the end. Both are shell text or empty.
	onceOrdered, onceUp string
	// whileStopped is shell text that needs the unit stopped, or empty.
	whileStopped string
}

func (b bringUp) run(ctx context.Context, env *Env, report reporter) error {
	watch := &unitWatch{env: env, host: b.host, unit: b.role.Unit(), data: b.data}
	room, err := watch.begin(ctx)
	if err != nil {
		return err
	}
	if b.restart {
		// What runs on a full disk may go on, but would not come up again.
		if err := observe.CheckRoom(room); err != nil {
			return fmt.Errorf("%w\n%s was left as it is.", err, watch.unit)
		}
		if err := watch.order(ctx, b.whileStopped, b.onceOrdered); err != nil {
			return err
		}
	}
	err = env.await(ctx, report, func(ctx context.Context) error {
		if err := watch.active(ctx); err != nil {
			return err
		}
		err := b.serving(ctx, env)
		if err != nil && time.Since(watch.lastRead) >= journalInterval {
			// A unit can be up on the old pods and the old Node, with a kubelet that never starts.
			return cmp.Or(watch.readJournal(ctx), err)
		}
		return err
	})
	if err != nil {
		return watch.withLog(ctx, err)
	}
	if b.onceUp != "" {
		_, err = env.run(ctx, b.host, scriptTimeout, b.onceUp)
	}
	return err
}

// serving checks what an active unit does not prove.
func (b bringUp) serving(ctx context.Context, env *Env) error {
	if b.role.Server() {
		if err := podsReplaced(ctx, env, b.host); err != nil {
			return err
		}
	}
	if b.role.Etcd {
		if err := isVoter(ctx, env, b.host, b.nodeName); err != nil {
			return err
		}
	}
	if b.role.ControlPlane {
		if err := env.API.Ready(ctx, b.host); err != nil {
			return err
		}
	}
	if b.awaitKubelet {
		return b.kubeletReported(ctx, env)
	}
	return nil
}

// kubeletReported compares the kubelet's heartbeat with the unit's start. Both are by the host's clock.
func (b bringUp) kubeletReported(ctx context.Context, env *Env) error {
	// systemd makes this link at each start, and its own timestamps have only whole seconds.
	output, err := env.run(ctx, b.host, scriptTimeout, "stat -c %.6Y /run/systemd/units/invocation:"+b.role.Unit()+".service")
	if err != nil {
		return err
	}
	started, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(output), ",", ".", 1), 64)
	if err != nil {
		return err
	}
	if heartbeat, err := env.API.Heartbeat(ctx, b.nodeName); err != nil || heartbeat.Before(time.UnixMicro(int64(started*1e6))) {
		return errors.Join(errors.New("the new kubelet has not reported yet"), err)
	}
	return nil
}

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

	// invocation is the one that was last seen, lastRead when its journal was read, and latest its last line.
	invocation string
	lastRead   time.Time
	latest     string
}

// begin returns what observe.CheckRoom takes.
func (w *unitWatch) begin(ctx context.Context) (string, error) {
	output, err := w.env.run(ctx, w.host, scriptTimeout, "date +%s\n"+observe.RoomShell(w.data)+"systemctl show "+observe.UnitProperties+" "+w.unit)
	w.since, output, _ = strings.Cut(output, "\n")
	w.replaced = observe.ParseUnit(output).Invocation
	return output, err
}

// order restarts only the invocation that begin saw, so a script that runs twice restarts once.
func (w *unitWatch) order(ctx context.Context, whileStopped, then string) error {
	w.ordered = true
	restart := "systemctl --no-block restart " + w.unit
	if whileStopped != "" {
		// Neither a lost link nor a failure may leave the unit stopped.
		restart = "(" + install.Uncut("restart", fmt.Sprintf("set -e\ntrap 'systemctl --no-block start %[1]s' EXIT\nsystemctl stop %[1]s\n%[2]s\n", w.unit, whileStopped)) + ")"
	}
	// The reload that enabling asks for holds up systemd, so it waits until RKE2 is under way.
	_, err := w.env.run(ctx, w.host, scriptTimeout, fmt.Sprintf(`set -e
enabled=
systemctl is-enabled --quiet %[1]s || { systemctl enable --quiet --no-reload %[1]s; enabled=now; }
systemctl reset-failed %[1]s 2>/dev/null || :
if [ "$(systemctl show -p InvocationID --value %[1]s)" = %[2]s ]; then %[3]s; else systemctl --no-block start %[1]s; fi
%[4]s
if [ -n "$enabled" ]; then sleep 1; systemctl daemon-reload; fi`, w.unit, remote.Quote(w.replaced), restart, then))
	return err
}

// active returns nil once RKE2 has signalled that it is up, and otherwise what it is waiting for.
func (w *unitWatch) active(ctx context.Context) error {
	look := "systemctl show -p Job " + observe.UnitProperties + " " + w.unit
	if w.underWay {
		// This joins the start that is under way, to hear of its end at once. It cancels no other job, such as a stop.
		look = fmt.Sprintf("timeout %g systemctl --job-mode=fail start %s >/dev/null 2>&1\n%s", journalInterval.Seconds(), w.unit, look)
	}
	output, err := w.env.run(ctx, w.host, scriptTimeout, look)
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
		return poll.Hopeless(fmt.Errorf("%s is %s, and systemd is not starting it", w.unit, unit.State))
	}
	if w.latest == "" {
		return fmt.Errorf("%s is starting", w.unit)
	}
	return fmt.Errorf("%s is starting: %s", w.unit, w.latest)
}

func (w *unitWatch) readJournal(ctx context.Context) error {
	w.lastRead = time.Now()
	journal, err := w.env.run(ctx, w.host, scriptTimeout,
		fmt.Sprintf("journalctl -q -o cat --since @%s _SYSTEMD_INVOCATION_ID=%s | tail -n 300", remote.Quote(w.since), remote.Quote(w.invocation)))
	if err != nil {
		return err
	}
	if line, fatal, found := rke2.FindFatal(journal); found {
		return poll.Hopeless(fmt.Errorf("%s cannot start: %s.\nIt logged: %s", w.unit, fatal.Cause, rke2.LogMessage(line)))
	}
	if journal = strings.TrimSpace(journal); journal != "" {
		w.latest = rke2.LogMessage(journal[strings.LastIndexByte(journal, '\n')+1:])
	}
	if strings.Contains(journal, rke2.KubeletFailedText) {
		return w.readKubeletLog(ctx)
	}
	return nil
}

func (w *unitWatch) readKubeletLog(ctx context.Context) error {
	log, err := w.env.run(ctx, w.host, scriptTimeout, "tail -n 5 "+remote.Quote(w.data.KubeletLog())+" 2>/dev/null || :")
	if refusal := rke2.KubeletRefusal(log); refusal != "" {
		return poll.Hopeless(fmt.Errorf("the kubelet refuses its settings; mend them in the inventory.\n%s has: %s", w.data.KubeletLog(), refusal))
	}
	return err
}

// withLog adds the unit's last log lines to a failure.
func (w *unitWatch) withLog(ctx context.Context, cause error) error {
	lines, err := w.env.run(ctx, w.host, 15*time.Second, fmt.Sprintf("journalctl -q -o cat -n %d -u %s", journalLinesShown, w.unit))
	if lines = strings.TrimSpace(lines); err != nil || lines == "" {
		return cause
	}
	return fmt.Errorf("%w\nThe last lines of 'journalctl -u %s':\n  %s", cause, w.unit, strings.ReplaceAll(lines, "\n", "\n  "))
}
