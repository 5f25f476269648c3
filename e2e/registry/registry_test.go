package registry

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestAnArchivesImagesAreServed(t *testing.T) {
	archive, store := filepath.Join(t.TempDir(), "images.tar.gz"), t.TempDir()
	file, err := os.Create(archive)
	if err != nil {
		t.Fatal(err)
	}
	zipped := gzip.NewWriter(file)
	writer := tar.NewWriter(zipped)
	err = writer.WriteHeader(&tar.Header{Name: "b/layer.tar", Typeflag: tar.TypeSymlink, Linkname: "../a/layer.tar"})
	for name, content := range map[string]string{
		"manifest.json": `[{"Config": "c.json", "RepoTags": ["docker.io/rancher/pause:3"], "Layers": ["b/layer.tar"]}]`,
		"c.json":        "{}", "./a/layer.tar": "the layer",
	} {
		headerErr := writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		_, writeErr := writer.Write([]byte(content))
		err = errors.Join(err, headerErr, writeErr)
	}
	if err := errors.Join(err, writer.Close(), zipped.Close(), file.Close(), Unpack(archive, store)); err != nil {
		t.Fatal(err)
	}
	server, err := NewServer([]string{store})
	if err != nil {
		t.Fatal(err)
	}
	get := func(path string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/v2/rancher/pause/"+path, nil))
		return answer
	}
	var manifest struct{ Layers []descriptor }
	if err := json.Unmarshal(get("manifests/3").Body.Bytes(), &manifest); err != nil || len(manifest.Layers) != 1 {
		t.Fatalf("the manifest is %+v: %v", manifest, err)
	}
	if layer := get("blobs/" + manifest.Layers[0].Digest).Body.String(); layer != "the layer" {
		t.Errorf("the layer is %q", layer)
	}
	if code := get("manifests/4").Code; code != http.StatusNotFound {
		t.Errorf("an unknown tag gives %d", code)
	}
}
