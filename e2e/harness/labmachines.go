package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/e2e/lab"
)

// labMachines are the nodes of a lab.
type labMachines struct {
	lab     *lab.Lab
	program string
	shells
}

func startLab(program string, shape Shape) (*labMachines, error) {
	dir, err := os.MkdirTemp("", "drover-lab-")
	if err != nil {
		return nil, err
	}
	m := &labMachines{lab: &lab.Lab{Dir: dir}, program: program}
	m.connect, m.asRoot = m.login, "exec"
	err = m.run("up", "--owner", strconv.Itoa(os.Getpid()),
		"--servers", strconv.Itoa(shape.Servers), "--agents", strconv.Itoa(shape.Agents),
		"--etcd", strconv.Itoa(shape.Etcd), "--spare", strconv.Itoa(shape.Spare), "--rke2", realReleases,
		"--packages", shape.Packages, "--python="+strconv.FormatBool(shape.Python), "--own-disks="+strconv.FormatBool(shape.OwnDisks))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	m.lab, err = lab.Open(dir)
	return m, err
}

func (m *labMachines) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(m.program, args...)
	cmd.Env = append([]string{"LAB_DIR=" + m.lab.Dir}, env...)
	return cmd
}

func (m *labMachines) run(args ...string) error {
	cmd := m.command(nil, args...)
	cmd.Env = append(os.Environ(), cmd.Env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("lab %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

func (m *labMachines) Hosts() []Host {
	var hosts []Host
	for _, node := range m.lab.Nodes {
		hosts = append(hosts, Host{node.Name, node.Address})
	}
	return hosts
}

func (m *labMachines) Inventory() string { return m.lab.Inventory() }

func (m *labMachines) Command(env []string, argv ...string) *exec.Cmd {
	return m.command(env, append([]string{"exec", "--"}, argv...)...)
}

func (m *labMachines) Do(action Action, host string) error {
	m.disconnect(host)
	return m.run(string(action), host)
}

func (m *labMachines) Remove() error {
	for _, node := range m.lab.Nodes {
		m.disconnect(node.Name)
	}
	return m.run("down")
}

func (m *labMachines) login(host string) (*ssh.Client, error) {
	node, err := m.lab.Node(host)
	if err != nil {
		return nil, err
	}
	return m.lab.Connect(node)
}
