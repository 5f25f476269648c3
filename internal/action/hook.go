package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	hookLinesShown = 40
	// timedOut is the exit code of timeout.
	timedOut = 124
)

// RunHook runs one of the site's scripts for a host.
type RunHook struct {
	Host string
	Hook spec.Hook
	// Environment holds NAME=VALUE.
	Environment []string
}

func (r RunHook) Run(ctx context.Context, env *Env, _ Reporter) error {
	run := r.onHost
	if r.Hook.LocalDir != "" {
		run = r.here
	}
	output, err := run(ctx, env)
	if err == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	lines := strings.Split(strings.TrimRight(output, "\n"), "\n")
	if output == "" {
		return fmt.Errorf("%w, and it printed nothing", err)
	}
	return fmt.Errorf("%w; its output ends:\n  %s", err, strings.Join(lines[max(0, len(lines)-hookLinesShown):], "\n  "))
}

func (r RunHook) errTimedOut() error { return fmt.Errorf("it was ended after %s", r.Hook.Timeout) }

func (r RunHook) onHost(ctx context.Context, env *Env) (string, error) {
	output, err := env.run(ctx, r.Host, 2*r.Hook.Timeout+ScriptTimeout,
		shell.Args(slices.Concat([]string{"env"}, r.Environment, r.Hook.Interpreter)...)+script("hook", shell.Vars{
			"hook": "/run/drover/hook", "text": r.Hook.Text, "seconds": r.Hook.Timeout.Seconds(), "lines": hookLinesShown,
		}))
	if exit, exited := errors.AsType[*remote.ExitError](err); exited && exit.Code == timedOut {
		err = r.errTimedOut()
	}
	return output, err
}

// here sends the output to a file, so that a daemon which the hook leaves behind holds up nothing.
func (r RunHook) here(ctx context.Context, _ *Env) (string, error) {
	dir, err := os.MkdirTemp("", "drover-hook-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "script")
	log, err := os.Create(filepath.Join(dir, "log"))
	if err = cmp.Or(err, os.WriteFile(file, []byte(r.Hook.Text), 0o600)); err != nil {
		return "", err
	}
	defer log.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, r.Hook.Timeout, r.errTimedOut())
	defer cancel()
	cmd := exec.CommandContext(ctx, r.Hook.Interpreter[0], append(slices.Clone(r.Hook.Interpreter[1:]), file)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.Hook.LocalDir, append(os.Environ(), r.Environment...), log, log
	// In a group of its own it is spared the first Ctrl-C, and can be ended with all that it has started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err = cmd.Run(); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	output, _ := os.ReadFile(log.Name()) // the error only lacks it
	return string(output), err
}
