package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/etcd"
)

func (r Recovery) planner(in Input) (*Plan, error) {
	r.Verb, r.Now = "recover", outageTime
	found, err := r.Diagnose(in.Cluster, in.State)
	if err != nil {
		return nil, err
	}
	var source *Source
	if found.Way == WayRestore {
		source = backup()
	}
	return planOf(found.Plan(in, source))
}

func without(dead ...string) Recovery { return Recovery{Outage: Outage{Dead: dead}} }

func TestRecoverChoosesTheWay(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*world)
		dead  []string
		want  Way
	}{
		"all is well":                {func(*world) {}, nil, WayNothing},
		"all are stopped":            {func(w *world) { w.kill("s1", "s2", "s3"); w.loseQuorum() }, nil, WayStart},
		"all run without a leader":   {(*world).loseQuorum, nil, WayStart},
		"one stopped and one silent": {func(w *world) { w.kill("s2"); w.cut("s3"); w.loseQuorum() }, nil, WayStart},
		"one dead":                   {func(w *world) { w.cut("s3") }, []string{"s3"}, WayRemove},
		"one wiped":                  {func(w *world) { w.wipe("s3") }, nil, WayReplace},
		"one damaged":                {func(w *world) { w.kill("s3") }, []string{"s3"}, WayReplace},
		"one named that is well":     {func(*world) {}, []string{"s3"}, WayNothing},
		"two wiped":                  {func(w *world) { w.wipe("s1", "s3"); w.loseQuorum() }, nil, WayReset},
		"one wiped and one silent":   {func(w *world) { w.wipe("s1"); w.cut("s3"); w.loseQuorum() }, nil, WayReset},
		"two dead":                   {func(w *world) { w.cut("s1", "s3"); w.loseQuorum() }, []string{"s1", "s3"}, WayReset},
		"all wiped":                  {func(w *world) { w.wipe("s1", "s2", "s3"); w.loseQuorum() }, nil, WayRestore},
		"in a restore":               {func(w *world) { w.interrupted() }, nil, WayFinish},
		"its leader wiped early":     {func(w *world) { w.interrupted(); w.wipe("s1") }, nil, WayRestore},
		"its leader wiped late":      {func(w *world) { w.interrupted("s1", "s2"); w.wipe("s1") }, nil, WayReset},
	} {
		t.Run(name, func(t *testing.T) {
			w := outageWorld(t, "s1", "s2", "s3", "a1")
			c.stage(w)
			w.clearDisks()
			found, err := without(c.dead...).Diagnose(w.Cluster, w.State)
			if err != nil || found.Way != c.want {
				t.Fatalf("%+v: %v", found, err)
			}
			plan, err := without(c.dead...).planner(w.Input)
			if err == nil {
				_, err = plan.Graph(&Env{})
			}
			if err != nil || (lossOf(plan) == "") != (c.want == WayNothing || c.want == WayStart) {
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
	w.expect(without().planner, `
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
	if got := recovery.ToMeasure(w.Cluster, w.State); !slices.Equal(got, []string{"s2", "s3"}) {
		t.Errorf("measures %v", got)
	}
	recovery.Positions = map[string]etcd.Position{"s2": {Index: 40, Members: members}, "s3": {Index: 41, Members: members}}
	w.expectRefusal(recovery.planner, "3 of 5 votes", "--dead s5")
	recovery.Dead = append(recovery.Dead, "s5")
	w.expectLoss(w.expect(recovery.planner, `
		begin:s3 !recover:69590970
		begin:s2 <- begin:s3
		halt:s2 <- begin:s2 begin:s3
		halt:s3 <- begin:s2 begin:s3
		check <- begin:s3 halt:s2 halt:s3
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
		finish:s3 <- finish:s2 healthy
		note: `+noUndo+"no server has both RKE2 up and a healthy etcd"),
		"s3 becomes etcd's only member", "s1, s4 and s5 may hold newer data")

	chosen := recovery
	chosen.Survivor = "s2"
	if plan, err := chosen.planner(w.Input); err != nil || taskNamed(t, plan, "reset:s2").Kind != KindReset || strings.Contains(outline(plan), "reset:s3") {
		t.Errorf("--survivor does not win over the newer data: %v", err)
	}

	recovery.Positions["s3"] = etcd.Position{}
	if found, err := recovery.Diagnose(w.Cluster, w.State); err != nil || found.r.survivor.Host != "s2" {
		t.Errorf("a damaged member is the survivor: %v", err)
	}
}

func TestRecoverCountsMembersThatTheInventoryHasDropped(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	recovery := Recovery{Positions: map[string]etcd.Position{"s1": {Index: 9, Members: w.State.Members}}}
	w.Cluster.Nodes = w.Cluster.Nodes[:1]
	w.loseQuorum()
	w.expectRefusal(recovery.planner, "--dead s2,s3")
}

func TestARerunAfterAResetHasNothingToDo(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.host("s2").Record.Restored = 1000
	w.expect(Recovery{Survivor: "s2"}.planner, "")
	w.kill("s3")
	w.expectRefusal(Recovery{Survivor: "s2"}.planner, "etcd has a quorum")
}

func TestRecoverRefusals(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.expectRefusal(Recovery{Survivor: "s1"}.planner, "etcd has a quorum")
	w.cut("s3")
	w.expectRefusal(without().planner, "goes on without s3", "--dead s3")
	w.cut("s1", "s2")
	w.expectRefusal(without().planner, "no server can be reached")
	w.Cluster.ExternalDatastore = true
	w.expectRefusal(without().planner, "external datastore")
}

func TestDeadServersThatReturnWithTheirOwnQuorumAreASplit(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	reset := w.State.Members[0]
	reset.Name = "s1-0000ffff"
	w.host("s1").Membership.EtcdName, w.host("s1").Members = reset.Name, []etcd.Member{reset}
	w.expectRefusal(Converge, "not members of one etcd")
	w.expectRefusal(without().planner, "not members of one etcd")
}

func TestRecoverPassesOverDataFromBeforeARestore(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	old, reset := w.State.Members, []etcd.Member{{ID: 1, Name: "s1-0000ffff"}}
	w.kill("s1", "s2", "s3")
	w.loseQuorum()
	w.host("s1").Membership.EtcdName, w.host("s1").Record.Restored = reset[0].Name, 1000
	if got := without().ToMeasure(w.Cluster, w.State); len(got) != 3 {
		t.Errorf("measures only %v", got)
	}
	recovery := Recovery{Positions: map[string]etcd.Position{"s1": {Index: 9, Members: reset}, "s2": {Index: 900, Members: old}, "s3": {Index: 900, Members: old}}}
	w.expectLoss(w.expect(recovery.planner, `
		start:s1 !recover:69590970
		healthy <- start:s1`), "what it knew of s2 and s3")
}

func TestRecoverReadsAStoppedMemberOnlyIfMoreHasHappened(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.kill("s1", "s2", "s3")
	w.loseQuorum()
	if got := without().ToMeasure(w.Cluster, w.State); got != nil {
		t.Errorf("after a plain stop it measures %v", got)
	}
	w.wipe("s1")
	if got := without().ToMeasure(w.Cluster, w.State); !slices.Equal(got, []string{"s2", "s3"}) {
		t.Errorf("beside a wiped server it measures %v", got)
	}
}
