package record

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestReleaseNoteHoldsOnlyForTheProgramItWasMadeOf(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the hosts' stat is GNU's")
	}
	dir := t.TempDir()
	sh := func(script string) string {
		cmd := exec.Command("sh", "-c", strings.ReplaceAll(script, ReleasePath, "note"))
		cmd.Dir = dir
		out, _ := cmd.Output()
		return strings.TrimSpace(string(out))
	}
	if err := os.WriteFile(filepath.Join(dir, "next"), []byte("#!/bin/sh\necho asked\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	note := NoteRelease("./rke2", `"rke2 version v1 (x)
go version"`)
	for _, step := range []struct{ what, do, want string }{
		{"without a note", "cp next rke2", "asked"},
		{"with one", note, "rke2 version v1 (x)"},
		{"after a rename", "mv rke2 other; mv other rke2", "rke2 version v1 (x)"},
		{"with another program of that size and time", "cp -p rke2 other; mv other rke2", "asked"},
		{"after a write", note + "; echo >>rke2", "asked"},
		{"with a note that was cut short", note + "; truncate -s -4 note", "asked"},
	} {
		if got := sh(step.do + "\n" + AskRelease("./rke2", `"$(stat -L -c '`+StampFormat+`' rke2)"`)); got != step.want {
			t.Errorf("%s: got %q, want %q", step.what, got, step.want)
		}
	}
}
