// Package shelltest runs root scripts against a temporary folder that stands for a host.
package shelltest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Host is a folder. The paths that its methods take and return are those of the host, such as /etc/fstab.
type Host struct {
	Root string
	// Shell is the program that runs the scripts.
	Shell string
	t     *testing.T
	fakes string
}

// dangerous programs act on the machine whatever paths they get, so every Host fakes them.
const dangerous = `systemctl systemd-run journalctl mount umount swapoff modprobe sysctl hostname hostnamectl useradd groupadd setenforce
restorecon fagenrules chronyc apt-get yum zypper ip ss curl reboot kill pkill killall sync`

// New makes an empty host, on which the dangerous programs only note their calls.
func New(t *testing.T) *Host {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for Linux hosts")
	}
	h := &Host{Root: t.TempDir(), Shell: "sh", t: t, fakes: t.TempDir()}
	for program := range strings.FieldsSeq(dangerous) {
		h.Fake(program, "")
	}
	return h
}

// Fake puts a program on the PATH that notes its call and then runs body, in which $ROOT is the folder.
func (h *Host) Fake(program, body string) {
	h.write(filepath.Join(h.fakes, program), fmt.Sprintf("#!/bin/sh\necho \"%s $*\" >>\"${0%%/*}/.calls\"\n%s\n", program, body))
}

// Calls returns the calls of fakes since it was last asked, a line each.
func (h *Host) Calls() string {
	calls, _ := os.ReadFile(h.fakes + "/.calls") // missing without a call
	h.write(h.fakes+"/.calls", "")
	return strings.ReplaceAll(string(calls), h.Root, "")
}

// Write makes an executable file and its folders.
func (h *Host) Write(path, content string) { h.write(h.Root+path, content) }

func (h *Host) write(file, content string) {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o755); err != nil {
		h.t.Fatal(err)
	}
}

// Read returns a file's content, or nothing if it is missing.
func (h *Host) Read(path string) string {
	content, _ := os.ReadFile(h.Root + path)
	return string(content)
}

// Files lists all but the folders at or below a path, in order, with spaces between.
func (h *Host) Files(path string) string {
	var files []string
	_ = filepath.WalkDir(h.Root+path, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(file, h.Root))
		}
		return nil
	})
	return strings.Join(files, " ")
}

const systemPath = `(/(?:etc|var|opt|usr|proc|run|sys|root|srv|lib)\b)`

var (
	inputPath = regexp.MustCompile(`(?m)(^|^[({ ]*\w+='|^set -- '|' ')` + systemPath)
	fixedPath = regexp.MustCompile(`(?m)(?:^|[\s'<>]|[\s=<>]")` + systemPath + `|root='\\`)
)

// Move points a script at the folder: its input $root, and each input that is a path below /etc, /var and the like.
// It ends the test if such a path is left, as in a script that names one itself or holds another script.
func (h *Host) Move(script string) string {
	const mark = "\x00"
	script = inputPath.ReplaceAllString(strings.ReplaceAll(script, h.Root, mark), "${1}"+mark+"${2}")
	script = strings.ReplaceAll(script, "root=''\n", "root='"+mark+"'\n")
	if left := fixedPath.FindString(script); left != "" {
		h.t.Fatalf("the script would reach this machine's %q:\n%s", left, strings.ReplaceAll(script, mark, h.Root))
	}
	return strings.ReplaceAll(script, mark, h.Root)
}

// Run runs a script after Move, with kill faked too. Its error holds the script's standard error.
func (h *Host) Run(ctx context.Context, script string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, h.Shell, "-c", "kill() { env kill \"$@\"; }\n"+h.Move(script))
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = h.Root, &stderr, 10*time.Second
	cmd.Env = []string{"LC_ALL=C", "ROOT=" + h.Root, "TMPDIR=" + h.fakes, "PATH=" + h.fakes + ":/usr/bin:/bin"}
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, strings.ReplaceAll(stderr.String(), h.Root, ""))
	}
	return []byte(strings.ReplaceAll(string(output), h.Root, "")), err
}

// Must is Run that ends the test at a failure.
func (h *Host) Must(script string) string {
	h.t.Helper()
	output, err := h.Run(h.t.Context(), script)
	if err != nil {
		h.t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// Equal fails the test unless the texts are the same.
func Equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
