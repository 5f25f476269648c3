package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

func TestARestoreWaitsOnlyForAnEtcdThatMayReturn(t *testing.T) {
	all := []string{"s1", "s2", "s3"}
	for name, c := range map[string]struct {
		stage func(*world)
		want  []string
	}{
		"all is well":        {func(*world) {}, nil},
		"one server is well": {func(w *world) { w.host("s1").Etcd = observe.Health{} }, nil},
		"an election":        {(*world).loseQuorum, all},
		"nothing runs":       {func(w *world) { w.kill(all...); w.loseQuorum() }, nil},
		"blank hosts":        {func(w *world) { w.wipe(all...); w.loseQuorum() }, nil},
		"a restore under way": {func(w *world) {
			w.interrupted("s1")
			w.host("s1").Units[rke2.ServerUnit] = observe.Unit{State: "activating"}
		}, nil},
		"a unit is starting beside members that outlive theirs": {func(w *world) {
			for host, state := range map[string]string{"s1": "inactive", "s2": "activating", "s3": "inactive"} {
				w.host(host).Units[rke2.ServerUnit] = observe.Unit{State: state}
			}
		}, []string{"s2"}},
		"the majority is gone": {func(w *world) {
			w.cut("s2")
			w.kill("s3")
			w.host("s1").Etcd.OK = false
		}, nil},
	} {
		w := outageWorld(t, "s1", "s2", "s3", "a1")
		c.stage(w)
		if got := w.View().UndoAwaits(); !slices.Equal(got, c.want) {
			t.Errorf("%s: it waits for %v, want %v", name, got, c.want)
		}
	}
}

func TestARestoreWithoutAnUndoSnapshotSaysSo(t *testing.T) {
	const tasks = `
		upload:s1 !restore:69590970
		begin:s1 <- upload:s1
		halt:s1 <- begin:s1
		check <- halt:s1
		reset:s1 <- check
		start:s1 <- reset:s1
		admit <- start:s1
		delete-node <- admit
		kubeconfig <- admit
		datastore <- admit
		verify <- datastore delete-node kubeconfig
		healthy <- verify
		finish:s1 <- healthy
		note: ` + restore.NoUndo
	expect := func(w *world, request restore.Request, why string) {
		t.Helper()
		request.Verb, request.Now = "restore", outageTime
		w.expectLoss(w.expect(func(in plan.Input) (*plan.Plan, error) { return planOf(request.Plan(in)) }, tasks+why), "NO UNDO", why)
	}
	w := outageWorld(t, "s1")
	expect(w, restore.Request{Options: restore.Options{NoUndo: true}, Source: someSnapshot()}, "--no-undo-snapshot is given")
	w.loseQuorum()
	expect(w, restore.Request{Source: someSnapshot()}, "no server has both RKE2 up and a healthy etcd")

	w.interrupted()
	another := someSnapshot()
	another.SHA256 = strings.Repeat("d4", 32)
	p, err := restoring(another)(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	w.expectLoss(p, "NO UNDO", "a restore of backup has begun to replace it")
}

func TestNothingFollowsAnUndoSnapshotThatFails(t *testing.T) {
	w, source := outageWorld(t, "s1", "s2", "s3"), someSnapshot()
	w.host("s1").Etcd, source.Token = observe.Health{}, "an-older-token"
	p, err := restoring(source)(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	w.expectLoss(p, "first saved as the snapshot before-restore")
	follows := map[string]bool{}
	for _, task := range p.Tasks {
		follows[task.ID()] = task.Kind == plan.KindSnapshot || slices.ContainsFunc(task.Needs, func(id string) bool { return follows[id] })
		if !follows[task.ID()] && task.Kind != plan.KindUpload {
			t.Errorf("%s does not wait for the snapshot", task.ID())
		}
		if task.Kind != plan.KindSnapshot {
			continue
		}
		sources := task.Action.(action.WithAdvice).Action.(action.TakeUndo).Sources
		if len(sources) != 2 || sources[0].Host != "s2" || sources[1].Host != "s3" {
			t.Errorf("it would ask %+v", sources)
		}
	}
}
