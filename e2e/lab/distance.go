package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// distantAddress is the operator's machine, and distantGateway the lab's end of the link to it.
	distantAddress, distantGateway = "172.31.0.2", "172.31.0.1"
	distantLink                    = "distant"
	// packetsInFlight is the link's queue in each direction. It is long enough that the link loses nothing.
	packetsInFlight = 1 << 14
)

// Distant is an operator's machine far from the lab. The nodes stay close to each other.
// It delays packets itself, since not every kernel has netem. A lab has one at a time.
type Distant struct {
	network, near, far *os.File
	trips              tripCounter
}

// NewDistant makes a network of its own, whose link to the lab takes that long for a round trip.
func (l *Lab) NewDistant(roundTrip time.Duration) (*Distant, error) {
	d := &Distant{}
	err := l.inNetwork(func() (err error) {
		if d.near, err = openTunnel(distantGateway, distantAddress); err != nil {
			return err
		}
		// These settings belong to the lab's network alone.
		return errors.Join(forward(distantLink), forward(bridge))
	})
	if err == nil {
		err = onSpareThread(d.makeNetwork)
	}
	if err != nil {
		d.Close()
		return nil, fmt.Errorf("lay a slow link: %w", err)
	}
	go carry(d.far, d.near, roundTrip/2, d.trips.toNode)
	go carry(d.near, d.far, roundTrip/2, d.trips.fromNode)
	return d, nil
}

func (d *Distant) makeNetwork() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if d.network, err = os.Open("/proc/thread-self/ns/net"); err != nil {
		return err
	}
	if d.far, err = openTunnel(distantAddress, distantGateway); err != nil {
		return err
	}
	return ip("link set lo up", "route add default via "+distantGateway)
}

// Start starts a command on the distant machine.
func (d *Distant) Start(cmd *exec.Cmd) error { return inNamespace(d.network, cmd.Start) }

// RoundTrips returns, by the nodes' addresses, the longest chain of questions and answers since the last call.
func (d *Distant) RoundTrips() map[string]int { return d.trips.take() }

// Close removes the link.
func (d *Distant) Close() {
	for _, file := range []*os.File{d.network, d.near, d.far} {
		file.Close()
	}
}

func forward(link string) error {
	return os.WriteFile("/proc/sys/net/ipv4/conf/"+link+"/forwarding", []byte("1"), 0)
}

// openTunnel adds one end of the link to the calling thread's network.
func openTunnel(address, peer string) (*os.File, error) {
	request, err := unix.NewIfreq(distantLink)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	descriptor, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("/dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(err, unix.Close(descriptor))
	}
	return os.NewFile(uintptr(descriptor), distantLink), ip(
		fmt.Sprintf("address add %s peer %s dev %s", address, peer, distantLink),
		fmt.Sprintf("link set %s txqueuelen %d up", distantLink, packetsInFlight),
	)
}

// carry passes packets on after a delay, until from is closed. sent is told of each, and returns what to do on its arrival.
func carry(from, to *os.File, delay time.Duration, sent func(packet []byte) (arrived func())) {
	type flight struct {
		packet  []byte
		due     time.Time
		arrived func()
	}
	flights := make(chan flight, packetsInFlight)
	defer close(flights)
	go func() {
		for f := range flights {
			time.Sleep(time.Until(f.due))
			f.arrived()
			_, _ = to.Write(f.packet) // a link may lose a packet
		}
	}()
	for {
		packet := make([]byte, 1500)
		size, err := from.Read(packet)
		if err != nil {
			return
		}
		flights <- flight{packet[:size], time.Now().Add(delay), sent(packet[:size])}
	}
}
