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
		w.OK(trial(nil, nil))
		w.Equal(w.Logged(), "try")
		w.Fails(trial(errBroken, nil), "broken", "was rolled back")
		w.Equal(w.Logged(), "try; back")
		w.Fails(trial(errBroken, remote.ErrUnreachable), "broken", "has failed too", remote.ErrUnreachable.Error())
		for _, unproven := range []error{remote.ErrUnreachable, notTried{errBroken}} {
			w.Fails(trial(unproven, nil))
			w.Equal(w.Logged(), "try")
		}
	})
}
