package tasks

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/ca/catest"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restart"
	"github.com/drover-rke2/drover/tasks/rotate"
)

// expectOn requires a plan's tasks of those kinds to be on just those hosts, in that order.
func (w *world) expectOn(planner func(plan.Input) (*plan.Plan, error), want string, kinds ...plan.Kind) *plan.Plan {
	w.t.Helper()
	p, hosts := w.planned(planner), []string{}
	for _, task := range p.Tasks {
		if slices.Contains(kinds, task.Kind) {
			hosts = append(hosts, task.Host)
		}
	}
	if got := strings.Join(hosts, " "); got != want {
		w.t.Errorf("%v is on %q, not on %q:\n%s", kinds, got, want, outline(p))
	}
	return p
}

// note gives the hosts the records that those tasks write.
func (w *world) note(tasks ...plan.Task) {
	for _, task := range tasks {
		if write, is := task.Action.(action.WriteRecord); is {
			w.host(write.Host).Record = &write.Record
		}
	}
}

func TestARollThatIsCutShortWhileItIsNotedLeavesNoNodeOut(t *testing.T) {
	certificates := func(in plan.Input) (*plan.Plan, error) { return rotate.Certificates(in, rotate.CertificateRotation{}) }
	for _, c := range []struct {
		first, again func(plan.Input) (*plan.Plan, error)
		kind         plan.Kind
	}{
		{restart.Plan, restart.Plan, plan.KindRestart},
		{restart.Reboot{}.Plan, restart.Reboot{}.Plan, plan.KindReboot},
		{restart.Reboot{Patch: true}.Plan, restart.Reboot{}.Plan, plan.KindPatch},
		{certificates, certificates, plan.KindRestart},
	} {
		for done := 1; done <= 3; done++ {
			w := liveWorld(t, "s1", "a1", "a2", "a3")
			w.Limit = map[string]bool{"s1": true, "a1": true, "a2": true}
			w.note(w.planned(c.first).Tasks[:done]...)
			w.Limit = nil
			p := w.expectOn(c.again, "s1 a1 a2", c.kind)
			w.note(p.Tasks[:slices.IndexFunc(p.Tasks, func(task plan.Task) bool { return task.ID() == "finish:a1" })+1]...)
			w.expectOn(c.again, "a2", c.kind)
		}
	}
}

func TestNoNodeRebootsUndrainedWhileTheAPIComesBack(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.host("s1").Record.Roll = &record.Roll{Operation: "reboot", Before: "gone"}
	w.host("a1").Record.Roll = &record.Roll{Operation: "reboot"}
	w.loseQuorum()
	if p := w.expectOn(restart.Reboot{}.Plan, "", plan.KindReboot); len(p.Held) != 1 {
		t.Errorf("a1 is not held:\n%s", outline(p))
	}
}

func TestAStoppedServerWhoseEtcdRunsCountsForQuorum(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.host("s2").Record.Roll = &record.Roll{Operation: "reboot"}
	w.editNode("s2", func(n *kube.Node) { n.Cordoned, n.CordonedFor = true, "reboot" })
	w.host("s2").Units[rke2.ServerUnit] = observe.Unit{State: "inactive", Enabled: true}
	w.expectOn(restart.Reboot{}.Plan, "s2", plan.KindCheck)
	w.cut("s3")
	w.Limit = map[string]bool{"s2": true}
	w.expectRefusal(restart.Reboot{}.Plan, "could cost quorum")
}

func TestARerunTakesNoFlagThatItWouldIgnore(t *testing.T) {
	old := catest.SelfSigned()
	w, _ := caWorld(t, old, "s1", "a1")
	w.host("a1").Record.Roll = &record.Roll{Operation: "reboot"}
	w.expectRefusal(restart.Reboot{Patch: true}.Plan, "without --patch")

	w.host("a1").Record.Roll = nil
	w.Limit = map[string]bool{"a1": true}
	for _, task := range w.planned(restart.Reboot{Patch: true}.Plan).Tasks {
		if task.Kind == plan.KindPatch {
			w.note(plan.Task{Action: task.Action.(action.Sequence)[1]})
		}
	}
	w.expectOn(restart.Reboot{Patch: true}.Plan, "a1", plan.KindPatch, plan.KindReboot)

	w.host("a1").Record.Roll, w.Limit = nil, nil
	w.host("s1").Record.CARotation = &record.CARotation{OldCA: ca.Fingerprint(old[ca.ServerCA]), Starts: 1}
	w.expectRefusal(func(in plan.Input) (*plan.Plan, error) {
		return rotate.CAs(in, rotate.CARotation{DropEarlier: true, Present: old, Now: time.Now()})
	}, "without --drop-earlier")
}

func TestAnAgentThatMissedTheRestoreRevivesNoCARotation(t *testing.T) {
	old := catest.SelfSigned()
	w, rotation := caWorld(t, old, "s1", "a1")
	w.host("a1").Record.CARotation = &record.CARotation{OldCA: ca.Fingerprint(old[ca.ServerCA]), DropEarlier: true, Starts: 1}
	for _, task := range w.expectOn(rotation, "s1", plan.KindSnapshot).Tasks {
		if store, is := task.Action.(action.StoreCAs); is && store.Rotation.DropEarlier {
			t.Error("it drops CAs unasked")
		}
	}
	w.expect(converge.Plan, "")
}

// The survivor's data may have a new key for service accounts that does not sign yet.
func TestAResetOfEtcdLeavesACARotationUnfinished(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "a1")
	w.host("s2").Record.CARotation = &record.CARotation{OldCA: "old", Staged: true, Starts: 1}
	w.cut("s1", "s3")
	w.loseQuorum()
	w.clearDisks()
	for _, task := range w.expectOn(recovering(without("s1", "s3")), "s2", plan.KindFinish).Tasks {
		if end, is := task.Action.(action.EndRestore); is && end.Record.CARotation == nil {
			t.Error("the rotation is forgotten")
		}
	}
}

func TestAServerLeavesMaintenanceThoughManifestsWaitForIt(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.maintain("s1")
	w.Cluster.Manifests = []rke2.File{{Path: "rke2-coredns-config.yaml", Mode: 0o600, Content: []byte("kind: HelmChartConfig\n")}}
	w.expectOn(converge.Plan, "", plan.KindManifests)
	w.Limit = map[string]bool{"s1": true}
	if p := w.expectOn(node.Resume, "s1", plan.KindManifests, plan.KindUncordon); len(p.Held) > 0 {
		t.Errorf("it fails:\n%s", outline(p))
	}
}

func TestAHostThatCouldKeepNoNoteGetsBackIntoItsBalancer(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.hook(spec.AfterReady)
	w.maintain("a1")
	w.Limit = map[string]bool{"a1": true}
	w.expectOn(node.Resume, "a1", plan.KindHook)
	w.wipe("a1")
	w.expectOn(node.Replace, "a1", plan.KindHook)
}
