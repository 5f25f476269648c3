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
		w.API.On("PutMarker", errBroken, nil)
		w.OK(PutMarker{"m"})
		w.Equal(w.Logged(), "PutMarker m; PutMarker m")
	})
}

func TestSaveOnHostGivesThePath(t *testing.T) {
	inWorld(t, func(w *world) {
		_, source := w.snapshotServer("s1", saves)
		var file string
		w.OK(SaveOnHost{source, "drill", &file})
		w.Equal(file, data.Snapshots()+"/new")
	})
}

func TestCleanDrillRemovesTheFileEvenIfRKE2Fails(t *testing.T) {
	inWorld(t, func(w *world) {
		h, source := w.snapshotServer("s1", "exit 1")
		h.Write(data.Snapshots()+"/other", "")
		w.OK(CleanDrill{source, data.Snapshots() + "/new"})
		w.Equal(w.Logged(), "DeleteMarkers; s1 script")
		w.Equal(h.Calls()+h.Files(data.Snapshots()), "rke2 etcd-snapshot delete new\n"+data.Snapshots()+"/other")
	})
}

func TestDrillChecks(t *testing.T) {
	inWorld(t, func(w *world) {
		d := DrillChecks{Before: "before", After: "after", Nodes: []string{"a", "b"}}
		w.API.On("HasMarker before", true, false)
		w.API.On("HasMarker after", false, true)
		w.API.On("Nodes", map[string]kube.Node{"a": {Ready: true}, "b": {Ready: true}}, map[string]kube.Node{"a": {Ready: true}, "b": {}})
		w.Equal(failures(d.Check(w.Context(), w.Env)), "")
		w.Equal(failures(d.Check(w.Context(), w.Env)),
			"the first marker is back: it is missing\nthe second marker is gone: it is there\nevery node is Ready: not Ready: b\n")
	})
}

func TestCopyChecks(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("c")
		c := CopyChecks{Host: "c", Data: data, Snapshot: record.Snapshot{Revision: 9, Keys: 5}, Objects: map[string]int{"pods": 2},
			Fence: []string{"192.0.2.1", "192.0.2.2"}}
		h.On(asksKeys, `{"count":"5"}`, `{"count":"4"}`)
		w.API.On("CountAt pods 9", 2, 1)
		h.Write(data.PodManifests()+"/etcd.yaml", "")
		w.Equal(failures(c.Check(w.Context(), w.Env)), "")
		h.Write(data.PodManifests()+"/kube-proxy.yaml", "")
		h.Fake("ip", `case $3 in *.1) echo "local $3" ;; *) echo "$3 dev e0" ;; esac; echo '  cache'`)
		w.Has(failures(c.Check(w.Context(), w.Env)), "has 4, and the snapshot 5", "pods: the copy has 1", "it runs kube-proxy\n",
			"it has a route to 192.0.2.2\n")
	})
}
