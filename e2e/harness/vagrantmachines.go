package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"gopkg.in/yaml.v3"
)

// scenarioSubnet is not the Vagrantfile's default, so the scenarios leave the machines of `make vagrant-up` alone.
// There is just one, so scenarios run one at a time.
const scenarioSubnet = "192.168.57"

func onVagrant() bool { return os.Getenv("E2E_MACHINES") == "vagrant" }

// vagrantMachines are virtual machines of the project's Vagrantfile, on which drover installs real RKE2.
type vagrantMachines struct {
	// dir takes the place of .vagrant.
	dir   string
	shape Shape
	hosts []Host
	shells
}

func startVagrant(shape Shape) (*vagrantMachines, error) {
	dir, err := os.MkdirTemp("", "drover-vagrant-")
	if err != nil {
		return nil, err
	}
	m := &vagrantMachines{dir: dir, shape: shape}
	m.connect, m.asRoot = m.login, "exec sudo -H env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/rke2/bin"
	if err = m.vagrant("up"); err == nil {
		err = m.readHosts()
	}
	if err != nil {
		return nil, errors.Join(err, m.Remove())
	}
	return m, nil
}

func (m *vagrantMachines) vagrant(args ...string) error {
	cmd := exec.Command("vagrant", args...)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "VAGRANT_DOTFILE_PATH="+m.dir, "VAGRANT_CHECKPOINT_DISABLE=1", "DROVER_SUBNET="+scenarioSubnet,
		fmt.Sprint("DROVER_SERVERS=", m.shape.Servers), fmt.Sprint("DROVER_AGENTS=", m.shape.Agents),
		fmt.Sprint("DROVER_ETCD=", m.shape.Etcd), fmt.Sprint("DROVER_SPARES=", m.shape.Spare))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("vagrant %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

// readHosts takes the machines from the inventory that the Vagrantfile wrote, in its order.
func (m *vagrantMachines) readHosts() error {
	text, err := os.ReadFile(filepath.Join(m.Inventory(), "hosts.yml"))
	if err != nil {
		return err
	}
	var file struct{ All hostGroup }
	if err := yaml.Unmarshal(text, &file); err != nil {
		return err
	}
	for pairs := file.All.Hosts.Content; len(pairs) >= 2; pairs = pairs[2:] {
		var vars struct{ IP string }
		if err := pairs[1].Decode(&vars); err != nil {
			return err
		}
		m.hosts = append(m.hosts, Host{pairs[0].Value, vars.IP})
	}
	return nil
}

func (m *vagrantMachines) state(name string) string { return filepath.Join(m.dir, "drover", name) }

func (m *vagrantMachines) address(name string) string {
	for _, host := range m.hosts {
		if host.Name == name {
			return host.Address
		}
	}
	return ""
}

func (m *vagrantMachines) login(host string) (*ssh.Client, error) {
	if m.address(host) == "" {
		return nil, fmt.Errorf("no host %q", host)
	}
	key, readErr := os.ReadFile(m.state("id_ed25519"))
	signer, parseErr := ssh.ParsePrivateKey(key)
	known, err := knownhosts.New(m.state("known_hosts"))
	if err := errors.Join(readErr, parseErr, err); err != nil {
		return nil, err
	}
	return ssh.Dial("tcp", m.address(host)+":22", &ssh.ClientConfig{
		User: "vagrant", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, Timeout: 5 * time.Second,
		HostKeyCallback: known, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	})
}

func (m *vagrantMachines) Hosts() []Host { return m.hosts }

func (m *vagrantMachines) Inventory() string { return m.state("inventory") }

func (m *vagrantMachines) Command(env []string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = env
	return cmd
}

func (m *vagrantMachines) Do(action Action, host string) error {
	m.disconnect(host)
	// Vagrant's own login comes in by another interface than the cluster's, so it works on a machine that is cut off.
	setLink := func(state string) error {
		return m.vagrant("ssh", host, "--no-tty", "--command",
			`sudo ip link set dev "$(sudo ip -o -4 address show to `+m.address(host)+` | cut -d ' ' -f 2)" `+state)
	}
	switch action {
	case PowerOff:
		return m.vagrant("halt", "--force", host)
	case PowerOn:
		return m.vagrant("up", host)
	case Wipe:
		return errors.Join(m.vagrant("destroy", "--force", host), m.vagrant("up", host))
	case Cut:
		return setLink("down")
	case Heal:
		return setLink("up")
	}
	return fmt.Errorf("no action %q", action)
}

// Remove keeps the folder if Vagrant fails, since only it leads to the machines.
func (m *vagrantMachines) Remove() error {
	for _, host := range m.hosts {
		m.disconnect(host.Name)
	}
	if err := m.vagrant("destroy", "--force"); err != nil {
		return fmt.Errorf("%w\nRemove the machines with VAGRANT_DOTFILE_PATH=%s vagrant destroy", err, m.dir)
	}
	return os.RemoveAll(m.dir)
}
