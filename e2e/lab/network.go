package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const bridge = "br0"

// network is the file of the lab's network namespace, which lives as long as the release server does.
func (l *Lab) network() (string, error) {
	procs, _ := os.ReadFile(filepath.Join(l.group(serverGroup), "cgroup.procs"))
	pid, _, _ := strings.Cut(string(procs), "\n")
	if pid == "" {
		return "", fmt.Errorf("the lab in %s is no longer running: run `lab down`, then `lab up`", l.Dir)
	}
	return "/proc/" + pid + "/ns/net", nil
}

// inNetwork calls do on a thread inside the lab's network. Sockets and processes made there stay there.
func (l *Lab) inNetwork(do func() error) error {
	path, err := l.network()
	if err != nil {
		return err
	}
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer namespace.Close()
	return inNamespace(namespace, do)
}

func inNamespace(namespace *os.File, do func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the lab's network: %w", err)
		}
		return do()
	})
}

// onSpareThread calls do on a thread that no other goroutine will ever use.
func onSpareThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end, and /proc/self shows its namespaces.
			defer runtime.UnlockOSThread()
			result <- onSpareThread(do)
			return
		}
		result <- do()
	}()
	return <-result
}

// Dial opens a TCP connection to an IP address and port inside the lab.
func (l *Lab) Dial(address string, timeout time.Duration) (conn net.Conn, err error) {
	err = l.inNetwork(func() error {
		conn, err = net.DialTimeout("tcp4", address, timeout)
		return err
	})
	return conn, err
}

// HTTPClient makes its requests from inside the lab.
func (l *Lab) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return l.Dial(address, 5*time.Second)
		},
	}}
}

// Exec replaces this process with a command inside the lab's network.
func (l *Lab) Exec(argv, env []string) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return l.inNetwork(func() error { return syscall.Exec(path, argv, env) })
}

// StartCommand starts a command inside the lab's network.
func (l *Lab) StartCommand(cmd *exec.Cmd) error { return l.inNetwork(cmd.Start) }

// ip runs commands of ip(8) in the calling thread's network.
func ip(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, out)
	}
	return nil
}

// requireEmptyNetwork guards the internal commands against being run in the machine's own network.
func requireEmptyNetwork() error {
	addresses, err := net.InterfaceAddrs()
	if err == nil && len(addresses) > 0 {
		return errors.New("this command is internal: use `lab up` or `lab start`")
	}
	return err
}

func createBridge() error {
	if err := requireEmptyNetwork(); err != nil {
		return err
	}
	// A port that Cut took off the bridge must not answer for the gateway. These settings belong to this network alone.
	for key, value := range map[string]string{"arp_ignore": "1", "rp_filter": "1"} {
		if err := os.WriteFile("/proc/sys/net/ipv4/conf/all/"+key, []byte(value), 0); err != nil {
			return err
		}
	}
	return ip(
		"link set lo up",
		"link add "+bridge+" address "+hardwareAddress(gateway)+" type bridge",
		"address add "+gateway+"/16 dev "+bridge,
		"link set "+bridge+" up",
	)
}

// plugIn gives the calling process's new network an eth0 whose other end, named after the node, is on the bridge.
func (l *Lab) plugIn(node Node) error {
	if err := requireEmptyNetwork(); err != nil {
		return err
	}
	err := l.inNetwork(func() error {
		return ip(
			fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %d", node.Name, hardwareAddress(node.Address), os.Getpid()),
			"link set "+node.Name+" master "+bridge+" up",
		)
	})
	if err != nil {
		return err
	}
	err = ip("link set lo up", "address add "+node.Address+"/16 dev eth0", "link set eth0 up", "route add default via "+gateway)
	if err != nil {
		return err
	}
	// Spares the first connection the second that a failed address resolution takes to be retried.
	return l.inNetwork(func() error {
		return ip("neighbour replace " + node.Address + " lladdr " + hardwareAddress(node.Address) + " nud stale dev " + bridge)
	})
}

// unplug removes the node's link, if it has one.
func (l *Lab) unplug(node Node) error {
	return l.inNetwork(func() error {
		err := ip("link delete " + node.Name)
		if _, missing := net.InterfaceByName(node.Name); missing != nil {
			err = nil
		}
		return err
	})
}

// hardwareAddress follows from the IP address, so that neighbours' caches stay right across a power cycle.
func hardwareAddress(address string) string {
	return net.HardwareAddr(append([]byte{2, 0}, netip.MustParseAddr(address).AsSlice()...)).String()
}

// Cut drops all packets to and from a node, whose own link stays up. It lasts until Heal or the next power-on.
func (l *Lab) Cut(node Node) error { return l.setPort(node, "nomaster") }

// Heal undoes Cut.
func (l *Lab) Heal(node Node) error { return l.setPort(node, "master "+bridge) }

func (l *Lab) setPort(node Node, setting string) error {
	if err := l.requireRunning(node); err != nil {
		return err
	}
	return l.inNetwork(func() error { return ip("link set " + node.Name + " " + setting) })
}
