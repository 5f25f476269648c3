// Package lab boots machines with real systemd and sshd in namespaces, on a network of their own.
package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	stateFile   = "lab.json"
	stateFormat = 1

	gateway = "172.30.0.1"
	// ReleaseAddress is where the release server listens, inside the lab's network.
	ReleaseAddress = gateway + ":8080"
	// User is the account that the inventory logs in as. It has passwordless sudo.
	User = "ops"

	maxPerKind = 250
)

// Kind is what a node is meant for, and the stem of its name.
type Kind string

// The kinds of node.
const (
	Server Kind = "server"
	Agent  Kind = "agent"
	Etcd   Kind = "etcd"
	Spare  Kind = "spare"
)

// Shape says which nodes a lab has.
type Shape struct {
	Servers, Agents, Etcd, Spare int
	// Python installs Python on the nodes, for Ansible.
	Python bool
	// Packages are further ones of the distribution's to install on the nodes, with commas between.
	Packages string
	// OwnDisks gives each node a file system of its own, which Fill can fill.
	OwnDisks bool
	// RKE2 is a folder of real releases, to serve in place of the stand-in.
	RKE2 string
}

// Node is one machine.
type Node struct {
	Name    string `json:"name"`
	Kind    Kind   `json:"kind"`
	Address string `json:"address"`
}

// Lab is a running lab, as recorded in its folder.
type Lab struct {
	Dir    string `json:"-"`
	Format int    `json:"format"`
	Nodes  []Node `json:"nodes"`
	Assets Assets `json:"assets"`
	Cgroups
	OwnDisks bool `json:"own_disks,omitempty"`
}

func (s Shape) nodes() ([]Node, error) {
	var nodes []Node
	counts := map[Kind]int{Server: s.Servers, Agent: s.Agents, Etcd: s.Etcd, Spare: s.Spare}
	for block, kind := range []Kind{Server, Agent, Etcd, Spare} {
		if counts[kind] < 0 || counts[kind] > maxPerKind {
			return nil, fmt.Errorf("a lab has between 0 and %d %s nodes, not %d", maxPerKind, kind, counts[kind])
		}
		for i := 1; i <= counts[kind]; i++ {
			nodes = append(nodes, Node{fmt.Sprint(kind, i), kind, fmt.Sprintf("172.30.%d.%d", block+1, i)})
		}
	}
	if len(nodes) == 0 {
		return nil, errors.New("a lab needs at least one node")
	}
	return nodes, nil
}

// ErrNoLab means that a folder holds no lab.
var ErrNoLab = errors.New("no lab")

// Open reads the lab in dir.
func Open(dir string) (*Lab, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s: run `lab up`, or set LAB_DIR", ErrNoLab, dir)
	} else if err != nil {
		return nil, err
	}
	l := &Lab{Dir: dir}
	if err := json.Unmarshal(data, l); err != nil {
		return nil, fmt.Errorf("%s: %w", l.path(stateFile), err)
	}
	if l.Format != stateFormat {
		return nil, fmt.Errorf("%s has format %d: remove it with the build of lab that made it", l.path(stateFile), l.Format)
	}
	return l, nil
}

// Node finds a node by name.
func (l *Lab) Node(name string) (Node, error) {
	var names []string
	for _, node := range l.Nodes {
		if node.Name == name {
			return node, nil
		}
		names = append(names, node.Name)
	}
	return Node{}, fmt.Errorf("no node %q: this lab has %s", name, strings.Join(names, ", "))
}

// Inventory is the folder of the lab's inventory.
func (l *Lab) Inventory() string { return l.path("inventory") }

// RequestLog is the file in which the release server lists what it was asked for.
func (l *Lab) RequestLog() string { return l.path("requests.log") }

// PrivateKey is the file of the key that logs in as User and as root.
func (l *Lab) PrivateKey() string { return l.path("id_ed25519") }

// KnownHosts is the file of the nodes' host keys.
func (l *Lab) KnownHosts() string { return l.path("known_hosts") }

func (l *Lab) path(parts ...string) string {
	return filepath.Join(l.Dir, filepath.Join(parts...))
}

// run runs a program, and puts its output into the error if it fails.
func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, strings.TrimSpace(string(out)))
	}
	return nil
}

func writeFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}
