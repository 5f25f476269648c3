package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/remote/sshconfig"
)

// reconnectWindow is how long after the loss of a link its host is tried again and again. Later, each use tries once.
const reconnectWindow = 30 * time.Second

// endpoint is an sshd, of a host or of a jump host, and the link to it.
type endpoint struct {
	fleet    *Fleet
	name     string
	settings *sshconfig.Settings
	password string
	// via is the jump host, or nil.
	via    *endpoint
	isJump bool

	mu      sync.Mutex
	current *link
	// pending is the login in progress, which all callers share.
	pending *attempt
	// refusal is a failure that trying again could only make worse, by locking the account.
	refusal error
}

type attempt struct {
	done chan struct{}
	link *link
	err  error
}

func (e *endpoint) isRoot() bool { return e.settings.User == "root" }

func (e *endpoint) address(port int) string {
	return net.JoinHostPort(e.settings.HostName, strconv.Itoa(port))
}

// connect returns the live link, logging in once if there is none.
func (e *endpoint) connect(ctx context.Context) (*link, error) {
	e.mu.Lock()
	switch {
	case e.refusal != nil:
		defer e.mu.Unlock()
		return nil, e.refusal
	case e.current != nil && !e.current.isDown():
		defer e.mu.Unlock()
		return e.current, nil
	case e.pending == nil:
		e.pending = &attempt{done: make(chan struct{})}
		go e.settle(e.pending)
	}
	pending := e.pending
	e.mu.Unlock()
	select {
	case <-pending.done:
		return pending.link, pending.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *endpoint) settle(a *attempt) {
	defer close(a.done)
	a.link, a.err = e.login(e.fleet.life)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pending = nil
	switch {
	case a.err == nil:
		e.current = a.link
	case errors.Is(a.err, errPasswordRefused), e.isJump && e.current == nil && e.refusedBySelf(a.err):
		e.refusal = a.err
	}
}

// refusedBySelf tells whether err is this endpoint's refusal of the login, or ours of its key. A jump host is
// spared a repetition for each host behind it.
func (e *endpoint) refusedBySelf(err error) bool {
	if unknown, ok := errors.AsType[*unknownKeyError](err); ok {
		return unknown.endpoint == e
	}
	return errors.Is(err, ErrLogin) || errors.Is(err, ErrHostKey)
}

// forgive allows another login, once the operator has accepted a host key.
func (e *endpoint) forgive() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.refusal = nil
}

// reconnect is connect that keeps trying for a while if there was a link before.
func (e *endpoint) reconnect(ctx context.Context) (*link, error) {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		l, err := e.connect(ctx)
		if !errors.Is(err, ErrUnreachable) || !e.lostLately() {
			return l, err
		}
		if err := poll.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func (e *endpoint) lostLately() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current != nil && e.current.isDown() && time.Since(e.current.downSince) < e.fleet.reconnectWindow
}

func (e *endpoint) start(ctx context.Context, command string, terminal bool) (*channel, error) {
	l, err := e.reconnect(ctx)
	if err != nil {
		return nil, err
	}
	ch, err := l.start(ctx, command, terminal, func() {})
	if isChannelRefusal(err) {
		e.fleet.trace(e.name, "sshd allows no further session; opening another connection")
		if l, err = await(ctx, func() (*link, error) { return e.login(e.fleet.life) }, func(l *link) { l.hangUp() }); err != nil {
			return nil, err
		}
		if ch, err = l.start(ctx, command, terminal, l.hangUp); err != nil {
			l.hangUp()
		}
	}
	switch {
	case err == nil:
		return ch, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isChannelRefusal(err):
		return nil, failure(e.name, ErrLogin, "sshd opens no session: %w\nCheck its MaxSessions.", err)
	}
	l.hangUp()
	return nil, linkLost(e.name)
}

func isChannelRefusal(err error) bool {
	_, refused := errors.AsType[*ssh.OpenChannelError](err)
	return refused
}

func (e *endpoint) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	// A link may turn out dead only when it is used.
	for range 2 {
		var l *link
		if l, err = e.connect(ctx); err != nil {
			return nil, err
		}
		if conn, err = e.forward(ctx, l, network, address); !errors.Is(err, errLinkLost) {
			break
		}
	}
	return conn, err
}

func (e *endpoint) forward(ctx context.Context, l *link, network, address string) (net.Conn, error) {
	conn, err := l.client.DialContext(ctx, network, address)
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		return detach(conn), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case refused && refusal.Reason == ssh.Prohibited:
		return nil, failure(e.name, ErrForwardingDenied, "its sshd does not forward to %s\nCheck its AllowTcpForwarding and PermitOpen.", address)
	case refused:
		return nil, fmt.Errorf("%s cannot connect to %s: %s", e.name, address, lastLines(refusal.Message))
	case !l.answers(ctx):
		return nil, linkLost(e.name)
	}
	return nil, fmt.Errorf("%s: connect to %s: %w", e.name, address, err)
}

// dialPort reaches a port of this endpoint's machine from outside.
func (e *endpoint) dialPort(ctx context.Context, port int) (net.Conn, error) {
	switch {
	case e.via != nil:
		return e.via.dial(ctx, "tcp", e.address(port))
	case e.settings.ProxyCommand != "":
		return startProxy(e.fleet.life, e.settings.ProxyCommandTo(port))
	}
	return new(net.Dialer).DialContext(ctx, e.settings.Network, e.address(port))
}
