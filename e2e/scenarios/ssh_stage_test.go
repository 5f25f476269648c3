package scenarios

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

// desk is the operator's side of a lab in which nothing lets drover in but what a scenario stages.
type desk struct {
	*harness.Cluster
	t *testing.T
}

// newDesk takes the lab's user, key and known hosts out of the inventory. Every host starts out known.
func newDesk(t *testing.T, c *harness.Cluster) desk {
	d := desk{c, t}
	var vars harness.Vars
	d.check(yaml.Unmarshal([]byte(d.read(filepath.Join(c.Inventory(), "group_vars/all/lab.yml"))), &vars))
	for name := range vars {
		if strings.HasPrefix(name, "ansible_") {
			delete(vars, name)
		}
	}
	c.WriteInventoryFile("group_vars/all/lab.yml", "")
	c.SetGroupVars("all", vars)
	d.add("known_hosts", d.read(c.Lab().KnownHosts()))
	return d
}

func (d desk) check(err error) {
	d.t.Helper()
	must(d.t, err)
}

// path names a file in the scenario's own ~/.ssh.
func (d desk) path(name string) string { return filepath.Join(d.Home, ".ssh", name) }

func (d desk) read(path string) string {
	content, err := os.ReadFile(path)
	d.check(err)
	return string(content)
}

func (d desk) add(name, format string, args ...any) {
	earlier, _ := os.ReadFile(d.path(name)) // it may be new
	d.check(os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	d.check(os.WriteFile(d.path(name), fmt.Appendf(earlier, format+"\n", args...), 0o600))
}

func (d desk) run(argv ...string) {
	d.t.Helper()
	if result := d.StartProgram(harness.Options{}, argv...).Wait(); result.Code != 0 {
		d.t.Fatalf("%s: exit %d", argv[0], result.Code)
	}
}

// key makes a key pair and returns the path of its private half.
func (d desk) key(name string, options ...string) string {
	d.run(append([]string{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", d.path(name)}, options...)...)
	return d.path(name)
}

func (d desk) public(key string) string { return strings.TrimSpace(d.read(key + ".pub")) }

// admit lets a user of a host in with one new key and no other, and returns the key's path.
func (d desk) admit(host, user string, options ...string) string {
	key := d.key(host, options...)
	d.Sh(host, fmt.Sprintf("echo %s >~%s/.ssh/authorized_keys", harness.Quote(d.public(key)), user))
	return key
}

// byVariables logs in to a host as the lab's own inventory does, with further variables.
func (d desk) byVariables(host string, vars harness.Vars) {
	d.SetHostVars(host, harness.Vars{"ansible_user": lab.User, "ansible_ssh_private_key_file": d.Lab().PrivateKey()})
	d.SetHostVars(host, vars)
}

// forget takes a host out of known_hosts, and returns its key.
func (d desk) forget(host string) (key string) {
	var kept strings.Builder
	for line := range strings.Lines(d.read(d.path("known_hosts"))) {
		if rest, found := strings.CutPrefix(line, d.Address(host)+" "); found {
			key = strings.TrimSpace(rest)
		} else {
			kept.WriteString(line)
		}
	}
	d.check(os.WriteFile(d.path("known_hosts"), []byte(kept.String()), 0o600))
	return key
}

// configureSSHD restarts a host's sshd with these settings.
func configureSSHD(c *harness.Cluster, host string, settings ...string) {
	c.WriteFile(host, "/etc/ssh/sshd_config.d/scenario.conf", strings.Join(settings, "\n")+"\n")
	c.Sh(host, "sshd -t && systemctl restart ssh")
}

// onlyFrom lets the lab's user in from one address alone, so that a login proves the way it took.
func onlyFrom(address string) string { return "AllowUsers root " + lab.User + "@" + address }

func setPassword(c *harness.Cluster, host, password string) {
	c.WriteFile(host, "/run/account", lab.User+":"+password+"\n")
	c.Sh(host, "chpasswd -c SHA512 </run/account && rm /run/account")
}

// askSudoPassword makes sudo want a password each time.
func askSudoPassword(c *harness.Cluster, host, password string) {
	setPassword(c, host, password)
	c.WriteFile(host, "/etc/sudoers.d/ops", "Defaults timestamp_timeout=0\n"+lab.User+" ALL=(ALL) ALL\n")
	c.Sh(host, `sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth`)
}

func unpack(t *testing.T, c *harness.Cluster, host string, packages ...string) {
	archive, err := lab.Packages(packages...)
	var content []byte
	if err == nil {
		content, err = os.ReadFile(archive)
	}
	if err != nil {
		t.Fatal(err)
	}
	c.WriteFile(host, "/run/files.tar", string(content))
	c.Sh(host, "tar -xf /run/files.tar -C / --keep-directory-symlink && rm /run/files.tar")
}

// journalCount counts a host's journal lines that hold text.
func journalCount(c *harness.Cluster, host, text string) int {
	return strings.Count(c.Sh(host, "journalctl --sync; journalctl -q -o cat"), text)
}

// atTerminal is drover on a terminal of its own.
type atTerminal struct {
	*harness.Process
	t        *testing.T
	keyboard io.Writer
}

func startAtTerminal(t *testing.T, c *harness.Cluster, args ...string) atTerminal {
	input, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(input.Close(), keyboard.Close()) })
	command := harness.Quote(append([]string{filepath.Join(harness.Root(), "bin/drover"), "-i", c.Inventory()}, args...)...)
	options := harness.Options{Stdin: input, Env: []string{"TERM=dumb", "SHELL=/bin/sh"}}
	return atTerminal{c.StartProgram(options, "script", "-qefc", command, "/dev/null"), t, keyboard}
}

func (a atTerminal) answer(prompt, text string) {
	a.t.Helper()
	a.WaitFor(prompt)
	if _, err := io.WriteString(a.keyboard, text+"\r"); err != nil {
		a.t.Fatal(err)
	}
}

// awaitExit waits for a program, and requires an exit code.
func awaitExit(t *testing.T, run *harness.Process, code int) harness.Result {
	t.Helper()
	result := run.Wait()
	if result.Code != code {
		t.Fatalf("exit %d, want %d", result.Code, code)
	}
	return result
}
