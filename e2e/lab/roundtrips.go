package lab

import (
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"
)

// tripCounter counts round trips on the wire, whatever is encrypted in them. A packet to a node begins a new trip if
// an answer to the last one had arrived before it was sent. So it counts too many where streams overlap, never too few.
type tripCounter struct {
	mu    sync.Mutex
	nodes map[netip.Addr]*trips
}

// trips holds the number of the last trip that has reached a node, and of the last that has come back.
type trips struct{ heard, answered int }

func (c *tripCounter) toNode(packet []byte) (arrived func()) {
	const destination = 16
	return c.note(packet, destination, func(t *trips) (int, *int) { return t.answered + 1, &t.heard })
}

func (c *tripCounter) fromNode(packet []byte) (arrived func()) {
	const source = 12
	return c.note(packet, source, func(t *trips) (int, *int) { return t.heard, &t.answered })
}

// note finds the node by the address at that offset. stamp gives the packet's trip, and the count that its arrival raises.
func (c *tripCounter) note(packet []byte, offset int, stamp func(*trips) (int, *int)) (arrived func()) {
	if !saysSomething(packet) {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	node := netip.AddrFrom4([4]byte(packet[offset:]))
	if c.nodes == nil {
		c.nodes = map[netip.Addr]*trips{}
	}
	if c.nodes[node] == nil {
		c.nodes[node] = &trips{}
	}
	trip, count := stamp(c.nodes[node])
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		*count = max(*count, trip)
	}
}

func (c *tripCounter) take() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[string]int{}
	for node, t := range c.nodes {
		counts[node.String()] = t.answered
	}
	c.nodes = nil
	return counts
}

// saysSomething reports whether an IPv4 packet opens a TCP connection or carries its data, unlike a bare acknowledgement.
func saysSomething(packet []byte) bool {
	const shortestHeaders, synFlag = 40, 2
	if len(packet) < shortestHeaders || packet[0]>>4 != 4 || packet[9] != unix.IPPROTO_TCP {
		return false
	}
	segment := packet[packet[0]&15*4:]
	return segment[13]&synFlag != 0 || len(segment) > int(segment[12]>>4)*4
}
