package action

import (
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestCheckOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		h, health := w.server("s1", "s1", "s2"), ServerHealth{Etcd: []string{"s1"}, API: []string{"s1"}}
		w.OK(CheckOthers{ServerHealth: health, Restarting: "s2"})
		w.FailsAtOnce(CheckOthers{ServerHealth: health, Joining: true}, "etcd has 2 voters, and the plan knew of 1")
		h.On(asksMembers, errBroken)
		h.On(asksSettled, "etcd\n")
		w.Fails(CheckOthers{ServerHealth: health, Restarting: "s2"}, "s1: the old pod of etcd")
		w.OK(CheckOthers{ServerHealth: health, Joining: true})
	})
}

func TestOnlyAServerThatChecksItsPodsGetsTheWholeWait(t *testing.T) {
	for answer, want := range map[string]time.Duration{"\x1ePod for etcd not synced": time.Hour, "etcd\n": CheckTimeout} {
		inWorld(t, func(w *world) {
			w.server("s1", "s1", "s2").On(asksSettled, answer)
			w.Env.WaitTimeout = time.Hour
			began := time.Now()
			w.Fails(CheckOthers{ServerHealth: ServerHealth{Etcd: []string{"s1"}}, Restarting: "s2"}, "s1: ")
			w.Equal(time.Since(began).Round(time.Minute), want)
		})
	}
}

func TestAwaitServers(t *testing.T) {
	inWorld(t, func(w *world) {
		h, await := w.server("s1"), AwaitServers{ServerHealth{Etcd: []string{"s1"}, API: []string{"s1"}}}
		w.OK(await)
		w.API.On("Ready", errBroken)
		w.Fails(await, "s1: broken")
		h.On(asksHealth, `{"health":"false","reason":"no leader"}`+"\n503")
		w.Fails(await, "s1: etcd is unhealthy: no leader")
	})
}

// refusedKubelet is how observe.ReadStart learns of a kubelet that cannot run.
const refusedKubelet = "began=946684800\nzone=+0000\n\x1fE0101 00:00:01.0 1 run.go:1] failed to parse kubelet flag: x\n"

func TestAwaitHealthy(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.server("s1")
		h.On(asksStart, "")
		a := AwaitHealthy{ServerHealth: ServerHealth{API: []string{"s1"}}, Nodes: []string{"n"}, Units: []NodeUnit{{"s1", "u", data}},
			CheckData: func(kube.Datastore) error { return nil }}
		w.Fails(a, "n: it has not registered")
		w.API.On("Nodes", map[string]kube.Node{"n": {Reason: "no CNI"}})
		w.Fails(a, "n: no CNI")
		a.NoCNI = true
		w.OK(a)
		w.Has(w.Logged(), "Datastore", "Nodes", asksStart, "Ready s1")
		h.On(asksStart, refusedKubelet)
		w.FailsAtOnce(a, "s1: the kubelet refuses")
		a.CheckData = func(kube.Datastore) error { return errBroken }
		w.FailsAtOnce(a, "broken")
		w.Equal(w.Logged(), "Datastore")
	})
}

func TestNoteDatastoreWritesOnlyWhatPassedItsCheck(t *testing.T) {
	inWorld(t, func(w *world) {
		s1, s2, verdict := w.host("s1"), w.host("s2"), errBroken
		s1.Write(data.ServerCA(), "ca")
		w.API.On("Datastore", kube.Datastore{UID: "uid"})
		note := NoteDatastore{[]string{"s2"}, &spec.Node{Host: "s1", DataDir: string(data)}, func(kube.Datastore) error { return verdict }}
		w.Fails(note, "broken")
		w.Equal(s2.Files("/"), "")
		verdict = nil
		w.OK(note)
		w.Equal(s2.Read(record.DatastorePath), string(record.Note(rke2.CAHash([]byte("ca")), "uid")))
	})
}
