package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/drover-rke2/drover/internal/shell"
)

const awkwardPassword = `it's "$(touch pwned)" \ %s`

// everyWayIn runs a test over each kind of channel that a root shell can sit on.
func everyWayIn(t *testing.T, test func(t *testing.T, s *server, host *Host)) {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are written for Linux hosts")
	}
	for name, env := range map[string][]string{
		"pipes":    nil,
		"terminal": {"REQUIRE_TTY=1", "PASSWORD=" + awkwardPassword},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.serve(&server{env: env, greeting: "printf 'Welcome\\nno newline'; "})
			target := s.target("node1")
			target.BecomePassword = awkwardPassword
			test(t, s, w.host(target))
		})
	}
}

func run(t testing.TB, host *Host, script string) string {
	t.Helper()
	stdout, err := host.Run(t.Context(), script)
	if err != nil {
		t.Fatalf("%.200s: %v", script, err)
	}
	return string(stdout)
}

func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q is missing from: %v", phrase, err)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("never happened: %s", what)
			return
		}
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestScriptsShareOneShellAndNoState(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		sessions := s.sessions.Load()
		for _, c := range []struct {
			script, stdout, stderr string
			code                   int
		}{
			{script: ""},
			{script: "printf 'no newline'", stdout: "no newline"},
			{script: "echo out; echo err >&2; exit 3", stdout: "out\n", stderr: "err", code: 3},
			{script: "set -e; false; echo unreachable", code: 1},
			{script: "echo 'unclosed", code: 2},
			{script: "if then ) }", code: 2},
			{script: "x=1; cd /usr; umask 077; drover_run() { :; }; exec >/dev/null # comment"},
			{script: `echo "$x$#" $PWD $(umask) $LC_ALL; cat`, stdout: "0 / 0022 C\n"},
			{script: "[ -t 0 ] || [ -t 1 ] || [ -t 2 ] || echo no terminal", stdout: "no terminal\n"},
			{script: `printf '\r\n\003\004\023\000\377'`, stdout: "\r\n\x03\x04\x13\x00\xff"},
		} {
			stdout, err := host.Run(t.Context(), c.script)
			got := ExitError{}
			if exit, ok := errors.AsType[*ExitError](err); ok {
				got = *exit
			} else if err != nil {
				t.Fatalf("%s: %v", c.script, err)
			}
			if string(stdout) != c.stdout || got.Code != c.code || c.stderr != "" && got.Stderr != c.stderr {
				t.Errorf("%s: got %q and %+v", c.script, stdout, got)
			}
		}
		if opened := s.sessions.Load() - sessions; opened != 0 {
			t.Errorf("%d further sessions were opened", opened)
		}
		_, err := host.Run(t.Context(), "echo \x00")
		wantError(t, err, nil, "NUL")
	})
}

func TestSecretsReachNoCommandLine(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		secret := fmt.Sprint("marker-", rand.Uint64())
		seen := run(t, host, ": "+secret+"; cat /proc/[0-9]*/cmdline /proc/self/environ 2>/dev/null; true")
		if !strings.Contains(seen, "drover-") || strings.Contains(seen, secret) {
			t.Error("the process list should show the shell, and not the script")
		}
		if log := s.read("sudo.log"); strings.Contains(log, secret) || strings.Contains(log, "pwned") {
			t.Errorf("sudo was given a secret: %s", log)
		}
	})
}

func TestSlowScriptHoldsUpNoOther(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		var group sync.WaitGroup
		group.Go(func() {
			err := host.Stream(t.Context(), "echo waiting; until [ -e ~/go ]; do sleep 0.01; done; printf done", func(line string) {
				if line != "waiting" && line != "done" {
					t.Errorf("got the line %q", line)
				}
				run(t, host, "echo "+line+" >>~/go")
			})
			if err != nil {
				t.Error(err)
			}
		})
		for i := range 20 {
			group.Go(func() {
				if got, err := host.Run(t.Context(), fmt.Sprint("printf ", i)); string(got) != fmt.Sprint(i) {
					t.Errorf("script %d got %q, %v", i, got, err)
				}
			})
		}
		group.Wait()
		if got := s.read("go"); got != "waiting\ndone\n" {
			t.Errorf("the lines were %q", got)
		}
	})
}

func isRunning(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestCancelledScriptIsKilledBeforeTheNext(t *testing.T) {
	everyWayIn(t, func(t *testing.T, _ *server, host *Host) {
		ctx, cancel := context.WithCancel(t.Context())
		var pid string
		err := host.Stream(ctx, "sleep 300 & echo $!; wait", func(line string) { pid = line; cancel() })
		wantError(t, err, context.Canceled)
		if got := run(t, host, "echo usable"); got != "usable\n" {
			t.Errorf("got %q", got)
		}
		eventually(t, "the script's end", func() bool { return !isRunning(pid) })
	})
}

func TestScriptThatKillsItsShellIsNotRepeated(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		_, err := host.Run(t.Context(), "echo >>~/runs; kill -KILL $$")
		wantError(t, err, errShellCut, "node1")
		if runs := run(t, host, "cat ~/runs"); runs != "\n" {
			t.Errorf("it ran %d times", len(runs))
		}
	})
}

