package remote

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	keepAliveInterval = 4 * time.Second
	// silentIntervals without a byte from the host make a link dead.
	silentIntervals = 4
)

// link is one SSH connection that has logged in.
type link struct {
	client *ssh.Client
	// down is closed when the connection has ended, at downSince.
	down      chan struct{}
	downSince time.Time
	hangUp    func()
}

func newLink(life context.Context, client *ssh.Client, wire *wire, interval time.Duration) *link {
	l := &link{client: client, down: make(chan struct{})}
	l.hangUp = sync.OnceFunc(func() {
		l.downSince = time.Now()
		close(l.down)
		wire.Close()
	})
	stop := context.AfterFunc(life, l.hangUp)
	go func() {
		_ = client.Wait()
		stop()
		l.hangUp()
	}()
	go l.keepAlive(wire, interval)
	return l
}

// keepAlive counts silent intervals rather than time, so that a suspended drover does not blame the link. Any byte
// counts as an answer, as a reply may queue behind a large transfer.
func (l *link) keepAlive(wire *wire, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for silent := 0; silent < silentIntervals; {
		select {
		case <-l.down:
			return
		case <-ticker.C:
		}
		if wire.heard.Swap(false) {
			silent = 0
		} else if silent++; silent == 1 {
			go l.answers(context.Background())
		}
	}
	l.hangUp()
}

// answers makes one round trip.
func (l *link) answers(ctx context.Context) bool {
	if l.isDown() || ctx.Err() != nil {
		return false
	}
	_, err := await(ctx, func() (bool, error) {
		ok, _, err := l.client.SendRequest("keepalive@openssh.com", true, nil)
		if err != nil {
			l.hangUp()
		}
		return ok, err
	}, func(bool) {})
	return err == nil
}

func (l *link) isDown() bool {
	select {
	case <-l.down:
		return true
	default:
		return false
	}
}

// start opens a session. It awaits no reply to its requests, since a refusal shows in the command's output.
func (l *link) start(ctx context.Context, command string, terminal bool, closed func()) (*channel, error) {
	return await(ctx, func() (*channel, error) {
		session, requests, err := l.client.OpenChannel("session", nil)
		if err != nil {
			return nil, err
		}
		go ssh.DiscardRequests(requests)
		if terminal {
			_, err = session.SendRequest("pty-req", false, ssh.Marshal(struct {
				Term                         string
				Columns, Rows, Width, Height uint32
				Modes                        string
			}{Term: "dumb", Columns: 200, Rows: 50, Modes: "\x00"}))
		}
		if err == nil {
			_, err = session.SendRequest("exec", false, ssh.Marshal(struct{ Command string }{command}))
		}
		if err != nil {
			session.Close()
			return nil, err
		}
		stream := &sessionStream{Channel: session, stderrRead: make(chan struct{})}
		ch := newChannel(stream, func() {
			session.Close()
			closed()
		})
		ch.link = l
		go func() {
			defer close(stream.stderrRead)
			_, _ = io.Copy(ch.stderr, session.Stderr())
		}()
		return ch, nil
	}, func(ch *channel) { ch.close() })
}

// sessionStream ends only when standard error has been read too, since that holds the reason.
type sessionStream struct {
	ssh.Channel
	stderrRead chan struct{}
}

func (s *sessionStream) Read(p []byte) (int, error) {
	n, err := s.Channel.Read(p)
	if err != nil {
		<-s.stderrRead
	}
	return n, err
}

// await makes a blocking call give way to ctx. A result that comes too late goes to discard.
func await[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result)
	go func() {
		value, err := call()
		select {
		case results <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// wire is the connection under a link. It notes whether the host has been heard from.
type wire struct {
	net.Conn
	heard atomic.Bool
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.heard.Store(true)
	}
	return n, err
}

// detach gives a stream what a socket has: deadlines, and a Close that needs no answer from the other side.
func detach(stream io.ReadWriteCloser) net.Conn {
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(stream, far)
		stream.Close()
	}()
	go func() {
		_, _ = io.Copy(far, stream)
		far.Close()
	}()
	return near
}
