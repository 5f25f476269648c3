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
		w.ok(CheckOthers{ServerHealth: health, Restarting: "s2"})
		w.failsAtOnce(CheckOthers{ServerHealth: health, Joining: true}, "etcd has 2 voters, and the plan knew of 1")
		h.on(asksMembers, errBroken)
		h.on(asksSettled, "etcd\n")
		w.fails(CheckOthers{ServerHealth: health, Restarting: "s2"}, "s1: the old pod of etcd")
		w.ok(CheckOthers{ServerHealth: health, Joining: true})
	})
}

func TestOnlyAServerThatChecksItsPodsGetsTheWholeWait(t *testing.T) {
	for answer, want := range map[string]time.Duration{"\x1ePod for etcd not synced": time.Hour, "etcd\n": checkTimeout} {
		inWorld(t, func(w *world) {
			w.server("s1", "s1", "s2").on(asksSettled, answer)
			w.env.WaitTimeout = time.Hour
			began := time.Now()
			w.fails(CheckOthers{ServerHealth: ServerHealth{Etcd: []string{"s1"}}, Restarting: "s2"}, "s1: ")
			w.equal(time.Since(began).Round(time.Minute), want)
		})
	}
}

func TestAwaitServers(t *testing.T) {
	inWorld(t, func(w *world) {
		h, await := w.server("s1"), AwaitServers{ServerHealth{Etcd: []string{"s1"}, API: []string{"s1"}}}
		w.ok(await)
		w.api.on("Ready", errBroken)
		w.fails(await, "s1: broken")
		h.on(asksHealth, `{"health":"false","reason":"no leader"}`+"\n503")
		w.fails(await, "s1: etcd is unhealthy: no leader")
	})
}

// refusedKubelet is how observe.ReadStart learns of a kubelet that cannot run.
const refusedKubelet = "began=946684800\nzone=+0000\n\x1fE0101 00:00:01.0 1 run.go:1] failed to parse kubelet flag: x\n"

func TestAwaitHealthy(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.server("s1")
		h.on(asksStart, "")
		a := AwaitHealthy{ServerHealth: ServerHealth{API: []string{"s1"}}, Nodes: []string{"n"}, Units: []NodeUnit{{"s1", "u", data}},
			CheckData: func(kube.Datastore) error { return nil }}
		w.fails(a, "n: it has not registered")
		w.api.on("Nodes", map[string]kube.Node{"n": {Reason: "no CNI"}})
		w.fails(a, "n: no CNI")
		a.NoCNI = true
		w.ok(a)
		w.has(w.log(), "Datastore", "Nodes", asksStart, "Ready s1")
		h.on(asksStart, refusedKubelet)
		w.failsAtOnce(a, "s1: the kubelet refuses")
		a.CheckData = func(kube.Datastore) error { return errBroken }
		w.failsAtOnce(a, "broken")
		w.equal(w.log(), "Datastore")
	})
}

func TestNoteDatastoreWritesOnlyWhatPassedItsCheck(t *testing.T) {
	inWorld(t, func(w *world) {
		s1, s2, verdict := w.host("s1"), w.host("s2"), errBroken
		s1.Write(data.ServerCA(), "ca")
		w.api.on("Datastore", kube.Datastore{UID: "uid"})
		note := NoteDatastore{[]string{"s2"}, &spec.Node{Host: "s1", DataDir: string(data)}, func(kube.Datastore) error { return verdict }}
		w.fails(note, "broken")
		w.equal(s2.Files("/"), "")
		verdict = nil
		w.ok(note)
		w.equal(s2.Read(record.DatastorePath), string(record.Note(rke2.CAHash([]byte("ca")), "uid")))
	})
}
