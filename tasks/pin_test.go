package tasks

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
)

// expectPins requires that just these hosts are pinned, each to the CA of its source, and only until they are up.
func (w *world) expectPins(planner func(Input) (*Plan, error), want map[string]string) *Plan {
	w.t.Helper()
	plan, err := planner(w.Input)
	if err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	got, moved, before := map[string]string{}, map[string]string{}, map[string]map[string]bool{}
	for _, task := range plan.Tasks {
		before[task.ID()] = map[string]bool{}
		for _, need := range task.Needs {
			before[task.ID()][need] = true
			maps.Copy(before[task.ID()], before[need])
		}
		switch action := task.action.(type) {
		case bringUp:
			moved[task.Host] = task.ID()
		case sequence:
			pin, pins := action[0].(pinCA)
			if !pins {
				continue
			}
			got[task.Host] = pin.source.Host
			if start := moved[pin.source.Host]; start != "" && !before[task.ID()][start] {
				w.t.Errorf("%s reads the CA before %s", task.ID(), start)
			}
			last := action[1].(bringUp)
			if last.untilVoter {
				last = plan.Tasks[slices.IndexFunc(plan.Tasks, func(t Task) bool { return t.ID() == "await:"+task.Host })].action.(bringUp)
			}
			if pin.tokens.Server == "" || !strings.Contains(last.onceUp, unpinScript) {
				w.t.Errorf("%s has no token, or keeps its pin", task.ID())
			}
		}
	}
	if !maps.Equal(got, want) {
		w.t.Errorf("the pins are %v, want %v:\n%s", got, want, outline(plan))
	}
	return plan
}

// leavePin stages what an interrupted join leaves.
func (w *world) leavePin(host, caHash string) {
	file, err := rke2.PinDropIn(w.node(host).Role, liveTokens, caHash)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	w.host(host).Files[file.Path] = *fileOf(file)
}

func removesPin(plan *Plan, host string) bool {
	for _, task := range plan.Tasks {
		for _, change := range task.Files {
			if task.Host == host && change.Path == rke2.PinDropInPath {
				return change.After == nil && change.Opaque
			}
		}
	}
	return false
}

func TestEveryJoinIsPinned(t *testing.T) {
	blankWorld(t, "s1", "s2", "s3", "a1").expectPins(Converge, map[string]string{"s2": "s1", "s3": "s1", "a1": "s1"})
	blankWorld(t, "c1", "e1", "a1").expectPins(Converge, map[string]string{"c1": "e1", "a1": "e1"})

	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.add("s4", "a2")
	w.expectPins(Add, map[string]string{"s4": "s1", "a2": "s1"})

	w = liveWorld(t, "s1", "s2", "s3", "a1")
	w.wipe("s1", "a1")
	w.expectPins(Replace, map[string]string{"s1": "s2", "a1": "s2"})

	source := backup()
	source.CAHash = otherCA
	outageWorld(t, "s1", "s2", "s3", "a1").expectPins(restoring(source), map[string]string{"s2": "s1", "s3": "s1", "a1": "s1"})
}

func TestARestartIsNotPinned(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.configure("debug", true, "s2", "a1")
	w.expectPins(Converge, nil)
}

func TestAPinThatIsLeftOnAMemberGoesWithoutARestart(t *testing.T) {
	w := outageWorld(t, "s1", "a1")
	w.leavePin("s1", liveCA)
	w.leavePin("a1", liveCA)
	w.expect(Converge, "configure:s1\nconfigure:a1")
	rotate := func(in Input) (*Plan, error) { return RotateToken(in, "a-fresh-token") }
	mend := func(in Input) (*Plan, error) {
		found, err := Recovery{}.Diagnose(in.Cluster, in.State)
		if err != nil {
			return nil, err
		}
		return planOf(found.Plan(in, nil))
	}
	for name, planner := range map[string]func(Input) (*Plan, error){
		"converge": Converge, "add": Add, "rotate": rotate, "restore": restoring(backup()), "recover": mend,
	} {
		if plan, err := planner(w.Input); err != nil || !removesPin(plan, "s1") || !removesPin(plan, "a1") {
			t.Errorf("%s leaves a pin: %v", name, err)
		}
	}
}

func TestAJoinUnderWayIsAwaitedOnlyWithAPinThatFits(t *testing.T) {
	for hash, want := range map[string]string{liveCA: "await:a1", otherCA: "join:a1", "": "join:a1"} {
		w := liveWorld(t, "s1", "a1")
		delete(w.State.Nodes, "a1")
		delete(w.State.NodePasswords, "a1")
		host := w.host("a1")
		host.Membership, host.Units[rke2.AgentUnit] = observe.Membership{}, observe.Unit{State: "activating", Enabled: true}
		if hash != "" {
			w.leavePin("a1", hash)
		}
		if plan := w.expectPins(Converge, map[string]string{"a1": "s1"}); removesPin(plan, "a1") || plan.Tasks[0].ID() != want {
			t.Errorf("with a pin to %q:\n%s", hash, outline(plan))
		}
	}
}

func TestAFounderLosesThePinOfAnEarlierJoin(t *testing.T) {
	w := blankWorld(t, "s1")
	w.leavePin("s1", otherCA)
	if plan := w.expectPins(Converge, nil); !removesPin(plan, "s1") {
		t.Error("it would found the cluster with another cluster's token")
	}
}
