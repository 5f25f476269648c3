package remote

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// Interact gives this process's input and output to the login user's shell or, if there is one, to a command.
// An end with a status other than zero is an *ExitError.
func (h *Host) Interact(ctx context.Context, command string) error {
	if e, overSSH := h.transport.(*endpoint); overSSH {
		return e.interact(ctx, command)
	}
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	cmd := exec.Command(shell, "-c", cmp.Or(command, `exec "$0"`), shell)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if ended, exited := errors.AsType[*exec.ExitError](err); exited {
		return &ExitError{Code: ended.ExitCode()}
	}
	return err
}

func (e *endpoint) interact(ctx context.Context, command string) error {
	l, err := e.connect(ctx)
	if err != nil {
		return err
	}
	session, err := l.client.NewSession()
	if err != nil {
		return failure(e.name, ErrLogin, "sshd opens no further session: %w", err)
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { session.Close() })()
	session.Stdin, session.Stdout, session.Stderr = os.Stdin, os.Stdout, os.Stderr
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) && term.IsTerminal(int(os.Stdout.Fd())) {
		restore, err := lendTerminal(session, fd)
		if err != nil {
			return err
		}
		defer restore()
	}
	if command != "" {
		err = session.Run(command)
	} else if err = session.Shell(); err == nil {
		err = session.Wait()
	}
	if ended, exited := errors.AsType[*ssh.ExitError](err); exited {
		return &ExitError{Code: ended.ExitStatus()}
	} else if err != nil && ctx.Err() == nil {
		return linkLost(e.name)
	}
	return ctx.Err()
}

// lendTerminal passes every key, and each change of the window's size, to the session.
func lendTerminal(session *ssh.Session, fd int) (restore func(), err error) {
	width, height, _ := term.GetSize(fd) // 0 leaves it to the host
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			if width, height, err := term.GetSize(fd); err == nil {
				_ = session.WindowChange(height, width)
			}
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(fd, before)
	}, nil
}
