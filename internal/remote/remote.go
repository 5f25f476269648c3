// Package remote reaches hosts as the ssh command would, becomes root there, and runs scripts, copies files and
// tunnels connections.
package remote

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Target says how to log in to a host. Empty fields leave the choice to the user's SSH settings.
type Target struct {
	// Name is what messages call the host. It is also the address where Address is empty.
	Name string
	// Local runs commands on this machine without SSH.
	Local                    bool
	Address                  string
	Port                     int
	User, KeyFile            string
	Password, BecomePassword string
	// SSHArgs are arguments of the ssh command, already split into words.
	SSHArgs []string
	// Bastion is the jump host, or nil. A ProxyJump or ProxyCommand in SSHArgs takes its place.
	Bastion *Target
	// SpareShell opens a second root shell beside the first, so that the first Start costs one round trip.
	SpareShell bool
}

// Options hold what is the same for all hosts. The functions are called from many goroutines.
type Options struct {
	// AcceptNewHostKeys records the keys of unknown hosts without asking. A changed key is still refused.
	AcceptNewHostKeys bool
	// Timeout bounds each step of a login. Zero leaves it to ConnectTimeout, and then to ten seconds.
	Timeout time.Duration
	// Prompter is nil without a terminal.
	Prompter Prompter
	Warn     func(message string)
	// Trace is told of logins and reconnections, and never of a script's text or a secret.
	Trace func(host, message string)
}

// Prompter asks the operator, one question at a time.
type Prompter interface {
	Confirm(ctx context.Context, question string) (bool, error)
	Secret(ctx context.Context, prompt string) (string, error)
}

// The kinds of failure, for errors.Is.
var (
	// ErrUnreachable is no route, a time-out, a refused connection or a lost link.
	ErrUnreachable = errors.New("unreachable")
	// ErrSettings is a mistake in ssh_config or in SSH arguments.
	ErrSettings = errors.New("bad SSH settings")
	// ErrHostKey is an unknown, changed or revoked host key.
	ErrHostKey = errors.New("host key refused")
	// ErrLogin is a host that accepts none of the keys and passwords.
	ErrLogin = errors.New("login refused")
	// ErrBecome is a login that does not lead to a root shell.
	ErrBecome = errors.New("cannot become root")
	// ErrForwardingDenied is an sshd that does not forward connections.
	ErrForwardingDenied = errors.New("forwarding denied")
)

// failure words an error as host, kind, cause and, on a line of its own, the remedy.
func failure(host string, kind error, format string, args ...any) error {
	return fmt.Errorf("%s: %w: %w", host, kind, fmt.Errorf(format, args...))
}

// ExitError is a script that ended with a status other than zero.
type ExitError struct {
	Code int
	// Stderr is the end of the script's standard error, without the last newline.
	Stderr string
}

func (e *ExitError) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return fmt.Sprintf("exit status %d: %s", e.Code, e.Stderr)
}
