package tasks

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

var outageTime = time.Unix(1_800_000_000, 0)

// outageWorld is a converged cluster with room on its disks.
func outageWorld(t tester, hosts ...string) *world {
	w := liveWorld(t, hosts...)
	w.Local.Token, w.Local.TokenStored = liveTokens.Server, true
	w.clearDisks()
	return w
}

func (w *world) clearDisks() {
	for _, host := range w.State.Hosts {
		host.System.DiskFree = 10 << 30
	}
}

func someSnapshot() *restore.Source {
	return &restore.Source{
		Snapshot: record.Snapshot{Source: "backup", SHA256: strings.Repeat("c3", 32), Revision: 77, Keys: 5, Identity: liveCA},
		Size:     1 << 30, Token: liveTokens.Server, Release: liveVersion,
		Args: rke2.Config{"cni": "calico", "cluster-cidr": "10.233.64.0/18"}, Nodes: []snapshot.Node{{Name: "s1"}, {Name: "old"}},
	}
}

func planOf(rebuild *restore.Rebuild, err error) (*plan.Plan, error) {
	if err != nil {
		return nil, err
	}
	return rebuild.Plan, nil
}

func restoring(source *restore.Source, dead ...string) func(plan.Input) (*plan.Plan, error) {
	return func(in plan.Input) (*plan.Plan, error) {
		return planOf(restore.Request{Options: restore.Options{Dead: dead, Verb: "restore", Now: outageTime}, Source: source}.Plan(in))
	}
}

func lossOf(p *plan.Plan) (loss string) {
	for _, task := range p.Tasks {
		for _, gate := range task.Gates {
			loss += gate.Loss + "\n"
		}
	}
	return loss
}

func (w *world) expectLoss(p *plan.Plan, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(lossOf(p), text) {
			w.t.Errorf("the gate lacks %q:\n%s", text, lossOf(p))
		}
	}
}

// interrupted stages a restore of backup that has halted the servers, and has got through with those hosts.
func (w *world) interrupted(through ...string) *record.Restore {
	mark := &record.Restore{ID: 1000, Leader: "s1", ClusterID: liveCA.ID(), Release: liveVersion.String(),
		Snapshot: someSnapshot().Snapshot, Token: liveTokens.Server}
	for _, n := range w.Cluster.Servers() {
		w.kill(n.Host)
		w.host(n.Host).Record.Restore = mark
	}
	w.loseQuorum()
	for _, host := range through {
		w.host(host).Record.Restored = mark.ID
	}
	return mark
}

func TestRestoreOnTheSameHosts(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "a1")
	plan := w.expect(restoring(someSnapshot()), `
		upload:s1 !restore:69590970
		snapshot:s1 <- upload:s1
		begin:s1 <- snapshot:s1
		begin:s2 <- begin:s1
		begin:s3 <- begin:s1
		halt:s1 <- begin:s2 begin:s3
		halt:s2 <- begin:s2 begin:s3
		halt:s3 <- begin:s2 begin:s3
		check <- halt:s1 halt:s2 halt:s3
		configure:s1 <- check
		reset:s1 <- configure:s1
		start:s1 <- reset:s1
		admit <- start:s1
		check:s2 <- admit
		clear:s2 <- check:s2
		join:s2 <- clear:s2
		await:s2 <- join:s2
		check:s3 <- join:s2
		clear:s3 <- check:s3
		join:s3 <- clear:s3
		point:s1 <- await:s2 start:s1
		configure:a1 <- admit
		start:a1 <- configure:a1
		delete-node <- admit
		kubeconfig <- admit
		datastore <- admit await:s2 join:s3
		verify <- datastore delete-node kubeconfig point:s1 start:a1
		healthy <- verify
		finish:s2 <- healthy
		finish:s3 <- healthy
		finish:s1 <- finish:s2 finish:s3`)
	w.expectLoss(plan, "goes back to backup (revision 77)", "These Nodes are deleted, with their pods: old.")
}

