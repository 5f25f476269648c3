package remote

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"unicode"
)

// transport starts commands as the login user and opens connections, over SSH or on this machine.
type transport interface {
	// start has the login shell run command.
	start(ctx context.Context, command string, terminal bool) (*channel, error)
	// dial connects from the host, and dialPort to it.
	dial(ctx context.Context, network, address string) (net.Conn, error)
	dialPort(ctx context.Context, port int) (net.Conn, error)
	isRoot() bool
}

// channel is a running command.
type channel struct {
	input  io.Writer
	stdout io.Reader
	stderr *tail
	// link is nil on this machine.
	link *link
	// close makes reads fail at once, whatever the state of the link.
	close func()
}

func newChannel(stream io.ReadWriter, release func()) *channel {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, stream)
		writer.CloseWithError(err)
	}()
	return &channel{
		input:  stream,
		stdout: reader,
		stderr: &tail{limit: 4 << 10},
		close: sync.OnceFunc(func() {
			reader.Close()
			go release()
		}),
	}
}

// linkLost tells, once the output has ended, whether the link went with it.
func (c *channel) linkLost(ctx context.Context) bool {
	return c.link != nil && !c.link.answers(ctx)
}

// tail keeps the end of what is written to it.
type tail struct {
	limit int
	mu    sync.Mutex
	data  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-t.limit):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

// lastLines fits the end of a host's or a program's words into one line that cannot steer a terminal.
func lastLines(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.Join(lines[max(0, len(lines)-3):], "; ")))
}
