package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
)

const (
	defaultTimeout = 10 * time.Second
	// mostBrushOffs bounds the tries at an sshd that hangs up before it has shown its key, as it does past MaxStartups.
	mostBrushOffs = 5
)

var (
	errBrushedOff   = errors.New("the connection was closed before the SSH handshake")
	errTooManyTries = errors.New("sshd allows no more tries on this connection")
)

// keyExchanges puts the post-quantum one first, and then the cheapest: OpenSSH takes P-256 from OpenSSL, but has only
// reference code for Curve25519, which adds a tenth to what a login costs the host.
var keyExchanges = preferring(
	[]string{ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeECDHP256, ssh.KeyExchangeCurve25519}, ssh.SupportedAlgorithms().KeyExchanges)

// preferring lists first and then the rest, each name once.
func preferring(first, rest []string) []string {
	return pick.Add(pick.Add(nil, first...), rest...)
}

// login opens a new link. It takes several connections where there are more keys to offer than MaxAuthTries allows.
func (e *endpoint) login(ctx context.Context) (*link, error) {
	if e.via != nil {
		// The jump host's login has its own time limit.
		if _, err := e.via.connect(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
	} else if e.settings.ProxyCommand != "" {
		e.fleet.proxySlots <- struct{}{}
		defer func() { <-e.fleet.proxySlots }()
	}
	credentials := &credentials{endpoint: e, lastOffer: "no credentials"}
	for brushOffs := 0; ; {
		started := time.Now()
		l, err := e.handshake(ctx, credentials)
		switch {
		case err == nil:
			credentials.succeeded()
			e.fleet.trace(e.name, fmt.Sprintf("logged in to %s as %s with %s in %s", e.address(e.settings.Port),
				e.settings.User, credentials.lastOffer, time.Since(started).Round(time.Millisecond)))
			return l, nil
		case errors.Is(err, errTooManyTries):
			e.fleet.trace(e.name, "MaxAuthTries is used up; connecting again with the remaining keys")
		case errors.Is(err, errBrushedOff) && brushOffs < mostBrushOffs:
			pause := 50 * time.Millisecond << brushOffs
			brushOffs++
			if err := poll.Sleep(ctx, pause+rand.N(pause)); err != nil {
				return nil, err
			}
		default:
			return nil, err
		}
	}
}

func (e *endpoint) handshake(life context.Context, credentials *credentials) (*link, error) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	limit := cmp.Or(e.fleet.options.Timeout, e.settings.ConnectTimeout, defaultTimeout)
	patience := &patience{limit: limit, timer: time.AfterFunc(limit, cancel)}
	defer patience.timer.Stop()
	timedOut := func() error {
		if life.Err() != nil {
			return fmt.Errorf("%s: %w", e.name, net.ErrClosed)
		}
		return e.unreachable(fmt.Errorf("no answer within %s", limit))
	}

	conn, err := e.dialPort(ctx, e.settings.Port)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, timedOut()
	case errors.Is(err, ErrForwardingDenied):
		return nil, fmt.Errorf("%s: %w", e.name, err)
	case err != nil:
		return nil, e.unreachable(err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	wire := &wire{Conn: conn}
	known := e.fleet.trust.lookUp(e)
	credentials.begin(patience)
	client, channels, requests, err := ssh.NewClientConn(wire, e.address(e.settings.Port), &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: keyExchanges},
		User:              e.settings.User,
		HostKeyAlgorithms: known.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			changed, err := e.fleet.trust.verify(e, known, key)
			credentials.mistrusted.Store(changed)
			return err
		},
		AuthCallback: credentials.next,
	})
	if !stop() {
		return nil, timedOut()
	}
	if err != nil {
		conn.Close()
		return nil, e.explainHandshake(err, conn, credentials)
	}
	interval := min(cmp.Or(e.settings.ServerAliveInterval, keepAliveInterval), e.fleet.keepAliveInterval)
	return newLink(life, ssh.NewClient(client, channels, requests), wire, interval), nil
}

func (e *endpoint) explainHandshake(err error, conn net.Conn, credentials *credentials) error {
	if errors.Is(err, ErrHostKey) || errors.Is(err, ErrLogin) {
		return errors.Unwrap(err)
	}
	if _, mismatch := errors.AsType[*ssh.AlgorithmNegotiationError](err); mismatch {
		return failure(e.name, ErrLogin, "%w\nEnable a current algorithm in its sshd.", errors.Unwrap(err))
	}
	if strings.Contains(strings.ToLower(err.Error()), "too many authentication failures") {
		if credentials.offers > 0 && !credentials.passwordSent {
			return errTooManyTries
		}
		return credentials.refusal()
	}
	if credentials.passwordSent {
		return credentials.refusal()
	}
	if proxy, ok := conn.(*proxyConn); ok {
		// Trying again helps only if the proxy was itself brushed off.
		if words := proxy.lastWords(); words != "" && !strings.Contains(words, "kex_exchange_identification") {
			return e.unreachable(fmt.Errorf("the ProxyCommand said %q", words))
		}
	}
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if hungUp && !credentials.asked {
		return failure(e.name, ErrUnreachable, "%s: %w\nsshd does that when it is past MaxStartups, and for a while after failed logins "+
			"(PerSourcePenalties). Wait a minute; with many keys in the agent, name the right one.", e.address(e.settings.Port), errBrushedOff)
	}
	return e.unreachable(err)
}

func (e *endpoint) unreachable(cause error) error {
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return failure(e.name, ErrUnreachable, "%s: %w\nCheck that the host is up, and its address and port (ansible_host, ansible_port).",
		e.address(e.settings.Port), cause)
}

// patience is a login's time limit. It does not run while the operator types or touches a key.
type patience struct {
	limit time.Duration
	timer *time.Timer
}

func (p *patience) pause() { p.timer.Stop() }

func (p *patience) renew() { p.timer.Reset(p.limit) }
