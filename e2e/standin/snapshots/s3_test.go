package snapshots

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// fakeBucket answers as much of S3 as a store asks, for the bucket "bkt".
type fakeBucket struct {
	mu       sync.Mutex
	objects  map[string][]byte
	readOnly bool
}

func (b *fakeBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch key, found := strings.CutPrefix(r.URL.Path, "/bkt/"); {
	case !found, key != "" && r.Method != http.MethodPut && b.objects[key] == nil:
		w.WriteHeader(http.StatusNotFound)
	case key == "":
		fmt.Fprint(w, "<ListBucketResult>")
		for key := range b.objects {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>4</Size></Contents>", key)
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case r.Method == http.MethodPut && b.readOnly:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPut:
		b.objects[key], _ = io.ReadAll(r.Body)
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
		w.WriteHeader(http.StatusNoContent)
	default:
		http.ServeContent(w, r, key, time.Now(), strings.NewReader(string(b.objects[key])))
	}
}

type fakeEtcd struct{ clientv3.Maintenance }

func (fakeEtcd) SnapshotWithVersion(context.Context) (*clientv3.SnapshotResponse, error) {
	return &clientv3.SnapshotResponse{Snapshot: io.NopCloser(strings.NewReader("dump"))}, nil
}

func openFake(t *testing.T, bucket *fakeBucket) *Store {
	t.Helper()
	server := httptest.NewServer(bucket)
	t.Cleanup(server.Close)
	s3 := &S3{
		Endpoint: server.Listener.Addr().String(), Insecure: true, Region: "r", Bucket: "bkt", Folder: "f", Retention: 1, Timeout: time.Minute,
	}
	store, err := Open(t.Context(), Request{Name: []string{"day"}, S3: s3}, "n1", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestSaveUploadsAndPrunesPeers(t *testing.T) {
	bucket := &fakeBucket{objects: map[string][]byte{"f/day-n2-1": {1}, "f/other-n2-1": {1}}}
	store := openFake(t, bucket)
	result, err := store.Save(t.Context(), fakeEtcd{})
	if err != nil || len(result.Created) != 2 {
		t.Fatalf("got %+v, %v", result, err)
	}
	name := result.Created[0]
	if got, want := slices.Sorted(maps.Keys(bucket.objects)), []string{"f/" + name, "f/other-n2-1"}; !slices.Equal(got, want) {
		t.Errorf("the bucket holds %v, want %v", got, want)
	}
	local := store.folder.dir + "/" + name
	if _, err := store.Locate(t.Context(), local); err == nil {
		t.Error("a local path was not taken for an object's name")
	}
	if err := os.Remove(local); err != nil {
		t.Fatal(err)
	}
	file, err := store.Locate(t.Context(), name)
	if content, _ := os.ReadFile(file); err != nil || string(content) != "dump" {
		t.Errorf("downloaded %q, %v", content, err)
	}
}

func TestFailedUploadIsNoError(t *testing.T) {
	result, err := openFake(t, &fakeBucket{readOnly: true}).Save(t.Context(), fakeEtcd{})
	if err != nil || len(result.Created) != 1 || len(result.Failed) != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}
