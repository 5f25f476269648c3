package action

import (
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/record"
)

func TestEndAnywayEndsAfterAFailedWait(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(EndAnyway{logged{w, "wait", nil}, logged{w, "end", nil}})
		w.equal(w.log(), "wait")
		w.fails(EndAnyway{logged{w, "wait", errBroken}, logged{w, "end", nil}}, "broken", "the restore is over")
		w.equal(w.log(), "wait; end")
		w.equal(w.run(EndAnyway{logged{w, "wait", errBroken}, logged{w, "end", errBroken}}), "broken\nbroken")
	})
}

func TestSweepNodesDeletesStrangersOnlyAfterASnapshot(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api.on("Nodes", map[string]kube.Node{"kept": {}, "dead": {}, "other": {}})
		sweep := SweepNodes{Keep: []string{"kept"}, Dead: []string{"dead"}}
		w.ok(sweep)
		w.equal(w.log(), "Nodes; ReleaseLeadership dead; DeleteNode dead; ForgetNode dead")
		sweep.AllOthers = true
		w.api.on("DeleteNode dead", errBroken)
		w.fails(sweep, "broken")
		w.equal(w.log(), "Nodes; ReleaseLeadership dead; DeleteNode dead; ReleaseLeadership other; DeleteNode other")
	})
}

func TestVerifyRebuild(t *testing.T) {
	inWorld(t, func(w *world) {
		s1, s2, seen := w.server("s1", "s1", "s2"), w.server("s2", "s1", "s2"), time.Now()
		v := VerifyRebuild{[]RebuiltMember{{"s1", "s1", data}, {"s2", "s2", data}}, record.Snapshot{Source: "f", Keys: 5},
			map[string]time.Time{"a1": seen}}
		s1.on(asksKeys, `{"count":"5"}`)
		s2.on(asksKeys, `{"message":"required revision has been compacted"}`)
		w.api.on("Heartbeat a1", seen)
		w.fails(v, "no kubelet has reported for a1")
		w.api.on("Heartbeat a1", seen.Add(time.Second))
		w.ok(v)
		s2.on(asksKeys, "404 page not found")
		w.ok(v)
		w.has(w.warned(), "s2: its keys were not compared")
		s2.on(asksKeys, `{"count":"4"}`)
		w.failsAtOnce(v, "s2: etcd has 4 keys")
		s2.on(asksMembers, memberList("s2"))
		w.fails(v, "s2: its etcd members are [s2-0a]")
	})
}
