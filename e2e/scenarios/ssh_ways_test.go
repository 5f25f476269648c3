package scenarios

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

const awkwardPassword = `it's "$(touch /run/ran)" \n;!`

// waysIn each stage one host so that only that way leads in. spare1 and spare2 are jump hosts.
var waysIn = []struct {
	name  string
	stage func(d desk, host string)
}{
	{"ssh_config with Include, an alias and another port", func(d desk, host string) {
		configureSSHD(d.Cluster, host, "Port 22", "Port 2222", "Match LocalPort 22", "AllowUsers root")
		d.add("known_hosts", "[%s]:2222 %s", d.Address(host), d.forget(host))
		d.add("conf.d/site", "Host web-*\n HostName %s\n User ops\n Port 2222\n IdentityFile ~/.ssh/%s", d.Address(host), host)
		d.admit(host, lab.User, "-t", "ecdsa")
		d.SetHostVars(host, harness.Vars{"ansible_host": "web-1"})
	}},
	{"ProxyJump", func(d desk, host string) {
		configureSSHD(d.Cluster, host, onlyFrom(d.Address("spare1")))
		d.add("config", "Host %s\n ProxyJump outer", d.Address(host))
		d.byVariables(host, nil)
	}},
	{"chained jumps in ansible_ssh_common_args", func(d desk, host string) {
		configureSSHD(d.Cluster, host, onlyFrom(d.Address("spare2")))
		d.byVariables(host, harness.Vars{"ansible_ssh_common_args": "-J outer,inner"})
	}},
	{"ProxyCommand", func(d desk, host string) {
		configureSSHD(d.Cluster, host, onlyFrom(d.Address("spare1")))
		d.add("config", "Host %s\n ProxyCommand %s", d.Address(host), d.proxyCommand("spare1"))
		d.byVariables(host, nil)
	}},
	{"a user certificate", func(d desk, host string) {
		authority, key := d.key("user-ca"), d.key("certified")
		d.run("ssh-keygen", "-q", "-s", authority, "-I", "operator", "-n", lab.User, key+".pub")
		d.WriteFile(host, "/etc/ssh/user-ca.pub", d.public(authority))
		configureSSHD(d.Cluster, host, "TrustedUserCAKeys /etc/ssh/user-ca.pub")
		d.byVariables(host, harness.Vars{"ansible_ssh_private_key_file": key})
	}},
	{"a password, for the login and for sudo", func(d desk, host string) {
		askSudoPassword(d.Cluster, host, awkwardPassword)
		d.SetHostVars(host, harness.Vars{
			"ansible_user": lab.User, "ansible_password": awkwardPassword, "ansible_become_password": awkwardPassword,
		})
	}},
	{"a password through PAM's questions", func(d desk, host string) {
		setPassword(d.Cluster, host, awkwardPassword)
		configureSSHD(d.Cluster, host, "PasswordAuthentication no", "KbdInteractiveAuthentication yes")
		d.SetHostVars(host, harness.Vars{"ansible_user": lab.User, "ansible_password": awkwardPassword})
	}},
	{"an agent with more keys than MaxAuthTries", func(d desk, host string) {
		d.load(d.admit(host, lab.User))
		d.add("config", "Host %s\n User ops\n IdentityAgent %s", d.Address(host), d.path("agent"))
	}},
	{"IdentitiesOnly beside that agent", func(d desk, host string) {
		configureSSHD(d.Cluster, host, "MaxAuthTries 1")
		key := d.admit(host, lab.User)
		d.load(key)
		d.check(os.Remove(key))
		d.add("config", "Host %s\n User ops\n IdentityAgent %s\n IdentitiesOnly yes\n IdentityFile %s.pub", d.Address(host), d.path("agent"), key)
	}},
	{"a hashed name, and root without sudo", func(d desk, host string) {
		d.add("hashed", "%s %s", d.Address(host), d.forget(host))
		d.run("ssh-keygen", "-q", "-H", "-f", d.path("hashed"))
		d.add("known_hosts", "%s", d.read(d.path("hashed")))
		d.Sh(host, "rm /usr/bin/sudo")
		d.byVariables(host, harness.Vars{"ansible_user": "root"})
	}},
	{"@cert-authority", func(d desk, host string) {
		authority := d.key("host-ca")
		d.add("shown.pub", "%s", d.forget(host))
		d.run("ssh-keygen", "-q", "-s", authority, "-h", "-I", host, "-n", d.Address(host), d.path("shown.pub"))
		d.WriteFile(host, "/etc/ssh/cert.pub", d.read(d.path("shown-cert.pub")))
		configureSSHD(d.Cluster, host, "HostCertificate /etc/ssh/cert.pub")
		d.add("known_hosts", "@cert-authority %s %s", d.Address(host), d.public(authority))
		d.byVariables(host, nil)
	}},
	{"known by its RSA key alone, with one session to a connection", func(d desk, host string) {
		d.forget(host)
		d.add("known_hosts", "%s %s", d.Address(host), d.Sh(host, `cd /etc/ssh; ssh-keygen -q -N '' -t ecdsa -f ssh_host_ecdsa_key
ssh-keygen -q -N '' -t rsa -b 2048 -f ssh_host_rsa_key; cat ssh_host_rsa_key.pub`))
		configureSSHD(d.Cluster, host, "MaxSessions 1")
		d.byVariables(host, nil)
	}},
}

// proxyCommand has the ssh command reach a host through a jump host. It reads no file of the real user's.
func (d desk) proxyCommand(jump string) string {
	return fmt.Sprintf("ssh -F none -o IdentitiesOnly=yes -o KexAlgorithms=curve25519-sha256 -o UserKnownHostsFile=%s -i %s -W %%h:%%p ops@%s",
		d.Lab().KnownHosts(), d.Lab().PrivateKey(), d.Address(jump))
}

// startAgent starts an ssh-agent that holds eight keys of no use.
func (d desk) startAgent() {
	d.StartProgram(harness.Options{}, "ssh-agent", "-D", "-s", "-a", d.path("agent"))
	d.Eventually("the agent listens", func() error {
		_, err := os.Stat(d.path("agent"))
		return err
	})
	for i := range 8 {
		d.load(d.key(fmt.Sprint("useless", i)))
	}
}

func (d desk) load(key string) { d.run("env", "SSH_AUTH_SOCK="+d.path("agent"), "ssh-add", "-q", key) }

// TestSSHWaysIn gets into a dozen hosts in a dozen ways, in one run.
func TestSSHWaysIn(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: len(waysIn) - 1, Spare: 2})
	d := newDesk(t, c)
	d.startAgent()
	configureSSHD(c, "spare2", onlyFrom(c.Address("spare1")))
	d.add("config", "Include conf.d/*\nHost outer inner\n User ops\n IdentityFile %s\nHost outer\n HostName %s\nHost inner\n HostName %s",
		c.Lab().PrivateKey(), c.Address("spare1"), c.Address("spare2"))
	for i, way := range waysIn {
		way.stage(d, c.Hosts()[i])
	}

	result := c.Drover("plan", "-v")
	for i, way := range waysIn {
		host := c.Hosts()[i]
		if !strings.Contains(result.Stdout, "[install:"+host+"]") {
			t.Errorf("%s: %s is not in the plan", way.name, host)
		}
		c.Sh(host, "! test -e /run/ran")
	}
	if result.Code != 0 {
		t.Errorf("exit %d", result.Code)
	}
}
