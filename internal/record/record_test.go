package record

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// formatOne is on hosts already, so every later drover must read it whole.
const formatOne = `{"version": 1, "files": {"/a": {"secret_lines": [2], "opaque": true, "live": true}},
"restart_owed": ["/a changes"], "founding": true, "disposable": true}`

func TestFormatOneOpensWhole(t *testing.T) {
	want := Record{
		Version: 1, Files: map[string]File{"/a": {SecretLines: []int{2}, Opaque: true, Live: true}},
		RestartPending: []string{"/a changes"}, Bootstrapping: true, Disposable: true,
	}
	for _, content := range [][]byte{[]byte(formatOne), want.Marshal()} {
		got, err := Parse(content)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestOtherContentIsRefused(t *testing.T) {
	for content, want := range map[string]string{`{"version": 99}`: "format 99", `{"version": 1`: "damaged"} {
		if _, err := Parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
