package remote

import (
	"context"
	"io"
	"net"
	"sync"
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
