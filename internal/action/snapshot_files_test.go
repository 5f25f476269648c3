package action

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"testing"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/rke2"
)

func TestFetchNewestFallsBackToASoundSnapshot(t *testing.T) {
	inWorld(t, func(w *world) {
		h, source := w.snapshotServer("s1", "")
		fetch := FetchNewest{source, backup.Destination{Folder: w.TempDir()}}
		sound := h.Read(data.Snapshots() + "/new")
		h.Must("rm ." + data.Snapshots() + "/new")
		w.Fails(fetch, "no snapshot is found")
		for name, content := range map[string]string{"a-s1-1700000001": sound, "a-s1-1700000002": sound, "a-s1-1700000003": "damaged"} {
			h.Write(data.Snapshots()+"/"+name, content)
		}
		w.OK(fetch)
		w.Has(w.Warned(), "Trying the one from")
		files := must(os.ReadDir(fetch.Destination.Folder))
		w.Equal(len(files), 1)
		w.Has(fmt.Sprint(files), "a-s1-1700000002")
	})
}

func TestDeleteSnapshotsTakesTheirMetadataAlong(t *testing.T) {
	inWorld(t, func(w *world) {
		h, old, kept := w.host("h"), data.Snapshots()+"/old", data.Snapshots()+"/older"
		for _, file := range []string{old, rke2.SnapshotMetadata(old), kept} {
			h.Write(file, "")
		}
		w.OK(DeleteSnapshots{"h", []string{old}})
		w.Equal(h.Files("/"), kept)
	})
}

// fakeS3 refuses requests for the object "locked".
type fakeS3 struct{ w *world }

func (s fakeS3) RoundTrip(request *http.Request) (*http.Response, error) {
	name := path.Base(request.URL.Path)
	if s.w.Note(request.Method + " " + name); name == "locked" {
		return nil, errBroken
	}
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func TestDeleteInBucketStopsAtAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		b := &bucket.Bucket{Settings: bucket.Settings{Endpoint: "s3.example", Name: "b"}, Transport: fakeS3{w}}
		b.Keys.AccessKeyID, b.Keys.SecretAccessKey = "id", "key"
		w.Fails(DeleteInBucket{b, []string{"a", "locked", "c"}}, "s3://b/locked")
		w.Equal(w.Logged(), "DELETE a; DELETE a; DELETE locked")
	})
}
