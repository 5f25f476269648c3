package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/record"
)

func TestBringUpRecordsAKubeletThatCannotRun(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.AwaitPods = true
		h.on(asksStart, refusedKubelet)
		w.failsAtOnce(b, "the kubelet refuses")
		w.equal(h.Read(record.Path), string(b.OnceFailed.Marshal()))
	})
}
