package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

func recovering(r cluster.Recovery) func(plan.Input) (*plan.Plan, error) {
	return func(in plan.Input) (*plan.Plan, error) { return planRecovery(r, in) }
}

func planRecovery(r cluster.Recovery, in plan.Input) (*plan.Plan, error) {
	found, err := r.Diagnose(in.View())
	if err != nil {
		return nil, err
	}
	var source *restore.Source
	if found.Fix == cluster.FixRestore {
		source = someSnapshot()
	}
	return planOf(restore.Recover(in, found, restore.Options{Verb: "recover", Now: outageTime}, source))
}

func without(dead ...string) cluster.Recovery { return cluster.Recovery{Dead: dead} }

func TestRecoverChoosesTheWay(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*world)
		dead  []string
		want  cluster.Fix
	}{
		"all is well":                {func(*world) {}, nil, cluster.FixNothing},
		"all are stopped":            {func(w *world) { w.kill("s1", "s2", "s3"); w.loseQuorum() }, nil, cluster.FixStart},
		"all run without a leader":   {(*world).loseQuorum, nil, cluster.FixStart},
		"one stopped and one silent": {func(w *world) { w.kill("s2"); w.cut("s3"); w.loseQuorum() }, nil, cluster.FixStart},
		"one dead":                   {func(w *world) { w.cut("s3") }, []string{"s3"}, cluster.FixRemove},
		"one wiped":                  {func(w *world) { w.wipe("s3") }, nil, cluster.FixReplace},
		"one damaged":                {func(w *world) { w.kill("s3") }, []string{"s3"}, cluster.FixReplace},
		"one named that is well":     {func(*world) {}, []string{"s3"}, cluster.FixNothing},
		"two wiped":                  {func(w *world) { w.wipe("s1", "s3"); w.loseQuorum() }, nil, cluster.FixReset},
		"one wiped and one silent":   {func(w *world) { w.wipe("s1"); w.cut("s3"); w.loseQuorum() }, nil, cluster.FixReset},
		"two dead":                   {func(w *world) { w.cut("s1", "s3"); w.loseQuorum() }, []string{"s1", "s3"}, cluster.FixReset},
		"all wiped":                  {func(w *world) { w.wipe("s1", "s2", "s3"); w.loseQuorum() }, nil, cluster.FixRestore},
		"in a restore":               {func(w *world) { w.interrupted() }, nil, cluster.FixFinish},
		"its leader wiped early":     {func(w *world) { w.interrupted(); w.wipe("s1") }, nil, cluster.FixRestore},
		"its leader wiped late":      {func(w *world) { w.interrupted("s1", "s2"); w.wipe("s1") }, nil, cluster.FixReset},
	} {
		t.Run(name, func(t *testing.T) {
			w := outageWorld(t, "s1", "s2", "s3", "a1")
			c.stage(w)
			w.clearDisks()
			found, err := without(c.dead...).Diagnose(w.View())
			if err != nil || found.Fix != c.want {
				t.Fatalf("%+v: %v", found, err)
			}
			plan, err := recovering(without(c.dead...))(w.Input)
			if err == nil {
				_, err = plan.Graph(&action.Env{})
			}
			if err != nil || (lossOf(plan) == "") != (c.want == cluster.FixNothing || c.want == cluster.FixStart) {
				t.Errorf("%v\n%s", err, outline(plan))
			}
		})
	}
}

func TestRecoverStartsTheServersTogether(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "a1")
	w.configure("kube-apiserver-arg", "not=carried")
	w.kill("s1", "s2", "a1")
	w.loseQuorum()
	w.expect(recovering(without()), `
		start:s1
		start:s2
		start:a1 <- start:s1
		healthy <- start:a1 start:s1 start:s2`)
}

