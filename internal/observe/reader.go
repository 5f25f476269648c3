package observe

import (
	"context"
	"embed"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/shell"
)

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

type Runner interface {
	Run(ctx context.Context, script string) ([]byte, error)
}

// Connection is the way to a host and to its etcd.
type Connection interface {
	comparable
	etcd.Host
	DialAhead(addresses ...string)
}

// reader runs one of this package's scripts, none of which writes. It takes a name and inputs, and no shell text,
// and does not give the host back.
type reader func(ctx context.Context, name string, vars shell.Vars, args ...string) ([]byte, error)

func readOnly(host Runner) reader {
	return func(ctx context.Context, name string, vars shell.Vars, args ...string) ([]byte, error) {
		return host.Run(ctx, shell.Args(args...)+script(name, vars))
	}
}

// ask puts one of the questions of scripts/ask.sh, within probeTimeout.
func (read reader) ask(ctx context.Context, question string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return read(ctx, "ask", shell.Vars{"question": question}, args...)
}

// view is all that an Observer keeps of a Connection.
type view struct {
	read        reader
	dialAhead   func(addresses ...string)
	etcdStatus  func(context.Context) error
	etcdMembers func(context.Context) ([]etcd.Member, error)
}

// viewOf is nil for no connection.
func viewOf[C Connection](host C) *view {
	if host == *new(C) {
		return nil
	}
	return &view{
		read: readOnly(host), dialAhead: host.DialAhead,
		etcdStatus:  func(ctx context.Context) error { return etcd.Status(ctx, host) },
		etcdMembers: func(ctx context.Context) ([]etcd.Member, error) { return etcd.Members(ctx, host) },
	}
}
