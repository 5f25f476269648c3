package localfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func twoChanges(t *testing.T) []Change {
	dir := t.TempDir()
	changes := []Change{{Path: filepath.Join(dir, "a"), Private: true}, {Path: filepath.Join(dir, "b")}}
	for i := range changes {
		changes[i].Old, changes[i].New = []byte("old"), []byte("new")
		if err := errors.Join(os.WriteFile(changes[i].Path, changes[i].Old, 0o600), os.Chmod(changes[i].Path, 0o640)); err != nil {
			t.Fatal(err)
		}
	}
	return changes
}

func wantFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	got, err := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || string(got) != content || info.Mode() != mode {
		t.Errorf("%s holds %q, %v; want %q with mode %v", path, got, err, content, mode)
	}
}

func TestReplaceAllKeepsModesAndOwners(t *testing.T) {
	changes := twoChanges(t)
	givenAway := os.Chown(changes[1].Path, 1234, 5678) == nil
	if err := ReplaceAll(t.Context(), changes); err != nil {
		t.Fatal(err)
	}
	wantFile(t, changes[0].Path, "new", 0o600)
	wantFile(t, changes[1].Path, "new", 0o640)
	info, _ := os.Stat(changes[1].Path)
	if owner := info.Sys().(*syscall.Stat_t); givenAway && (owner.Uid != 1234 || owner.Gid != 5678) {
		t.Errorf("the owner is %d:%d", owner.Uid, owner.Gid)
	}
}

func TestReplaceAllChangesAllOrNone(t *testing.T) {
	for name, fail := range map[string]func([]Change) error{
		"changed meanwhile": func(changes []Change) error {
			changes[1].Old = []byte("older")
			return ReplaceAll(t.Context(), changes)
		},
		"interrupted": func(changes []Change) error {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			return ReplaceAll(ctx, changes)
		},
		"the second rename fails": func(changes []Change) error {
			first, _ := prepare(changes[0])
			second, _ := prepare(changes[1])
			defer first.discard()
			second.discard()
			return renameAll([]*replacement{first, second})
		},
	} {
		changes := twoChanges(t)
		if fail(changes) == nil {
			t.Errorf("%s: no error", name)
		}
		wantFile(t, changes[0].Path, "old", 0o640)
		wantFile(t, changes[1].Path, "old", 0o640)
		if entries, _ := os.ReadDir(filepath.Dir(changes[0].Path)); len(entries) != 2 {
			t.Errorf("%s: the folder holds %v", name, entries)
		}
	}
}
