package action

import (
	"os"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	asksUnit    = "show -p Job"
	asksJournal = "journalctl -q -o cat --since @"
	unitUp      = "ActiveState=active\nInvocationID=new\n"
	unitStarts  = "ActiveState=activating\nSubState=start\nJob=1\nInvocationID=new\n"
)

// starting makes a server whose unit runs as the invocation "old", and is up as "new" after an order.
func starting(w *world) (*fakeHost, BringUp) {
	h := w.server("s1", "s1")
	h.on(asksRoom, "946684800\nInvocationID=old\n")
	h.on(asksUnit, unitUp)
	h.on(asksJournal, "")
	h.on(asksStart, "")
	h.Fake("systemctl", `[ "$1" != show ] || echo old`)
	return h, BringUp{
		Host: "s1", NodeName: "s1", Role: rke2.Role{Etcd: true, ControlPlane: true}, Data: data, Restart: true,
		OnceOrdered: &record.Record{Restored: 1}, OnceUp: &record.Record{Restored: 2}, OnceFailed: &record.Record{Restored: 3},
	}
}

func TestBringUpPinsUntilTheServerServes(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		h.Write(data.ServerCA(), "ca")
		b.Pin = &PinCA{Host: "s1", Source: &spec.Node{Host: "s1", DataDir: string(data)}}
		w.api.on("Ready", errBroken)
		w.fails(b, "broken")
		w.equal(h.Files("/etc")+h.Read(record.Path), rke2.PinDropInPath+string(b.OnceOrdered.Marshal()))
		// A rerun that only waits finds the pin taken away with the configuration.
		w.equal(os.Remove(h.Root+rke2.PinDropInPath), nil)
		b.Restart = false
		w.fails(b, "broken")
		w.equal(h.Files("/etc"), rke2.PinDropInPath)
		w.api.on("Ready", nil)
		w.ok(b)
		w.equal(h.Files("/etc")+h.Read(record.Path), string(b.OnceUp.Marshal()))
	})
}

func TestBringUpLeavesAUnitOnAFullDiskAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		h.on(asksRoom, "0\n"+fullDisk)
		w.fails(b, "disk is full", "left as it is")
		b.Restart = false
		w.ok(b)
		w.lacks(h.Calls(), "systemctl")
	})
}

func TestBringUpEndsAJoinOnceItsMemberVotes(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.UntilVoter = true
		h.on(asksUnit, unitStarts)
		h.on(asksMembers, `{"members":[{"name":"s1-0a","isLearner":true}]}`+"\n200")
		w.fails(b, "is starting")
		h.on(asksMembers, memberList("s1"))
		w.ok(b)
		w.equal(h.Read(record.Path), string(b.OnceOrdered.Marshal()))
	})
}

func TestBringUpWantsAHeartbeatOfTheNewKubelet(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.AwaitKubelet = true
		h.on("stat -c %.6Y", "100,5\n")
		w.api.on("Heartbeat", time.Unix(100, 0))
		w.fails(b, "has not reported yet")
		w.api.on("Heartbeat", time.Unix(101, 0))
		w.ok(b)
	})
}
