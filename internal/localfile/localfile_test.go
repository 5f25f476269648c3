package localfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func holds(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the folder holds %v (%v), want %v", got, err, want)
	}
}

func TestAKilledRunsPartIsSweptAway(t *testing.T) {
	dir := t.TempDir()
	part, err := newPart(dir)
	if err != nil {
		t.Fatal(err)
	}
	part.Close() // as the kernel does for a process that is killed
	if err := Write(filepath.Join(dir, "later"), 0o600, nil); err != nil {
		t.Fatal(err)
	}
	holds(t, dir, "later")
}

func TestAPartThatIsBeingWrittenStays(t *testing.T) {
	dir := t.TempDir()
	err := Stream(filepath.Join(dir, "slow"), 0o600, func(io.Writer) error { return Write(filepath.Join(dir, "quick"), 0o600, nil) })
	if err != nil {
		t.Fatal(err)
	}
	holds(t, dir, "quick", "slow")
}

func TestAFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	path := filepath.Join(dir, "file")
	if err := Write(path, 0o600, []byte("old")); err != nil {
		t.Fatal(err)
	}
	if err := Stream(path, 0o600, func(io.Writer) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	holds(t, dir, "file")
	if content, _ := os.ReadFile(path); string(content) != "old" {
		t.Errorf("it holds %q", content)
	}
}
