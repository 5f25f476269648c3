package remote

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// proxyLogins bounds the logins in progress through ProxyCommands. Each is likely a new connection to one bastion,
// whose sshd by default starts to drop them at ten.
const proxyLogins = 8

// proxyConn is a connection through a ProxyCommand.
type proxyConn struct {
	net.Conn
	stderr *tail
	// end stops the command and waits for it.
	end func()
}

func startProxy(life context.Context, command string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(life)
	// The command keeps the terminal, to ask for passwords, but a first Ctrl-C must not cut the steps that use it.
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `trap '' INT; exec "$0" -c "exec $1"`, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), command)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	cmd.WaitDelay = time.Second
	stderr := &tail{limit: 4 << 10}
	cmd.Stderr = stderr
	socket, err := startOnSocket(cmd)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("start the ProxyCommand: %w", err)
	}
	return &proxyConn{Conn: detach(socket), stderr: stderr, end: sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait()
	})}, nil
}

func (p *proxyConn) Close() error {
	go p.end()
	return p.Conn.Close()
}

// lastWords ends the command and returns its complaint.
func (p *proxyConn) lastWords() string {
	p.end()
	return lastLines(p.stderr.String())
}
