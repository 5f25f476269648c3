package action

import (
	"fmt"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/record"
)

func failures(checks []Check) (text string) {
	for _, check := range checks {
		if check.Err != nil {
			text += fmt.Sprintf("%s: %v\n", check.Name, check.Err)
		}
	}
	return text
}

func TestPutMarkerRidesOutAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api.on("PutMarker", errBroken, nil)
		w.ok(PutMarker{"m"})
		w.equal(w.log(), "PutMarker m; PutMarker m")
	})
}

func TestSaveOnHostGivesThePath(t *testing.T) {
	inWorld(t, func(w *world) {
		_, source := w.snapshotServer("s1", saves)
		var file string
		w.ok(SaveOnHost{source, "drill", &file})
		w.equal(file, data.Snapshots()+"/new")
	})
}

func TestCleanDrillRemovesTheFileEvenIfRKE2Fails(t *testing.T) {
	inWorld(t, func(w *world) {
		h, source := w.snapshotServer("s1", "exit 1")
		h.Write(data.Snapshots()+"/other", "")
		w.ok(CleanDrill{source, data.Snapshots() + "/new"})
		w.equal(w.log(), "DeleteMarkers; s1 script")
		w.equal(h.Calls()+h.Files(data.Snapshots()), "rke2 etcd-snapshot delete new\n"+data.Snapshots()+"/other")
	})
}

func TestDrillChecks(t *testing.T) {
	inWorld(t, func(w *world) {
		d := DrillChecks{Before: "before", After: "after", Nodes: []string{"a", "b"}}
		w.api.on("HasMarker before", true, false)
		w.api.on("HasMarker after", false, true)
		w.api.on("Nodes", map[string]kube.Node{"a": {Ready: true}, "b": {Ready: true}}, map[string]kube.Node{"a": {Ready: true}, "b": {}})
		w.equal(failures(d.Check(w.Context(), w.env)), "")
		w.equal(failures(d.Check(w.Context(), w.env)),
			"the first marker is back: it is missing\nthe second marker is gone: it is there\nevery node is Ready: not Ready: b\n")
	})
}

func TestCopyChecks(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("c")
		c := CopyChecks{Host: "c", Data: data, Snapshot: record.Snapshot{Revision: 9, Keys: 5}, Objects: map[string]int{"pods": 2},
			Fence: []string{"192.0.2.1", "192.0.2.2"}}
		h.on(asksKeys, `{"count":"5"}`, `{"count":"4"}`)
		w.api.on("CountAt pods 9", 2, 1)
		h.Write(data.PodManifests()+"/etcd.yaml", "")
		w.equal(failures(c.Check(w.Context(), w.env)), "")
		h.Write(data.PodManifests()+"/kube-proxy.yaml", "")
		h.Fake("ip", `case $3 in *.1) echo "local $3" ;; *) echo "$3 dev e0" ;; esac; echo '  cache'`)
		w.has(failures(c.Check(w.Context(), w.env)), "has 4, and the snapshot 5", "pods: the copy has 1", "it runs kube-proxy\n",
			"it has a route to 192.0.2.2\n")
	})
}
