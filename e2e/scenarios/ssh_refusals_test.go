package scenarios

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

// TestSSHTrustAndRefusals covers what drover asks about, and what it refuses.
func TestSSHTrustAndRefusals(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 5})
	d := newDesk(t, c)
	for _, host := range c.Hosts() {
		d.byVariables(host, nil)
	}
	d.add("config", "HashKnownHosts no")
	known := func() string { return d.read(d.path("known_hosts")) }

	c.Step("unknown hosts are refused, asked about once, or accepted by flag", func(t *testing.T, c *harness.Cluster) {
		keys := []string{d.forget("server1"), d.forget("agent1")}
		refused(t, c, []string{"converge"}, "server1: host key refused", "agent1: host key refused", "SHA256:", "--accept-new-host-keys")

		run := startAtTerminal(t, c, "plan")
		run.answer("(yes/no)", "yes")
		question, _, _ := strings.Cut(awaitExit(t, run.Process, 0).Stdout, "(yes/no)")
		mustContain(t, question, c.Address("server1"), c.Address("agent1"))
		mustContain(t, known(), keys...)

		d.forget("server1")
		c.DroverExits(0, "id", "--accept-new-host-keys")
		c.DroverExits(0, "id")
	})
	c.Step("an encrypted key, -k and -K are asked for once", func(t *testing.T, c *harness.Cluster) {
		key := d.key("locked", "-N", "open sesame", "-a", "1")
		for _, host := range []string{"server1", "agent1"} {
			c.Sh(host, "echo "+harness.Quote(d.public(key))+" >>~ops/.ssh/authorized_keys")
			c.SetHostVars(host, harness.Vars{"ansible_ssh_private_key_file": key})
		}
		refused(t, c, []string{"id"}, "it has a passphrase", "ssh-add")

		askSudoPassword(c, "agent2", awkwardPassword)
		c.SetHostVars("agent2", harness.Vars{"ansible_ssh_private_key_file": nil})
		run := startAtTerminal(t, c, "plan", "-k", "-K")
		run.answer("SSH password: ", awkwardPassword)
		run.answer("sudo password", "")
		run.answer("Passphrase for "+key, "open sesame")
		if shown := awaitExit(t, run.Process, 0).Stdout; strings.Contains(shown, "sesame") || strings.Contains(shown, awkwardPassword) {
			t.Error("what was typed is on the screen")
		}
		for _, host := range c.Hosts() {
			d.byVariables(host, nil)
		}
	})
	c.Step("one run names every cause and remedy, and changes nothing", func(t *testing.T, c *harness.Cluster) {
		d.forget("agent1")
		d.add("known_hosts", "%s %s", c.Address("agent1"), d.public(d.path("locked")))
		askSudoPassword(c, "server1", "right")
		c.SetHostVars("server1", harness.Vars{"ansible_become_password": "wrong-one"})
		askSudoPassword(c, "agent3", "right")
		c.SetHostVars("agent3", harness.Vars{"ansible_ssh_private_key_file": nil, "ansible_password": "wrong-one"})
		c.Sh("agent4", "rm /usr/bin/sudo")
		c.SetHostVars("agent5", harness.Vars{"ansible_user": "nobody"})
		untouched(t, c, func() {
			refused(t, c, []string{"converge", "--accept-new-host-keys"},
				"server1: cannot become root: sudo refused the password",
				"agent1: host key refused: its key has changed", "ssh-keygen -f",
				"agent2: cannot become root: sudo needs a password", "-K",
				"agent3: login refused", "the password was refused",
				"agent4: cannot become root: sudo is not installed", "-u root",
				"agent5: login refused", "none of the keys was accepted")
		})
		if tries := journalCount(c, "server1", "1 incorrect password attempt"); tries != 1 ||
			journalCount(c, "server1", "(sudo:auth): authentication failure") != 1 {
			t.Errorf("sudo saw the wrong password in %d runs, want once in one", tries)
		}
		if tries := journalCount(c, "agent3", "Failed password for "+lab.User); tries != 1 {
			t.Errorf("sshd saw the wrong password %d times", tries)
		}
	})
	c.Step("a changed key passes, with a warning, where the user's settings say so", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("server1", harness.Vars{"ansible_become_password": "right"})
		for _, host := range []string{"agent2", "agent3", "agent4", "agent5"} {
			c.SetGroups(host)
		}
		before := known()
		const warning = "warning: agent1: its host key has CHANGED"
		d.add("../.ansible.cfg",
			"[defaults]\nhost_key_checking = False\n[ssh_connection]\nssh_args = -C -o ControlMaster=auto -o ControlPersist=30m")
		mustContain(t, c.DroverExits(0, "plan").Stderr, warning)
		d.check(os.Remove(d.path("../.ansible.cfg")))
		d.add("config", "StrictHostKeyChecking no")
		mustContain(t, c.DroverExits(0, "plan").Stderr, warning)
		if known() != before {
			t.Error("the changed key was recorded")
		}
	})
}
