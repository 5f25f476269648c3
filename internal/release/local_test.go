package release

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestFetchRetriesWhatMayPass(t *testing.T) {
	const content = "the whole file"
	answers := map[rune]http.HandlerFunc{
		'+': func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(content)) },
		'x': func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("other bytes")) },
		'5': func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		'4': http.NotFound,
		'/': func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "14")
			_, _ = w.Write([]byte(content[:5]))
		},
	}
	// Each letter is the answer to one request, and every one must be asked for.
	for sequence, failure := range map[string]string{"+": "", "5/x+": "", "4": "HTTP 404", "5555": "HTTP 502", "///x": "its SHA-256 is"} {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answers[rune((sequence + "++++")[asked.Add(1)-1])](w, r)
		}))
		dir := t.TempDir()
		file := install.Artifact{Version: stable, Name: "f", SHA256: sumOf(content)}
		_, err := FromHere{spec.Retry{Times: 3}}.Fetch(t.Context(), server.URL, file, filepath.Join(dir, "f"), func(int64, int64) {})
		server.Close()
		left, _ := os.ReadDir(dir)
		if int(asked.Load()) != len(sequence) || (err == nil) != (failure == "") || (err == nil) != (len(left) == 1) ||
			(err != nil && !strings.Contains(err.Error(), failure)) {
			t.Errorf("%s: %d requests, error %v, files %v", sequence, asked.Load(), err, left)
		}
	}
}
