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
		w.OK(b)
		calls := h.Calls()
		w.Has(calls, "reset-failed", "--no-block restart rke2-server")
		w.Lacks(calls, "reload")
		h.Fake("sleep", "")
		h.Fake("systemctl", `case $1 in show) echo new ;; is-enabled) exit 1 ;; esac`)
		w.OK(b)
		calls = h.Calls()
		w.Has(calls, "enable --quiet --no-reload", "--no-block start rke2-server", ".record.json", "daemon-reload")
		w.Lacks(calls, "restart")
	})
}

func TestBringUpRecordsNoRotationThatFailed(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.Rotate = &RotateCertificates{Prefix: h.prefix(), Data: h.data(), All: true}
		h.Fake("systemd-run", `for last do :; done; sh "$last"`)
		h.rke2("echo no CA; exit 1")
		w.Fails(b, "no CA")
		w.Equal(h.Read(record.Path), "")
		w.Has(h.Calls(), "--unit=drover-restart", "stop rke2-server", "rke2 certificate rotate", "--no-block start rke2-server")
		h.rke2("")
		w.OK(b)
	})
}

func TestBringUpSaysWhyAUnitIsNotUp(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		h.On(asksUnit, "ActiveState=active\nInvocationID=old\n")
		w.Fails(b, "is about to start")
		h.On(asksUnit, "ActiveState=failed\nInvocationID=new\n")
		h.On(asksJournal, "last words\n")
		w.FailsAtOnce(b, "systemd is not starting it", "last words")
		h.On(asksUnit, unitStarts)
		h.On(asksJournal, rke2.OtherToken)
		w.FailsAtOnce(b, "cannot start: the token")
		w.Env.WaitTimeout = time.Minute
		h.On(asksJournal, "failed to get runtime image")
		began := time.Now()
		w.FailsAtOnce(b, "cannot be pulled")
		w.Equal(time.Since(began) >= pullPatience, true)
	})
}

func TestBringUpRecordsAKubeletThatCannotRun(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.AwaitPods = true
		h.On(asksStart, refusedKubelet)
		w.FailsAtOnce(b, "the kubelet refuses")
		w.Equal(h.Read(record.Path), string(b.OnceFailed.Marshal()))
	})
}
