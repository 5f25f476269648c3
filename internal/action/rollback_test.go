package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
)

func TestTrial(t *testing.T) {
	inWorld(t, func(w *world) {
		trial := func(try, back error) Trial {
			return Trial{logged{w, "try", try}, logged{w, "back", back}, "the old files"}
		}
		w.ok(trial(nil, nil))
		w.equal(w.log(), "try")
		w.fails(trial(errBroken, nil), "broken", "was rolled back")
		w.equal(w.log(), "try; back")
		w.fails(trial(errBroken, remote.ErrUnreachable), "broken", "has failed too", remote.ErrUnreachable.Error())
		for _, unproven := range []error{remote.ErrUnreachable, notTried{errBroken}} {
			w.fails(trial(unproven, nil))
			w.equal(w.log(), "try")
		}
	})
}
