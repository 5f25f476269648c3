package remote

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/creack/pty"
)

// thisMachine is the transport of ansible_connection: local.
type thisMachine struct{}

func (thisMachine) isRoot() bool { return os.Geteuid() == 0 }

func (thisMachine) start(_ context.Context, command string, terminal bool) (*channel, error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	// In a session of its own, the shell is spared the operator's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	start := startOnSocket
	if terminal {
		start = pty.Start
	}
	stream, err := start(cmd)
	if err != nil {
		return nil, fmt.Errorf("start a local shell: %w", err)
	}
	return newChannel(stream, func() {
		stream.Close()
		if terminal {
			// A read in progress keeps the terminal open, so the hang-up is sent by hand.
			_ = cmd.Process.Signal(syscall.SIGHUP)
		}
		_ = cmd.Wait()
	}), nil
}

func (thisMachine) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (m thisMachine) dialPort(ctx context.Context, port int) (net.Conn, error) {
	return m.dial(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
}

// startOnSocket starts cmd with its input and output on one end of a socket pair, and returns the other end.
func startOnSocket(cmd *exec.Cmd) (*os.File, error) {
	// The lock keeps a concurrent fork from inheriting the sockets before they are marked.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	// Only a non-blocking file can be closed under a reader.
	err = syscall.SetNonblock(pair[0], true)
	ours, theirs := os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket")
	defer theirs.Close()
	if err == nil {
		cmd.Stdin, cmd.Stdout = theirs, theirs
		err = cmd.Start()
	}
	if err != nil {
		ours.Close()
		return nil, err
	}
	return ours, nil
}
