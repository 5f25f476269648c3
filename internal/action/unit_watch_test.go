package action

import (
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

func TestBringUpRestartsOnlyTheInvocationThatItSaw(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		w.ok(b)
		calls := h.Calls()
		w.has(calls, "reset-failed", "--no-block restart rke2-server")
		w.lacks(calls, "reload")
		h.Fake("sleep", "")
		h.Fake("systemctl", `case $1 in show) echo new ;; is-enabled) exit 1 ;; esac`)
		w.ok(b)
		calls = h.Calls()
		w.has(calls, "enable --quiet --no-reload", "--no-block start rke2-server", ".record.json", "daemon-reload")
		w.lacks(calls, "restart")
	})
}

func TestBringUpRecordsNoRotationThatFailed(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.Rotate = &RotateCertificates{Prefix: h.prefix(), Data: h.data(), All: true}
		h.Fake("systemd-run", `for last do :; done; sh "$last"`)
		h.rke2("echo no CA; exit 1")
		w.fails(b, "no CA")
		w.equal(h.Read(record.Path), "")
		w.has(h.Calls(), "--unit=drover-restart", "stop rke2-server", "rke2 certificate rotate", "--no-block start rke2-server")
		h.rke2("")
		w.ok(b)
	})
}

func TestBringUpSaysWhyAUnitIsNotUp(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		h.on(asksUnit, "ActiveState=active\nInvocationID=old\n")
		w.fails(b, "is about to start")
		h.on(asksUnit, "ActiveState=failed\nInvocationID=new\n")
		h.on(asksJournal, "last words\n")
		w.failsAtOnce(b, "systemd is not starting it", "last words")
		h.on(asksUnit, unitStarts)
		h.on(asksJournal, rke2.OtherToken)
		w.failsAtOnce(b, "cannot start: the token")
		w.env.WaitTimeout = time.Minute
		h.on(asksJournal, "failed to get runtime image")
		began := time.Now()
		w.failsAtOnce(b, "cannot be pulled")
		w.equal(time.Since(began) >= pullPatience, true)
	})
}

func TestBringUpRecordsAKubeletThatCannotRun(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.AwaitPods = true
		h.on(asksStart, refusedKubelet)
		w.failsAtOnce(b, "the kubelet refuses")
		w.equal(h.Read(record.Path), string(b.OnceFailed.Marshal()))
	})
}
