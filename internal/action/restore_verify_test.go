package action

import (
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/record"
)

func TestEndAnywayEndsAfterAFailedWait(t *testing.T) {
	inWorld(t, func(w *world) {
		w.OK(EndAnyway{logged{w, "wait", nil}, logged{w, "end", nil}})
		w.Equal(w.Logged(), "wait")
		w.Fails(EndAnyway{logged{w, "wait", errBroken}, logged{w, "end", nil}}, "broken", "the restore is over")
		w.Equal(w.Logged(), "wait; end")
		w.Equal(w.Try(EndAnyway{logged{w, "wait", errBroken}, logged{w, "end", errBroken}}), "broken\nbroken")
	})
}

func TestSweepNodesDeletesStrangersOnlyAfterASnapshot(t *testing.T) {
	inWorld(t, func(w *world) {
		w.API.On("Nodes", map[string]kube.Node{"kept": {}, "dead": {}, "other": {}})
		sweep := SweepNodes{Keep: []string{"kept"}, Dead: []string{"dead"}}
		w.OK(sweep)
		w.Equal(w.Logged(), "Nodes; ReleaseLeadership dead; DeleteNode dead; ForgetNode dead")
		sweep.AllOthers = true
		w.API.On("DeleteNode dead", errBroken)
		w.Fails(sweep, "broken")
		w.Equal(w.Logged(), "Nodes; ReleaseLeadership dead; DeleteNode dead; ReleaseLeadership other; DeleteNode other")
	})
}

func TestVerifyRebuild(t *testing.T) {
	inWorld(t, func(w *world) {
		s1, s2, seen := w.server("s1", "s1", "s2"), w.server("s2", "s1", "s2"), time.Now()
		v := VerifyRebuild{[]RebuiltMember{{"s1", "s1", data}, {"s2", "s2", data}}, record.Snapshot{Source: "f", Keys: 5},
			map[string]time.Time{"a1": seen}}
		s1.On(asksKeys, `{"count":"5"}`)
		s2.On(asksKeys, `{"message":"required revision has been compacted"}`)
		w.API.On("Heartbeat a1", seen)
		w.Fails(v, "no kubelet has reported for a1")
		w.API.On("Heartbeat a1", seen.Add(time.Second))
		w.OK(v)
		s2.On(asksKeys, "404 page not found")
		w.OK(v)
		w.Has(w.Warned(), "s2: its keys were not compared")
		s2.On(asksKeys, `{"count":"4"}`)
		w.FailsAtOnce(v, "s2: etcd has 4 keys")
		s2.On(asksMembers, memberList("s2"))
		w.Fails(v, "s2: its etcd members are [s2-0a]")
	})
}
