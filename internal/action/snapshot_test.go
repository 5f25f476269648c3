package action

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot/snapshottest"
)

const saves = "echo Snapshot new saved."

// snapshotServer has the sound snapshot "new" and its token. Its rke2 runs body.
func (w *world) snapshotServer(name, body string) (*fakeHost, SnapshotSource) {
	h := w.host(name)
	h.rke2(body)
	h.Write(data.Token(), "password\n")
	h.Write(data.Snapshots()+"/new", string(snapshottest.Database(w.T, snapshottest.Cluster(w.T, "password", version.String()))))
	return h, SnapshotSource{Host: name, Binary: rke2.Binary(h.prefix()), Dir: data.Snapshots(), ClusterID: "id", Data: h.data()}
}

func TestTakeSnapshotWaitsOutAnotherAndVerifiesItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		h, source := w.snapshotServer("s1", `if mkdir busy 2>/dev/null; then echo `+rke2.SnapshotBusyText+"; else "+saves+"; fi")
		take := TakeSnapshot{source, "n", backup.Destination{Folder: w.TempDir()}, &backup.Saved{}}
		w.OK(take)
		w.Equal(h.Calls(), strings.Repeat("rke2 etcd-snapshot save --log= --name n\n", 2))
		w.Equal(must(filepath.Glob(take.Destination.Folder+"/*")), []string{take.Outcome.File})
		w.Equal(take.Outcome.Size, len(h.Read(data.Snapshots()+"/new")))
		h.Write(data.Token(), "another\n")
		w.Fails(take, "no known token fits")
		h.rke2("echo error ID 42")
		h.Fake("journalctl", "echo error ID 42: disk full; echo noise")
		w.Fails(take, "saved no snapshot", "disk full")
	})
}

func TestTakeSnapshotDoesWithoutABucketThatFails(t *testing.T) {
	inWorld(t, func(w *world) {
		h, source := w.snapshotServer("s1", `case $* in *s3=false) `+saves+" ;; *) echo no bucket ;; esac")
		source.Uploads = true
		w.OK(TakeSnapshot{SnapshotSource: source, Name: "n"})
		w.Has(w.Warned()+h.Calls(), "but not in S3", "--name n-id\n", "--name n-id --etcd-s3=false\n")
		source.PrunesBucket = true
		take := TakeSnapshot{SnapshotSource: source, Name: "n", Outcome: &backup.Saved{}}
		w.Fails(take, "but not in S3")
		w.Has(h.Calls(), "--name n --etcd-s3-retention=0\n")
		h.rke2(saves + ";" + saves)
		w.OK(take)
		w.Equal(take.Outcome.Uploaded, true)
	})
}

func TestTakeUndoAsksEachServer(t *testing.T) {
	inWorld(t, func(w *world) {
		_, down := w.snapshotServer("s1", "echo etcd is down")
		h, up := w.snapshotServer("s2", saves)
		w.Env.WaitTimeout = 0
		w.OK(TakeUndo{Sources: []SnapshotSource{down, up}})
		w.Has(h.Calls(), "--name before-restore")
		w.Env.WaitTimeout = time.Second
		w.Fails(TakeUndo{Sources: []SnapshotSource{down}}, "could not be saved", "s1", "etcd is down")
	})
}
