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
	h.On(asksRoom, "946684800\nInvocationID=old\n")
	h.On(asksUnit, unitUp)
	h.On(asksJournal, "")
	h.On(asksStart, "")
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
		w.API.On("Ready", errBroken)
		w.Fails(b, "broken")
		w.Equal(h.Files("/etc")+h.Read(record.Path), rke2.PinDropInPath+string(b.OnceOrdered.Marshal()))
		// A rerun that only waits finds the pin taken away with the configuration.
		w.Equal(os.Remove(h.Root+rke2.PinDropInPath), nil)
		b.Restart = false
		w.Fails(b, "broken")
		w.Equal(h.Files("/etc"), rke2.PinDropInPath)
		w.API.On("Ready", nil)
		w.OK(b)
		w.Equal(h.Files("/etc")+h.Read(record.Path), string(b.OnceUp.Marshal()))
	})
}

func TestBringUpLeavesAUnitOnAFullDiskAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		h.On(asksRoom, "0\n"+fullDisk)
		w.Fails(b, "disk is full", "left as it is")
		b.Restart = false
		w.OK(b)
		w.Lacks(h.Calls(), "systemctl")
	})
}

func TestBringUpEndsAJoinOnceItsMemberVotes(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.UntilVoter = true
		h.On(asksUnit, unitStarts)
		h.On(asksMembers, `{"members":[{"name":"s1-0a","isLearner":true}]}`+"\n200")
		w.Fails(b, "is starting")
		h.On(asksMembers, memberList("s1"))
		w.OK(b)
		w.Equal(h.Read(record.Path), string(b.OnceOrdered.Marshal()))
	})
}

func TestBringUpWantsAHeartbeatOfTheNewKubelet(t *testing.T) {
	inWorld(t, func(w *world) {
		h, b := starting(w)
		b.AwaitKubelet = true
		h.On("stat -c %.6Y", "100,5\n")
		w.API.On("Heartbeat", time.Unix(100, 0))
		w.Fails(b, "has not reported yet")
		w.API.On("Heartbeat", time.Unix(101, 0))
		w.OK(b)
	})
}
