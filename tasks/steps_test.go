package tasks

import (
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

func TestANewStepIsOneLineAndMayStandTwice(t *testing.T) {
	hook := func(v *roll.Visit) { v.Then(plan.NewTask(plan.KindPause, "call the balancer", action.PauseFor(0))) }
	restart := func(in plan.Input) (*plan.Plan, error) {
		set := provision.NewSet(in)
		enrol := func() {
			for _, n := range set.Nodes {
				set.Enrol(n, "it was asked for")
			}
		}
		return set.Plan.Build(enrol, set.RollNodes(hook, roll.CheckOtherServers, set.Start, hook))
	}
	liveWorld(t, "s1", "s2", "s3", "a1").expect(restart, `
		pause:s1
		check:s1 <- pause:s1
		restart:s1 <- check:s1
		pause:s1#2 <- restart:s1
		pause:s2 <- pause:s1#2
		check:s2 <- pause:s2
		restart:s2 <- check:s2
		pause:s2#2 <- restart:s2
		pause:s3 <- pause:s2#2
		check:s3 <- pause:s3
		restart:s3 <- check:s3
		pause:s3#2 <- restart:s3
		pause:a1 <- pause:s1#2 pause:s3#2
		restart:a1 <- pause:a1
		pause:a1#2 <- restart:a1`)
}