func TestProcessSeesItsInputAndItsEnd(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		process := must(host.Start(t.Context(), `read -r line; printf '%s\n' "$line"; cat; exit 4`))
		stdout := bufio.NewReader(process.Stdout)
		must(io.WriteString(process.Stdin, awkwardPassword+"\n"))
		if got, err := stdout.ReadString('\n'); got != awkwardPassword+"\n" {
			t.Errorf("got %q, %v", got, err)
		}
		data := randomBytes(2000)
		must(process.Stdin.Write(data))
		process.Stdin.Close()
		if got := must(io.ReadAll(stdout)); !bytes.Equal(got, data) {
			t.Errorf("got %d other bytes", len(got))
		}
		wantError(t, process.Wait(), nil, "exit status 4")

		if err := must(host.Start(t.Context(), "true")).Wait(); err != nil {
			t.Errorf("a script that ignores its input: %v", err)
		}

		process = must(host.Start(t.Context(), "cat; echo ended >~/closed"))
		process.Close()
		wantError(t, process.Wait(), context.Canceled)
		eventually(t, "the end of input", func() bool { return s.read("closed") == "ended\n" })

		process = must(host.Start(t.Context(), "cat"))
		s.drop()
		wantError(t, process.Wait(), ErrUnreachable, "node1")
	})
}

func wantOnlyFile(t *testing.T, path string, mode os.FileMode, content []byte) {
	t.Helper()
	if got := must(os.ReadFile(path)); !bytes.Equal(got, content) {
		t.Errorf("the file holds %d bytes, %.40q; want %d, %.40q", len(got), got, len(content), content)
	}
	if got := must(os.Stat(path)).Mode(); got != mode {
		t.Errorf("the mode is %v", got)
	}
	if entries := must(os.ReadDir(filepath.Dir(path))); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

const awkwardPath = "new folder/it's \"$(echo x)\" *\n-%s"

func TestWriteFileScript(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		path := filepath.Join(s.home, awkwardPath)
		for _, content := range [][]byte{nil, []byte(`-n \c \0101 %s '` + "\x001\n\n"), randomBytes(200 << 10)} {
			run(t, host, "set -e\n"+WriteFileScript(path, 0o640, content))
			wantOnlyFile(t, path, 0o640, content)
		}
		if mode := must(os.Stat(filepath.Dir(path))).Mode().Perm(); mode != 0o755 {
			t.Errorf("the new folder has mode %v", mode)
		}

		leftover := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".drover-1")
		run(t, host, "touch "+shell.Quote(leftover)+"\n"+WriteFileScript(path, 0o600, []byte("old")))
		stdout, err := host.Run(t.Context(), "set -e; ulimit -f 1; trap '' XFSZ\n"+WriteFileScript(path, 0o600, randomBytes(9000))+"echo went on")
		if err == nil || len(stdout) > 0 {
			t.Errorf("a write that failed gave %q, %v", stdout, err)
		}
		wantOnlyFile(t, path, 0o600, []byte("old"))
	})
}

func TestTransfers(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		path := filepath.Join(s.home, awkwardPath)
		for _, data := range [][]byte{nil, randomBytes(5 << 20)} {
			var back bytes.Buffer
			if err := errors.Join(host.Upload(t.Context(), path, 0o600, bytes.NewReader(data), int64(len(data))),
				host.Download(t.Context(), path, &back)); err != nil {
				t.Fatal(err)
			}
			wantOnlyFile(t, path, 0o600, data)
			if !bytes.Equal(back.Bytes(), data) {
				t.Errorf("%d other bytes came back", back.Len())
			}
		}
		wantError(t, host.Download(t.Context(), path+"x", io.Discard), nil, "node1: read", "No such file")
	})
}

func TestFailedUploadLeavesNothing(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		path := filepath.Join(s.home, "folder/file")
		run(t, host, WriteFileScript(path, 0o600, []byte("old")))
		commands := strings.Repeat("echo >~/ran\n", 1<<19)
		wantError(t, host.Upload(t.Context(), path+"/below", 0o600, strings.NewReader(commands), int64(len(commands))),
			nil, "node1: write", "mkdir")
		for _, cause := range []error{io.EOF, os.ErrPermission} {
			source := io.MultiReader(strings.NewReader("short"), readerFunc(func([]byte) (int, error) {
				awaitFiles(t, filepath.Dir(path), 2)
				return 0, io.EOF
			}), iotest.ErrReader(cause))
			wantError(t, host.Upload(t.Context(), path, 0o600, source, 100), cause, "5 of 100")
			awaitFiles(t, filepath.Dir(path), 1)
		}
		if s.read("folder/file") != "old" || s.read("ran") != "" {
			t.Error("the file was replaced, or the data was run")
		}
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func awaitFiles(t *testing.T, folder string, count int) {
	for deadline := time.Now().Add(time.Minute); len(must(os.ReadDir(folder))) != count; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("%s never held %d files", folder, count)
			return
		}
	}
}

func TestMarkSplitAcrossReads(t *testing.T) {
	sh := &rootShell{mark: "ABAC", output: bufio.NewReader(iotest.OneByteReader(strings.NewReader("xABABABAC7 oopsABAC")))}
	var stdout strings.Builder
	wantError(t, sh.finish(&stdout), nil, "exit status 7: oops")
	if stdout.String() != "xABAB" {
		t.Errorf("got %q", stdout.String())
	}
}