func TestRecoverResetsFromTheNewestSurvivor(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "s4", "s5")
	members := w.State.Members
	w.cut("s1", "s4", "s5")
	w.kill("s3")
	w.loseQuorum()
	recovery := without("s1", "s4")
	if got := recovery.ToMeasure(w.View()); !slices.Equal(got, []string{"s2", "s3"}) {
		t.Errorf("measures %v", got)
	}
	recovery.Positions = map[string]etcd.Position{"s2": {Index: 40, Members: members}, "s3": {Index: 41, Members: members}}
	w.expectRefusal(recovering(recovery), "3 of 5 votes", "--dead s5")
	recovery.Dead = append(recovery.Dead, "s5")
	w.expectLoss(w.expect(recovering(recovery), `
		begin:s3 !recover:69590970
		begin:s2 <- begin:s3
		halt:s2 <- begin:s2
		halt:s3 <- begin:s2
		check <- halt:s2 halt:s3
		configure:s3 <- check
		reset:s3 <- configure:s3
		start:s3 <- reset:s3
		admit <- start:s3
		check:s2 <- admit
		configure:s2 <- check
		clear:s2 <- check:s2 configure:s2
		join:s2 <- clear:s2
		point:s3 <- join:s2 start:s3
		delete-node <- admit
		kubeconfig <- admit
		verify <- delete-node kubeconfig point:s3
		healthy <- verify
		finish:s2 <- healthy
		finish:s3 <- finish:s2
		note: `+restore.NoUndo+"no server has both RKE2 up and a healthy etcd"),
		"s3 becomes etcd's only member", "s1, s4 and s5 may hold newer data")

	chosen := recovery
	chosen.Survivor = "s2"
	if p, err := recovering(chosen)(w.Input); err != nil || taskNamed(t, p, "reset:s2").Kind != plan.KindReset ||
		strings.Contains(outline(p), "reset:s3") {
		t.Errorf("--survivor does not win over the newer data: %v", err)
	}

	recovery.Positions["s3"] = etcd.Position{}
	if found, err := recovery.Diagnose(w.View()); err != nil || found.ResetFrom.Host != "s2" {
		t.Errorf("a damaged member is the survivor: %v", err)
	}
}

func TestRecoverCountsMembersThatTheInventoryHasDropped(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	recovery := cluster.Recovery{Positions: map[string]etcd.Position{"s1": {Index: 9, Members: w.State.Members}}}
	w.Cluster.Nodes = w.Cluster.Nodes[:1]
	w.loseQuorum()
	w.expectRefusal(recovering(recovery), "--dead s2,s3")
}

func TestARerunAfterAResetHasNothingToDo(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.host("s2").Record.Restored = 1000
	w.expect(recovering(cluster.Recovery{Survivor: "s2"}), "")
	w.kill("s3")
	w.expectRefusal(recovering(cluster.Recovery{Survivor: "s2"}), "etcd has a quorum")
}

func TestRecoverRefusals(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.expectRefusal(recovering(cluster.Recovery{Survivor: "s1"}), "etcd has a quorum")
	w.cut("s3")
	w.expectRefusal(recovering(without()), "goes on without s3", "--dead s3")
	w.cut("s1", "s2")
	w.expectRefusal(recovering(without()), "no server can be reached")
	w.Cluster.ExternalDatastore = true
	w.expectRefusal(recovering(without()), "external datastore")
}

func TestDeadServersThatReturnWithTheirOwnQuorumAreASplit(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	reset := w.State.Members[0]
	reset.Name = "s1-0000ffff"
	w.host("s1").Membership.EtcdName, w.host("s1").Members = reset.Name, []etcd.Member{reset}
	w.expectRefusal(converge.Plan, "not members of one etcd")
	w.expectRefusal(recovering(without()), "not members of one etcd")
}

func TestRecoverPassesOverDataFromBeforeARestore(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	old, reset := w.State.Members, []etcd.Member{{ID: 1, Name: "s1-0000ffff"}}
	w.kill("s1", "s2", "s3")
	w.loseQuorum()
	w.host("s1").Membership.EtcdName, w.host("s1").Record.Restored = reset[0].Name, 1000
	if got := without().ToMeasure(w.View()); len(got) != 3 {
		t.Errorf("measures only %v", got)
	}
	recovery := cluster.Recovery{
		Positions: map[string]etcd.Position{"s1": {Index: 9, Members: reset}, "s2": {Index: 900, Members: old}, "s3": {Index: 900, Members: old}},
	}
	w.expectLoss(w.expect(recovering(recovery), `
		start:s1 !recover:69590970
		healthy <- start:s1`), "what it knew of s2 and s3")
}

func TestRecoverReadsAStoppedMemberOnlyIfMoreHasHappened(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.kill("s1", "s2", "s3")
	w.loseQuorum()
	if got := without().ToMeasure(w.View()); got != nil {
		t.Errorf("after a plain stop it measures %v", got)
	}
	w.wipe("s1")
	if got := without().ToMeasure(w.View()); !slices.Equal(got, []string{"s2", "s3"}) {
		t.Errorf("beside a wiped server it measures %v", got)
	}
}