func TestTheLeaderGetsBackTheServerThatItJoinedBefore(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	before := string(w.host("s1").Files[rke2.JoinDropInPath].Content)
	plan, err := restoring(someSnapshot())(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	if after := written(t, plan, "point:s1", rke2.JoinDropInPath); after == "" || after != before {
		t.Errorf("the reset takes away %q, and s1 gets back %q", before, after)
	}
}

func TestRestoreWithSplitRolesOnBlankHosts(t *testing.T) {
	w := blankWorld(t, "c1", "e1", "a1")
	w.clearDisks()
	plan := w.expect(restoring(someSnapshot()), `
		download:e1 !restore:blank
		download:c1
		download:a1
		upload:e1
		save-token <- download:a1 download:c1 download:e1 upload:e1
		begin:e1 <- save-token
		begin:c1 <- begin:e1
		halt:c1 <- begin:c1
		halt:e1 <- begin:c1
		check <- halt:c1 halt:e1
		install:e1 <- check
		configure:e1 <- install:e1
		reset:e1 <- configure:e1
		start:e1 <- reset:e1
		install:c1 <- check
		check:c1 <- install:c1 start:e1
		configure:c1 <- check
		clear:c1 <- check:c1 configure:c1
		join:c1 <- clear:c1
		admit <- join:c1
		install:a1 <- check
		configure:a1 <- check
		join:a1 <- admit configure:a1 install:a1 start:e1
		delete-node <- admit
		kubeconfig <- admit
		datastore <- admit start:e1
		verify <- datastore delete-node join:a1 kubeconfig
		healthy <- verify
		finish:c1 <- healthy
		finish:e1 <- finish:c1`)
	if config := written(t, plan, "configure:e1", rke2.ConfigPath); !strings.Contains(config, liveTokens.Server) {
		t.Errorf("the leader lacks the snapshot's token:\n%s", config)
	}
}

func TestRestoreRollsEveryNodeBack(t *testing.T) {
	w := outageWorld(t, "s1", "a1")
	source := someSnapshot()
	source.Release = rke2.Version{Major: 1, Minor: 33, Patch: 13, Revision: 2}
	w.Cluster.Release.Version = source.Release
	w.Version = restore.Release(w.View(), source)
	w.expectLoss(w.expect(restoring(source), `
		download:s1 !restore:69590970
		download:a1
		upload:s1
		snapshot:s1 <- download:a1 download:s1 upload:s1
		begin:s1 <- snapshot:s1
		halt:s1 <- begin:s1
		halt:a1 <- begin:s1
		check <- halt:a1 halt:s1
		install:s1 <- check
		reset:s1 <- install:s1
		start:s1 <- reset:s1
		admit <- start:s1
		install:a1 <- check
		configure:a1 <- admit install:a1
		start:a1 <- configure:a1
		delete-node <- admit
		kubeconfig <- admit
		datastore <- admit
		verify <- datastore delete-node kubeconfig start:a1
		healthy <- verify
		finish:s1 <- healthy`), "RKE2 v1.33.13+rke2r2 is installed on s1 and a1")
}

func TestRestoreRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*world, *restore.Source)
		texts []string
	}{
		"a silent server":  {func(w *world, _ *restore.Source) { w.cut("s3") }, []string{"s3 cannot be stopped", "--dead s3"}},
		"a newer snapshot": {func(_ *world, s *restore.Source) { s.Release.Patch++ }, []string{"which is newer than"}},
		"a skipped minor":  {func(_ *world, s *restore.Source) { s.Release.Minor -= 2 }, []string{"would skip a minor"}},
		"a wrong token":    {func(w *world, _ *restore.Source) { w.Cluster.Token = "wrong" }, []string{"rke2_token does not fit"}},
		"a full disk":      {func(w *world, _ *restore.Source) { w.host("s2").System.DiskFree = 1 << 30 }, []string{"s2 has 1024 MiB free"}},
		"another pod range": {
			func(_ *world, s *restore.Source) { s.Args["cluster-cidr"] = "10.42.0.0/16" }, []string{"is 10.42.0.0/16 in the snapshot"},
		},
		"a server left out": {
			func(w *world, _ *restore.Source) { w.Limit = map[string]bool{"s1": true, "s2": true} }, []string{"--limit leaves out s3"},
		},
		"a third cluster": {
			func(w *world, _ *restore.Source) { w.host("a1").Membership.Identity = otherCA }, []string{"a1 belongs to cluster b2b2b2b2"},
		},
		"two clusters": {
			func(w *world, _ *restore.Source) { w.host("s2").Membership.Identity = otherCA }, []string{"different clusters"},
		},
		"an external datastore": {func(w *world, _ *restore.Source) { w.Cluster.ExternalDatastore = true }, []string{"its own tools"}},
		"a member that the inventory lacks": {func(w *world, _ *restore.Source) {
			w.State.Members = append(w.State.Members, etcd.Member{ID: 9, Name: "s9-0000abcd"})
		}, []string{"--dead s9"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, source := outageWorld(t, "s1", "s2", "s3", "a1"), someSnapshot()
			c.stage(w, source)
			w.expectRefusal(restoring(source), c.texts...)
		})
	}
}

