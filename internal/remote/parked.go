package remote

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

// longestParking is well below the time after which a server drops a connection that has said nothing.
const longestParking = 5 * time.Second

// parked is a connection that is made ahead of its use. conn is nil if it failed.
type parked struct {
	address string
	made    chan struct{}
	conn    net.Conn
}

type parking struct {
	mu      sync.Mutex
	waiting []*parked
}

// DialAhead begins a TCP connection from the host to each address, so that a Dial soon after costs no round trip.
// A failure is left for that Dial to meet again.
func (h *Host) DialAhead(addresses ...string) {
	for _, address := range addresses {
		p := &parked{address: address, made: make(chan struct{})}
		h.parking.put(p)
		go func() {
			ctx, cancel := context.WithTimeout(h.fleet.life, longestParking)
			defer cancel()
			p.conn, _ = h.transport.dial(ctx, "tcp", address)
			close(p.made)
			<-ctx.Done()
			if h.parking.take(func(other *parked) bool { return other == p }) != nil {
				p.discard()
			}
		}()
	}
}

// claim returns a parked connection to that address, or nil.
func (k *parking) claim(ctx context.Context, address string) net.Conn {
	p := k.take(func(p *parked) bool { return p.address == address })
	if p == nil {
		return nil
	}
	select {
	case <-p.made:
		return p.conn
	case <-ctx.Done():
		go p.discard()
		return nil
	}
}

func (k *parking) put(p *parked) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.waiting = append(k.waiting, p)
}

func (k *parking) take(fits func(*parked) bool) *parked {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.IndexFunc(k.waiting, fits)
	if i < 0 {
		return nil
	}
	p := k.waiting[i]
	k.waiting = slices.Delete(k.waiting, i, i+1)
	return p
}

func (p *parked) discard() {
	if <-p.made; p.conn != nil {
		p.conn.Close()
	}
}
