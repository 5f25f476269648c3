// Package balancer is the loopback proxy through which a node reaches whichever server is up.
package balancer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// dialer gives up on a silent server within seconds, which stands in for RKE2's health checks.
var dialer = net.Dialer{
	Timeout:         2 * time.Second,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3},
	Control: func(_, _ string, conn syscall.RawConn) (err error) {
		controlErr := conn.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 6000)
		})
		return errors.Join(controlErr, err)
	},
}

// state is what a balancer remembers between starts.
type state struct {
	ServerURL       string
	ServerAddresses []string
}

// Balancer forwards connections to the server that last answered, else to the others, and last to its default.
type Balancer struct {
	name, file, fallback string

	mu       sync.Mutex
	state    state
	favorite string
}

// Start listens on a loopback port. Remembered servers count only while the default is the same.
func Start(ctx context.Context, data disk.Data, name string, port int, fallback string) (*Balancer, error) {
	b := &Balancer{name: name, file: data.Agent("etc", name+".json"), fallback: fallback}
	saved, _ := os.ReadFile(b.file)
	if url := "https://" + fallback; json.Unmarshal(saved, &b.state) != nil || b.state.ServerURL != url {
		b.state = state{ServerURL: url}
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	logrus.Infof("Running load balancer %s %s -> %v [default: %s]", name, listener.Addr(), b.state.ServerAddresses, fallback)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(ctx, conn)
		}
	}()
	return b, nil
}

// Update replaces the servers, unless there are none.
func (b *Balancer) Update(addresses []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	addresses = slices.Sorted(slices.Values(addresses))
	if len(addresses) == 0 || slices.Equal(addresses, b.state.ServerAddresses) {
		return
	}
	b.state.ServerAddresses = addresses
	logrus.Infof("Updated load balancer %s server addresses -> %v [default: %s]", b.name, addresses, b.fallback)
	content, err := json.MarshalIndent(b.state, "", "  ")
	if err := errors.Join(err, disk.Write(b.file, content, 0o644)); err != nil {
		logrus.Warnf("Error updating load balancer %s config: %v", b.name, err)
	}
}

// Shun makes the next connection try the last server to answer after all others.
func (b *Balancer) Shun() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if servers := b.state.ServerAddresses; len(servers) > 0 {
		b.favorite = servers[(slices.Index(servers, b.favorite)+1)%len(servers)]
	}
}

func (b *Balancer) candidates() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	servers := b.state.ServerAddresses
	first := max(0, slices.Index(servers, b.favorite))
	order := slices.Concat(servers[first:], servers[:first])
	if b.fallback != "" && !slices.Contains(order, b.fallback) {
		order = append(order, b.fallback)
	}
	return order
}

func (b *Balancer) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	for _, address := range b.candidates() {
		server, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			continue
		}
		b.mu.Lock()
		b.favorite = address
		b.mu.Unlock()
		// Whichever direction ends first ends the other, and the client sees the reason as a closed connection.
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