func TestRestoreOfAnotherClusterIsNotDisposable(t *testing.T) {
	w, source := outageWorld(t, "s1", "a1"), someSnapshot()
	w.host("s1").Record.Disposable = true
	for hash, disposable := range map[identity.Cluster]bool{liveCA: true, otherCA: false} {
		source.Identity = hash
		p, err := restoring(source)(w.Input)
		if err != nil {
			t.Fatal(err)
		}
		i := slices.IndexFunc(p.Tasks, func(task plan.Task) bool { return task.Kind == plan.KindReset })
		if got := p.Tasks[i].Action.(action.ResetEtcd).Record.Disposable; got != disposable ||
			strings.Contains(lossOf(p), "ANOTHER CLUSTER") == disposable {
			t.Errorf("with the CA %.8s, disposable is %t:\n%s", hash, got, lossOf(p))
		}
	}
}

func TestRestoreSparesNodesThatWereReady(t *testing.T) {
	w := outageWorld(t, "s1")
	w.State.Nodes["old"] = kube.Node{Name: "old", Ready: true}
	if plan, err := restoring(someSnapshot())(w.Input); err != nil || strings.Contains(lossOf(plan), "are deleted") {
		t.Errorf("%v\n%s", err, lossOf(plan))
	}
}

func TestRestoreWithARefusedInventoryChangesOnlyTheToken(t *testing.T) {
	w, source := outageWorld(t, "s1", "s2", "s3"), someSnapshot()
	w.configure("cni", "half-translated")
	source.Token = "an-older-token"
	flawed := func(in plan.Input) (*plan.Plan, error) {
		return planOf(restore.Request{Options: restore.Options{Verb: "restore", InventoryErr: errors.New("the flaw")}, Source: source}.Plan(in))
	}
	p, err := flawed(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	if config := written(t, p, "configure:s2", rke2.ConfigPath); !strings.Contains(config, "an-older-token") ||
		!strings.Contains(config, "calico") {
		t.Errorf("s2 gets:\n%s", config)
	}
	w.wipe("s3")
	w.clearDisks()
	const dropIn = rke2.ConfigDropInDir + "/90-mine.yaml"
	w.host("s1").ForeignDropIns, w.host("s1").Files[dropIn] = []string{dropIn}, observe.File{Content: []byte("server: https://s2:9345")}
	w.expectRefusal(flawed, "s3 must be set up from the inventory", "the flaw", "90-mine.yaml would override")
}

func TestRestoreIsFinishedWithoutASecondReset(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.interrupted("s1", "s2")
	w.host("s2").Membership = observe.Membership{}
	w.expect(restoring(someSnapshot()), `
		begin:s1 !restore:69590970
		begin:s3 <- begin:s1
		halt:s3 <- begin:s3
		check <- halt:s3
		configure:s1 <- check
		start:s1 <- configure:s1
		admit <- start:s1
		check:s2 <- admit
		join:s2 <- check:s2
		await:s2 <- join:s2
		check:s3 <- join:s2
		clear:s3 <- check:s3
		join:s3 <- clear:s3
		point:s1 <- await:s2 start:s1
		delete-node <- admit
		datastore <- admit await:s2 join:s3
		verify <- datastore delete-node point:s1
		healthy <- verify
		finish:s2 <- healthy
		finish:s3 <- healthy
		finish:s1 <- finish:s2 finish:s3
		note: finishing a restore of backup, which was interrupted`)
	for _, planner := range []func(plan.Input) (*plan.Plan, error){
		converge.Plan, node.Add, node.Replace, node.Removal{Names: []string{"s3"}}.Plan,
	} {
		w.expectRefusal(planner, "a restore of backup was interrupted")
	}
	w.host("s1").Membership.Identity = otherCA
	if id, err := w.View().ConfirmedID(); id != liveCA.ID() {
		t.Errorf("the ID has changed to %q: %v", id, err)
	}
}

func TestRestoreResetsAgainWhenAMemberIsLostHalfWay(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.interrupted("s1", "s2")
	w.cut("s2")
	rebuild, err := restore.Request{Options: restore.Options{Dead: []string{"s2"}}}.Plan(w.Input)
	if err != nil || !rebuild.Mark.KeepsData || rebuild.Mark.ID <= 1000 || rebuild.Mark.Leader != "s1" {
		t.Fatalf("%+v: %v", rebuild, err)
	}
}

func TestRestoreResetsAgainWhenEtcdHasDroppedAJoiner(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	members := w.State.Members
	w.interrupted("s1", "s2")
	for listed, again := range map[int]bool{2: false, 1: true} {
		w.State.Members = members[:listed]
		rebuild, err := restore.Request{}.Plan(w.Input)
		if err != nil || rebuild.Mark.KeepsData != again {
			t.Errorf("with %d members: %+v, %v", listed, rebuild, err)
		}
	}
}

func TestANoteLeftOnAServerThatWasAwayIsNoRestore(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.host("s3").Record.Restore = &record.Restore{ID: 1000, Leader: "s1"}
	w.host("s1").Record.Restored = 1000
	w.expect(converge.Plan, "configure:s3")
}

// TestRestoreOrder holds, at whatever point an earlier run stopped, the order on which the cluster's data depends.
func TestRestoreOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		peers := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"s2", "s3", "e1", "e2", "c1", "a1"}), 0, 6, rapid.ID).Draw(t, "peers")
		w := outageWorld(t, append([]string{"s1"}, peers...)...)
		var through []string
		if stage := rapid.IntRange(-1, len(peers)+1).Draw(t, "stage"); stage >= 0 {
			through = append([]string{"s1"}, peers...)[:stage]
			w.interrupted(through...)
		}
		plan, err := restoring(someSnapshot())(w.Input)
		if err != nil {
			t.Fatalf("%v", err)
		}
		before := map[string]map[string]bool{}
		for _, task := range plan.Tasks {
			before[task.ID()] = map[string]bool{}
			for _, need := range task.Needs {
				before[task.ID()][need] = true
				for id := range before[need] {
					before[task.ID()][id] = true
				}
			}
		}
		follows := func(later, earlier string) {
			if before[later] == nil || !before[later][earlier] {
				t.Fatalf("%s does not follow %s:\n%s", later, earlier, outline(plan))
			}
		}
		for _, n := range w.Cluster.Servers() {
			switch done := slices.Contains(through, n.Host); {
			case done && (before["halt:"+n.Host] != nil || before["clear:"+n.Host] != nil || before["reset:"+n.Host] != nil):
				t.Fatalf("%s gives up the restored data:\n%s", n.Host, outline(plan))
			case done:
				continue
			case n.Host != "s1":
				follows("begin:"+n.Host, "begin:s1")
				follows("clear:"+n.Host, "start:s1")
				follows("join:"+n.Host, "clear:"+n.Host)
			}
			follows("halt:"+n.Host, "begin:"+n.Host)
			if follows("start:s1", "halt:"+n.Host); len(through) == 0 {
				follows("reset:s1", "halt:"+n.Host)
			}
		}
		for _, task := range plan.Tasks[:len(plan.Tasks)-1] {
			follows("finish:s1", task.ID())
		}
	})
}

func TestAResumedRestoreSparesThePasswordsOfNodesThatItHasStarted(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "a1")
	mark := w.interrupted("s1", "a1")
	now := time.Unix(mark.ID, 0)
	w.host("s1").System.Clock = observe.Clock{Asked: now, Read: now.Add(time.Minute), Answered: now}
	p, err := restoring(someSnapshot())(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	admit := p.Tasks[slices.IndexFunc(p.Tasks, func(task plan.Task) bool { return task.Kind == plan.KindAdmit })].Action.(action.AdmitNodes)
	if !slices.Equal(admit.Names, []string{"s1", "s2", "s3"}) || !slices.Equal(admit.Started, []string{"s1"}) ||
		!admit.Since.Equal(now.Add(time.Minute)) {
		t.Errorf("the admission is %+v", admit)
	}
}
