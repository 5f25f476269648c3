package tasks

import (
	"maps"
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/restore"
	"github.com/drover-rke2/drover/tasks/rotate"
)

// expectPins requires that just these hosts are pinned, each to the CA of its source, and only until they are up.
func (w *world) expectPins(planner func(plan.Input) (*plan.Plan, error), want map[string]string) *plan.Plan {
	w.t.Helper()
	p, err := planner(w.Input)
	if err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	got, moved, before := map[string]string{}, map[string]string{}, map[string]map[string]bool{}
	for _, task := range p.Tasks {
		before[task.ID()] = map[string]bool{}
		for _, need := range task.Needs {
			before[task.ID()][need] = true
			maps.Copy(before[task.ID()], before[need])
		}
		start, moves := task.Action.(action.BringUp)
		if moves {
			moved[task.Host] = task.ID()
		}
		if start.Pin == nil || got[task.Host] != "" {
			continue
		}
		got[task.Host] = start.Pin.Source.Host
		if up := moved[start.Pin.Source.Host]; up != "" && !before[task.ID()][up] {
			w.t.Errorf("%s reads the CA before %s", task.ID(), up)
		}
		last := start
		if last.UntilVoter {
			last = p.Tasks[slices.IndexFunc(p.Tasks, func(t plan.Task) bool { return t.ID() == "await:"+task.Host })].Action.(action.BringUp)
		}
		if start.Pin.Tokens.Server == "" || last.Pin == nil {
			w.t.Errorf("%s has no token, or keeps its pin", task.ID())
		}
	}
	if !maps.Equal(got, want) {
		w.t.Errorf("the pins are %v, want %v:\n%s", got, want, outline(p))
	}
	return p
}

// leavePin stages what an interrupted join leaves.
func (w *world) leavePin(host string, of identity.Cluster) {
	file, err := rke2.PinDropIn(w.node(host).Role, liveTokens, of.Hash())
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	w.host(host).Files[file.Path] = *provision.FileOf(file)
}

func removesPin(p *plan.Plan, host string) bool {
	for _, task := range p.Tasks {
		for _, change := range task.Files {
			if task.Host == host && change.Path == rke2.PinDropInPath {
				return change.After == nil && change.Opaque
			}
		}
	}
	return false
}

func TestEveryJoinIsPinned(t *testing.T) {
	blankWorld(t, "s1", "s2", "s3", "a1").expectPins(converge.Plan, map[string]string{"s2": "s1", "s3": "s1", "a1": "s1"})
	blankWorld(t, "c1", "e1", "a1").expectPins(converge.Plan, map[string]string{"c1": "e1", "a1": "e1"})

	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.add("s4", "a2")
	w.expectPins(node.Add, map[string]string{"s4": "s1", "a2": "s1"})

	w = liveWorld(t, "s1", "s2", "s3", "a1")
	w.wipe("s1", "a1")
	w.expectPins(node.Replace, map[string]string{"s1": "s2", "a1": "s2"})

	source := someSnapshot()
	source.Identity = otherCA
	outageWorld(t, "s1", "s2", "s3", "a1").expectPins(restoring(source), map[string]string{"s2": "s1", "s3": "s1", "a1": "s1"})
}

func TestARestartIsNotPinned(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.configure("debug", true, "s2", "a1")
	w.expectPins(converge.Plan, nil)
}

func TestAPinThatIsLeftOnAMemberGoesWithoutARestart(t *testing.T) {
	w := outageWorld(t, "s1", "a1")
	w.leavePin("s1", liveCA)
	w.leavePin("a1", liveCA)
	w.expect(converge.Plan, "configure:s1\nconfigure:a1")
	rotating := func(in plan.Input) (*plan.Plan, error) { return rotate.Token(in, "a-fresh-token") }
	fix := func(in plan.Input) (*plan.Plan, error) {
		found, err := cluster.Recovery{}.Diagnose(in.View())
		if err != nil {
			return nil, err
		}
		return planOf(restore.Recover(in, found, restore.Options{Verb: "recover", Now: outageTime}, nil))
	}
	for name, planner := range map[string]func(plan.Input) (*plan.Plan, error){
		"converge": converge.Plan, "add": node.Add, "rotate": rotating, "restore": restoring(someSnapshot()), "recover": fix,
	} {
		if p, err := planner(w.Input); err != nil || !removesPin(p, "s1") || !removesPin(p, "a1") {
			t.Errorf("%s leaves a pin: %v", name, err)
		}
	}
}

func TestAJoinUnderWayIsAwaitedOnlyWithAPinThatFits(t *testing.T) {
	for hash, want := range map[identity.Cluster]string{liveCA: "await:a1", otherCA: "join:a1", {}: "join:a1"} {
		w := liveWorld(t, "s1", "a1")
		delete(w.State.Nodes, "a1")
		delete(w.State.NodePasswords, "a1")
		host := w.host("a1")
		host.Membership, host.Units[rke2.AgentUnit] = observe.Membership{}, observe.Unit{State: "activating", Enabled: true}
		if hash.Known() {
			w.leavePin("a1", hash)
		}
		if plan := w.expectPins(converge.Plan, map[string]string{"a1": "s1"}); removesPin(plan, "a1") || plan.Tasks[0].ID() != want {
			t.Errorf("with a pin to %q:\n%s", hash, outline(plan))
		}
	}
}

func TestTheFirstServerLosesThePinOfAnEarlierJoin(t *testing.T) {
	w := blankWorld(t, "s1")
	w.leavePin("s1", otherCA)
	if plan := w.expectPins(converge.Plan, nil); !removesPin(plan, "s1") {
		t.Error("it would bootstrap the cluster with another cluster's token")
	}
}
