package workload

import (
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestDrainNode(t *testing.T) {
	const cordon, evict, uncordon = "Cordon n op", "; Drain n evict 0s", "; Uncordon n op"
	fallback := func(d *DrainNode) { d.Settings.Fallback = &spec.DrainAttempt{GracePeriod: time.Second} }
	for name, c := range map[string]struct {
		change               func(*DrainNode)
		evict                error
		calls, fails, warned string
	}{
		"disabled":  {func(d *DrainNode) { d.Settings.Enabled = false }, nil, cordon, "", ""},
		"drained":   {fallback, nil, cordon + evict, "", ""},
		"retried":   {func(d *DrainNode) { d.Settings.Evict.Retry.Times = 1 }, errBroken, cordon + evict + evict + uncordon, "Make room", ""},
		"fallback":  {fallback, errBroken, cordon + evict + "; Drain n delete 1s", "", "deleting those pods"},
		"outage":    {fallback, kube.ErrAPIDown, cordon + evict + uncordon, "drover health", ""},
		"tolerated": {func(d *DrainNode) { d.Tolerant = true }, errBroken, cordon + evict, "", "tolerates"},
		"cordoned":  {func(d *DrainNode) { d.KeepCordon = true }, errBroken, cordon + evict, "stays cordoned", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				d := DrainNode{NodeName: "n", Operation: "op", Settings: spec.Drain{Enabled: true}}
				c.change(&d)
				if w.API.On("evict", c.evict); c.fails == "" {
					w.OK(d)
				} else {
					w.Fails(d, c.fails)
				}
				w.Equal(w.Logged(), c.calls)
				w.Has(w.Warned(), c.warned)
			})
		})
	}
}

func TestUncordonNodeRidesOutAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.API.On("Uncordon", errBroken, nil)
		w.OK(UncordonNode{"n", "op"})
		w.Equal(w.Logged(), "Uncordon n op; Uncordon n op")
	})
}

func TestAwaitVolumes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.API.On("LeftoverVolumes n", []string{"pv1"})
		w.Fails(AwaitVolumes{"n"}, "still attached: pv1", "stays cordoned")
		w.API.On("LeftoverVolumes n", []string{"pv1"}, nil)
		w.OK(AwaitVolumes{"n"})
	})
}
