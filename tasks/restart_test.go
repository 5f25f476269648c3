package tasks

import (
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/defrag"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restart"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

func (w *world) maintain(name string) {
	w.editNode(name, func(n *kube.Node) { n.Cordoned, n.Maintenance, n.CordonedFor = true, true, kube.ForMaintenance })
}

func TestRestartGoesOnWithTheNodesThatAreLeft(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.host("s2").Record.Roll = &record.Roll{Operation: "restart", Before: "an invocation that has ended"}
	w.host("s3").Record.Roll = &record.Roll{Operation: "restart"}
	w.expect(restart.Plan, `
		check:s2
		await:s2 <- check:s2
		finish:s2 <- await:s2
		check:s3 <- finish:s2
		restart:s3 <- check:s3
		finish:s3 <- restart:s3
		healthy <- finish:s2 finish:s3
		note: this finishes the restart that was interrupted, on s2 and s3`)
	w.expectRefusal(restart.Reboot{}.Plan, "the restart is unfinished")
}

func TestReboot(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	// These are for upgrades. A reboot drains all the same, and respects the budgets.
	w.Cluster.Operations.Drain.Enabled, w.Cluster.Operations.Upgrade.FailIfDrainFails = false, false
	w.expect(restart.Reboot{IfRequired: true}.Plan, "")
	w.expect(restart.Reboot{IfRequired: true, Reasons: map[string]string{"s2": "a kernel", "a1": "a kernel"}}.Plan, `
		begin:s2
		begin:a1 <- begin:s2
		begin:s2#2 <- begin:a1
		drain:s2 <- begin:s2#2
		check:s2 <- drain:s2
		reboot:s2 <- check:s2
		settle:s2 <- reboot:s2
		uncordon:s2 <- settle:s2
		finish:s2 <- uncordon:s2
		drain:a1 <- finish:s2
		reboot:a1 <- drain:a1
		settle:a1 <- reboot:a1
		uncordon:a1 <- settle:a1
		finish:a1 <- uncordon:a1
		healthy <- finish:a1 finish:s2`)

	w.State.Blocks = map[string][]kube.Block{"a1": {{}}}
	w.expectRefusal(restart.Reboot{}.Plan, "the drain of a1 would block")
	w.State.Blocks = nil

	// s2 has rebooted, and s3 has done so by itself, before its updates.
	w.host("s2").Record.Roll = &record.Roll{Operation: "reboot", Before: "gone"}
	w.host("s3").Record.Roll = &record.Roll{Operation: "reboot", Before: "gone", Patch: true}
	w.editNode("s2", func(n *kube.Node) { n.Cordoned, n.CordonedFor = true, "reboot" })
	w.expect(restart.Reboot{}.Plan, `
		begin:s3
		check:s2 <- begin:s3
		settle:s2 <- check:s2
		uncordon:s2 <- settle:s2
		finish:s2 <- uncordon:s2
		drain:s3 <- finish:s2
		patch:s3 <- drain:s3
		check:s3 <- patch:s3
		reboot:s3 <- check:s3
		settle:s3 <- reboot:s3
		uncordon:s3 <- settle:s3
		finish:s3 <- uncordon:s3
		healthy <- finish:s2 finish:s3
		note: this finishes the reboot that was interrupted, on s2 and s3`)
}

func TestAnInterruptedRebootGivesWay(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	began := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	w.host("a1").Record.Roll = &record.Roll{Operation: "reboot", Began: began.Unix(), Before: "gone"}
	w.editNode("a1", func(n *kube.Node) { n.Cordoned, n.CordonedFor = true, "reboot" })
	w.host("a1").System.Clock.Answered = began.Add(time.Hour)
	w.expectRefusal(restart.Reboot{Patch: true}.Plan, "begun without --patch")
	w.Limit = map[string]bool{"a1": true}
	w.expect(node.Drain, `drain:a1`)
	w.Limit = nil

	// A month later, every host is due again.
	w.host("a1").System.Clock.Answered = began.AddDate(0, 1, 0)
	w.expect(restart.Reboot{Patch: true}.Plan, `
		begin:s1
		begin:a1 <- begin:s1
		begin:s1#2 <- begin:a1
		drain:s1 <- begin:s1#2
		patch:s1 <- drain:s1
		reboot:s1 <- patch:s1
		settle:s1 <- reboot:s1
		uncordon:s1 <- settle:s1
		finish:s1 <- uncordon:s1
		drain:a1 <- finish:s1
		patch:a1 <- drain:a1
		reboot:a1 <- patch:a1
		settle:a1 <- reboot:a1
		uncordon:a1 <- settle:a1
		finish:a1 <- uncordon:a1
		healthy <- finish:a1 finish:s1
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
}

func TestAServerInMaintenanceCountsAsDown(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.maintain("s1")
	for _, off := range []bool{false, true} {
		if off {
			w.cut("s1")
		}
		w.Limit = nil
		w.configure("kubelet-arg", "v=2", "s1")
		w.expect(converge.Plan, "note: in maintenance, and so left as they are until 'drover node resume': s1")
		w.expectRefusal(restart.Reboot{}.Plan, "s1 is in maintenance")
		w.expectRefusal(restart.Plan, "s1 is in maintenance")
		w.expectRefusal(node.Removal{Names: []string{"s2"}}.Plan)
		if health := w.View().Health(observe.Local{}, func(text string) string { return text }); !health.Healthy || health.Etcd.Healthy != 2 {
			t.Errorf("health is %+v", health)
		}
		w.Limit = map[string]bool{"s2": true}
		w.expectRefusal(node.Drain, "etcd needs 2 of its 3 voters")
	}
	w.Limit = map[string]bool{"s1": true}
	w.expectRefusal(node.Resume, "Switch it on")
}

func TestResumeCatchesUpWithAnUpgrade(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.maintain("a1")
	w.host("a1").Install.Version.Patch--
	w.editNode("a1", func(n *kube.Node) { n.Version.Patch-- })
	w.expect(converge.Plan, `
		note: in maintenance, and so left as they are until 'drover node resume': a1`)
	w.expect(upgrade.Request{}.Plan, `
		note: in maintenance, and so left as they are until 'drover node resume': a1`)
	w.Limit = map[string]bool{"a1": true}
	w.expect(node.Resume, `
		download:a1
		check <- download:a1
		configure:a1 <- check
		install:a1 <- configure:a1
		restart:a1 <- install:a1
		settle:a1 <- restart:a1
		healthy <- settle:a1
		settle:a1#2 <- healthy
		uncordon:a1 <- settle:a1#2`)
}

func TestDefragTakesTheLeaderLast(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	space := cluster.EtcdSpace{Spaces: map[string]etcd.Space{
		"s1": {Member: 1, Leader: 1, Size: 9 << 20}, "s2": {Member: 2, Leader: 1, Size: 9 << 20, InUse: 9 << 20},
		"s3": {Member: 3, Leader: 1, Size: 9 << 20},
	}}
	planner := func(in plan.Input) (*plan.Plan, error) { return defrag.Plan(in, space) }
	w.expect(planner, `
		check:s3
		defrag:s3 <- check:s3
		check:s1 <- defrag:s3
		defrag:s1 <- check:s1`)
	w.maintain("s2")
	w.expectRefusal(planner, "could cost quorum")
	space.Alarms = []etcd.Alarm{{Member: 1, Kind: etcd.NoSpace}}
	w.expect(planner, `
		defrag
		defrag:s3 <- defrag
		defrag:s2 <- defrag:s3
		defrag:s1 <- defrag:s2
		defrag#2 <- defrag:s1`)
}
