package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// busyShells bounds the scripts that run on a host at once, well within sshd's default MaxSessions of ten.
	busyShells = 4
	// mostAttempts bounds how often one step is begun over a link that keeps dropping.
	mostAttempts = 4
)

// Host is a machine on which drover is root. It is safe for concurrent use.
//
// Scripts go through one long-lived shell. Only a script that arrives while that one is busy opens another, so that
// a slow step holds up nothing else.
type Host struct {
	fleet          *Fleet
	name           string
	transport      transport
	becomePassword string
	needsTerminal  atomic.Bool
	slots          chan struct{}
	parking        parking

	// sudoTurn guards sudoRefusal.
	sudoTurn    chan struct{}
	sudoRefusal error

	mu   sync.Mutex
	idle []*rootShell
	// orphans kills the scripts that were cut off or cancelled. It goes ahead of the next script.
	orphans string
}

func newHost(fleet *Fleet, target Target, transport transport) *Host {
	return &Host{
		fleet:          fleet,
		name:           target.Name,
		transport:      transport,
		becomePassword: strings.TrimRight(target.BecomePassword, "\r\n"),
		slots:          make(chan struct{}, busyShells),
		sudoTurn:       make(chan struct{}, 1),
	}
}

func (h *Host) Name() string { return h.name }

// Run runs a POSIX shell script as root and returns its standard output, also beside an *ExitError. The script
// reaches no command line and no file. If the link drops, the script is killed and run again, so it must be idempotent.
func (h *Host) Run(ctx context.Context, script string) ([]byte, error) {
	var stdout bytes.Buffer
	err := h.repeat(ctx, func() error {
		stdout.Reset()
		return h.runOnce(ctx, script, &stdout)
	})
	return stdout.Bytes(), err
}

// RunOnce is Run for a script that must not be repeated. If the link drops, it is not known how far it got.
func (h *Host) RunOnce(ctx context.Context, script string, stdout io.Writer) error {
	return h.runOnce(ctx, script, stdout)
}

// Stream is Run that hands over lines, without their newlines, as they come. A repeated script repeats its lines.
func (h *Host) Stream(ctx context.Context, script string, line func(string)) error {
	return h.repeat(ctx, func() error {
		lines := &lineWriter{line: line}
		err := h.runOnce(ctx, script, lines)
		if len(lines.partial) > 0 && scriptEnded(err) {
			line(string(lines.partial))
		}
		return err
	})
}

// Dial connects from the host to address. The error is ErrForwardingDenied where sshd does not allow that.
func (h *Host) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if conn := h.parking.claim(ctx, address); conn != nil {
		return conn, nil
	}
	return h.transport.dial(ctx, network, address)
}

// DialPort connects to a port of the host the way its SSH port was reached: directly, or through jumps or a proxy.
func (h *Host) DialPort(ctx context.Context, port int) (net.Conn, error) {
	return h.transport.dialPort(ctx, port)
}

var errLinkLost = errors.New("the link was lost")

func linkLost(host string) error {
	return failure(host, ErrUnreachable, "%w\nCheck the host and the network, then run the command again.", errLinkLost)
}

// repeat begins step again for as long as it is the link that cuts it short.
func (h *Host) repeat(ctx context.Context, step func() error) error {
	for attempt := 1; ; attempt++ {
		err := step()
		cutShort := errors.Is(err, errLinkLost) || errors.Is(err, errShellStale)
		if !cutShort || attempt == mostAttempts {
			return err
		}
		h.fleet.trace(h.name, "a step was cut short; beginning it again")
	}
}

func (h *Host) runOnce(ctx context.Context, script string, stdout io.Writer) error {
	if err := h.check(ctx, script); err != nil {
		return err
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	sh, err := h.takeShell(ctx)
	if err != nil {
		return err
	}
	orphans := h.pendingOrphans()
	err = sh.run(ctx, orphans+script, stdout)
	if !scriptEnded(err) {
		return h.abandon(ctx, sh, err)
	}
	h.forgetOrphans(orphans)
	h.putShell(sh)
	return err
}

func (h *Host) check(ctx context.Context, script string) error {
	switch {
	case strings.Contains(script, "\x00"):
		return fmt.Errorf("%s: a command holds a NUL byte, which no shell can take", h.name)
	case h.fleet.life.Err() != nil:
		return fmt.Errorf("%s: %w", h.name, net.ErrClosed)
	}
	return ctx.Err()
}

// scriptEnded tells whether err is a script's own result, which leaves its shell fit for the next.
func scriptEnded(err error) bool {
	_, exited := errors.AsType[*ExitError](err)
	return err == nil || exited
}

// abandon gives up a shell in the middle of a script.
func (h *Host) abandon(ctx context.Context, sh *rootShell, err error) error {
	sh.close()
	h.mu.Lock()
	h.orphans += sh.killScript()
	h.mu.Unlock()
	return h.causeOf(ctx, sh, err)
}

// causeOf tells a cancellation and a lost link from a shell that ended by itself.
func (h *Host) causeOf(ctx context.Context, sh *rootShell, err error) error {
	ended := errors.Is(err, errShellCut) || errors.Is(err, errShellStale)
	lost := ended && sh.linkLost(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case lost:
		return linkLost(h.name)
	}
	return fmt.Errorf("%s: %w", h.name, err)
}

func (h *Host) pendingOrphans() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.orphans
}

func (h *Host) forgetOrphans(killed string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.orphans = strings.TrimPrefix(h.orphans, killed)
}

func (h *Host) takeShell(ctx context.Context) (*rootShell, error) {
	h.mu.Lock()
	for len(h.idle) > 0 {
		sh := h.idle[len(h.idle)-1]
		h.idle = h.idle[:len(h.idle)-1]
		if sh.link == nil || !sh.link.isDown() {
			h.mu.Unlock()
			return sh, nil
		}
		sh.close()
	}
	h.mu.Unlock()
	return h.openShell(ctx)
}

// openShell opens a shell that ends with the fleet at the latest.
func (h *Host) openShell(ctx context.Context) (*rootShell, error) {
	sh, err := h.newShell(ctx)
	if err != nil {
		return nil, err
	}
	closeChannel := sh.close
	stop := context.AfterFunc(h.fleet.life, closeChannel)
	sh.close = func() {
		stop()
		closeChannel()
	}
	h.fleet.trace(h.name, "opened a root shell")
	return sh, nil
}

// stock leaves a shell from that source among the idle ones.
func (h *Host) stock(ctx context.Context, source func(context.Context) (*rootShell, error)) error {
	return h.repeat(ctx, func() error {
		sh, err := source(ctx)
		if err == nil {
			h.putShell(sh)
		}
		return err
	})
}

func (h *Host) putShell(sh *rootShell) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.idle = append(h.idle, sh)
}

type lineWriter struct {
	line    func(string)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece...)
		if line, whole := bytes.CutSuffix(w.partial, []byte("\n")); whole {
			w.line(string(line))
			w.partial = w.partial[:0]
		}
	}
	return len(p), nil
}
