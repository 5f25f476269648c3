package tasks

import (
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/node"
)

func TestAddTouchesOnlyTheNewHost(t *testing.T) {
	w := stacked(t)
	w.configure("kubelet-arg", []string{"v=2"}, "s1", "a1")
	w.Cluster.Release.Version = nextVersion
	w.add("a3")
	w.cut("s3")
	delete(w.State.Hosts, "a2")
	w.limit("a1", "a3")
	w.expect(node.Add, `
		download:a3
		install:a3 <- download:a3
		configure:a3
		join:a3 <- configure:a3 install:a3
		healthy <- join:a3
		note: already in the cluster: a1
		note: s3: unreachable
		note: the inventory asks for another version than the cluster runs; new nodes get v1.34.3+rke2r3, and 'drover upgrade' changes them all`)
}

func TestTheOnlyServerIsPointedAtTheSecondEvenByARerun(t *testing.T) {
	w := liveWorld(t, "s1")
	w.add("s2")
	w.limit("s2")
	w.expect(node.Add, `
		download:s2
		install:s2 <- download:s2
		check:s2 <- install:s2
		configure:s2
		join:s2 <- check:s2 configure:s2
		point:s1 <- join:s2
		datastore <- join:s2
		healthy <- join:s2`)

	w.settle()
	delete(w.host("s1").Files, rke2.JoinDropInPath)
	delete(w.host("s1").Config, "server")
	w.expect(node.Add, "point:s1\nnote: already in the cluster: s2")
}

func TestARerunWhileTheAPIIsAwayStillLabels(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.node("a1").Labels = map[string]string{"tier": "gold"}
	w.loseQuorum()
	w.limit("a1")
	w.expect(node.Add, "label:a1\nhealthy")
}

func TestAddRefusesWhatItCannotJoin(t *testing.T) {
	blankWorld(t, "s1", "a1").expectRefusal(node.Add, "'drover converge' builds one")

	w := stacked(t)
	w.add("s4")
	w.cut("s2")
	w.wipe("a1")
	w.limit("s4", "a1")
	w.expectRefusal(node.Add, "could cost quorum while s2 does not answer", "drover node replace a1")
}

func TestScaleLeavesServersAndSilentMembersAlone(t *testing.T) {
	w := stacked(t)
	w.add("s4", "a3")
	w.cut("a1")
	w.expect(node.Scale, `
		download:a3
		install:a3 <- download:a3
		configure:a3
		join:a3 <- configure:a3 install:a3
		healthy <- join:a3
		note: already in the cluster: a2
		note: scale.yml adds only agents; use cluster.yml or 'drover node add' for s4`)
}

func TestReplaceForgetsAndThenJoins(t *testing.T) {
	w := stacked(t)
	w.wipe("s1")
	w.limit("s1")
	w.expect(node.Replace, `
		download:s1
		snapshot:s2 <- download:s1
		leave:s1 <- snapshot:s2 !replace:s1
		delete-node:s1 <- leave:s1 !replace:s1
		install:s1 <- delete-node:s1
		check:s1 <- install:s1
		configure:s1 <- delete-node:s1
		join:s1 <- check:s1 configure:s1
		kubeconfig <- delete-node:s1
		datastore <- join:s1
		healthy <- join:s1`)

	w.forget("s1")
	if plan, err := node.Replace(w.Input); err != nil || plan.Tasks[1].ID() != "install:s1" {
		t.Errorf("a rerun should only join: %v", err)
	}
	w.settle()
	w.expect(node.Replace, "note: already in the cluster: s1")
}

func TestReplaceClearsWhatAHostKeepsOfItsOldSelf(t *testing.T) {
	w := stacked(t)
	w.dropMember("s2")
	w.host("s2").Etcd = observe.Health{}
	// Reinstalled and started by hand, it has a password that the cluster rejects.
	w.host("a1").Record, w.host("a1").Units[rke2.AgentUnit] = nil, observe.Unit{State: "activating"}
	w.limit("s2", "a1")
	w.expect(node.Replace, `
		clear:s2 !replace:s2
		delete-node:s2 <- clear:s2 !replace:s2
		clear:a1 <- delete-node:s2 !replace:a1
		delete-node:a1 <- clear:a1 !replace:a1
		check:s2 <- delete-node:a1
		join:s2 <- check:s2
		configure:a1 <- delete-node:a1
		join:a1 <- configure:a1
		healthy <- join:a1 join:s2`)
}

func TestReplaceForgetsNothingUnlessTheHostCanJoin(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "s4", "s5")
	w.wipe("s1")
	w.cut("s2")
	w.limit("s1")
	w.expectRefusal(node.Replace, "s2 does not answer")
	w.limit("s2")
	w.expectRefusal(node.Replace, "Reinstall s2 first")
}

func TestReplaceForgetsOnlyAPasswordThatHasChanged(t *testing.T) {
	w := stacked(t)
	w.host("a1").PasswordRejected, w.host("a1").Units[rke2.AgentUnit] = true, observe.Unit{State: "activating", Enabled: true}
	w.limit("a1", "a2")
	w.expect(node.Replace, `
		admit:a1 !replace:a1
		restart:a1 <- admit:a1
		healthy <- restart:a1
		note: already in the cluster: a2`)

	// Its etcd runs on through the restart, so no other server need be checked.
	w.host("s2").PasswordRejected, w.host("s2").Units[rke2.ServerUnit] = true, observe.Unit{State: "activating", Enabled: true}
	w.limit("s2")
	w.expect(node.Replace, `
		admit:s2 !replace:s2
		restart:s2 <- admit:s2
		healthy <- restart:s2`)
}
