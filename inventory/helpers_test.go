package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-multierror"
)

// tree maps paths to contents. A file that starts with "#!" is executable.
type tree map[string]string

// enter writes the files into a new folder, and makes that the working folder.
func (files tree) enter(t testing.TB) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		mode := os.FileMode(0o600)
		if strings.HasPrefix(text, "#!") {
			mode = 0o700
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), mode)); err != nil {
			t.Fatal(err)
		}
	}
}

// load reads the files as a source that is a folder, unless the options name sources.
func (files tree) load(t testing.TB, options Options) (*Inventory, error) {
	t.Helper()
	files.enter(t)
	if options.Sources == nil {
		options.Sources = []string{"."}
	}
	return Load(options)
}

func (files tree) mustLoad(t testing.TB, options Options) *Inventory {
	t.Helper()
	inv, err := files.load(t, options)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func mustLoad(t testing.TB, options Options) *Inventory {
	t.Helper()
	inv, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func mustGet(t testing.TB, r *Resolver, host, name string) *Value {
	t.Helper()
	value, err := r.Get(host, name)
	if err != nil {
		t.Fatalf("%s of %s: %v", name, host, err)
	}
	return value
}

// wantErrors wants one error for each text, in order, that holds it.
func wantErrors(t *testing.T, err error, want ...string) {
	t.Helper()
	several, ok := errors.AsType[*multierror.Error](err)
	if !ok || len(several.Errors) != len(want) {
		t.Fatalf("got %.2000v, want %d errors", err, len(want))
	}
	for i, err := range several.Errors {
		if _, placed := errors.AsType[*Error](err); !placed || !strings.Contains(err.Error(), want[i]) {
			t.Errorf("got %q, want an *Error with %q", err, want[i])
		}
	}
}

// loadText reads a hosts file of any format, which it writes into the working folder.
func loadText(text string) (*Inventory, error) {
	if err := os.WriteFile("hosts", []byte(text), 0o600); err != nil {
		return nil, err
	}
	return Load(Options{Sources: []string{"hosts"}})
}
