package localfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestALinkOrAPipeIsWrittenThrough(t *testing.T) {
	dir := t.TempDir()
	link, pipe := filepath.Join(dir, "link"), filepath.Join(dir, "pipe")
	if err := errors.Join(os.Symlink("deep/target", link), syscall.Mkfifo(pipe, 0o600), Write(link, 0o600, []byte("one"))); err != nil {
		t.Fatal(err)
	}
	if content, _ := os.ReadFile(filepath.Join(dir, "deep/target")); string(content) != "one" {
		t.Errorf("the target holds %q", content)
	}
	written := make(chan error)
	go func() { written <- Write(pipe, 0o600, []byte("two")) }()
	if content, err := os.ReadFile(pipe); errors.Join(err, <-written) != nil || string(content) != "two" {
		t.Errorf("the pipe gave %q, %v", content, err)
	}
	for path, mode := range map[string]fs.FileMode{link: fs.ModeSymlink, pipe: fs.ModeNamedPipe} {
		if info, err := os.Lstat(path); err != nil || info.Mode().Type() != mode {
			t.Errorf("%s was replaced", path)
		}
	}
}

func TestOnlyAnEarlierFileOfOnesOwnIsReplaceable(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"empty": {}, "own": {Data: []byte("own")}, "other": {Data: []byte("other")}, "dir/x": {},
	}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"new": true, "empty": true, "own": true, "other": false, "dir": false} {
		err := CheckReplaceable(filepath.Join(dir, name), "report", func(r io.Reader) bool {
			content, _ := io.ReadAll(r)
			return string(content) == "own"
		})
		if (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
