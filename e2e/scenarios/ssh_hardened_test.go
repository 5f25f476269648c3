package scenarios

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestSSHHardenedHosts builds a cluster on hosts that are as awkward as hosts get. Like all the lab's, they have no Python.
func TestSSHHardenedHosts(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1, Spare: 1})
	unpack(t, c, "server1", "fish", "libpcre2-32-0", "locales")
	unpack(t, c, "agent1", "tcsh")
	// The agent names the same locale, and lacks it.
	c.Sh("server1", "localedef --no-archive -i de_DE -f UTF-8 /usr/lib/locale/de_DE.utf8")
	for host, shell := range map[string]string{"server1": "fish", "agent1": "tcsh"} {
		askSudoPassword(c, host, awkwardPassword)
		c.WriteFile(host, "/etc/sudoers.d/tty", "Defaults requiretty\n")
		c.WriteFile(host, "/etc/issue.net", "Nur für Befugte. Password:\n")
		c.WriteFile(host, "/home/ops/.cshrc", "echo 'Willkommen!'; echo -n 'drover-ready-'\n")
		c.WriteFile(host, "/home/ops/.config/fish/config.fish", "echo 'Willkommen!'; echo Achtung >&2; printf 'no newline'\n")
		c.WriteFile(host, "/etc/default/locale", "LANG=de_DE.UTF-8\nLANGUAGE=de\nLC_ALL=de_DE.UTF-8\n")
		c.Sh(host, `set -e; chown -R ops: /home/ops; usermod -s /usr/bin/`+shell+` ops; sed -i /^Subsystem/d /etc/ssh/sshd_config
mount -o remount,noexec /tmp; mount -t tmpfs -o noexec tmpfs /var/tmp; ! command -v python3`)
		configureSSHD(c, host, "AllowTcpForwarding no", "Banner /etc/issue.net", onlyFrom(c.Address("spare1")))
	}
	mustContain(t, c.Sh("server1", "su - ops -c 'sudo -n true' 2>&1; true"), "Willkommen", "Sie müssen ein TTY haben")
	c.SetGroups("spare1", "bastion")
	c.SetGroupVars("all", harness.Vars{"ansible_become_password": awkwardPassword})
	// Pushing the release sends every kind of byte through the terminal.
	c.SetGroupVars("all", harness.Vars{"download_run_once": true})

	c.Step("converge and health get through", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("agent1", harness.Vars{"node_labels": map[string]string{"reached": "through-the-api"}})
		c.DroverExits(0, "converge")
		nowRunning(t, c, []string{"server1"}, "agent1")
		mustContain(t, c.Kubectl("get", "nodes", "-l", "reached=through-the-api"), "agent1")
		c.DroverExits(0, "health")
		untouched(t, c, func() { c.DroverExits(0, "converge") })
	})
	c.Step("a local connection needs no sshd", func(t *testing.T, c *harness.Cluster) {
		program, err := os.ReadFile(filepath.Join(harness.Root(), "bin/drover"))
		if err != nil {
			t.Fatal(err)
		}
		c.WriteFile("server1", "/home/ops/drover", string(program))
		c.WriteFile("server1", "/home/ops/password", awkwardPassword+"\n")
		c.WriteFile("server1", "/home/ops/hosts.ini", "server1 ansible_connection=local ip="+c.Address("server1")+
			" kubelet_max_pods=77\n[kube_control_plane]\nserver1\n[etcd]\nserver1\n")
		if harness.Real {
			limits, err := os.ReadFile(filepath.Join(c.Inventory(), "group_vars/k8s_cluster/zz-lab.yml"))
			must(t, err)
			c.WriteFile("server1", "/home/ops/group_vars/all.yml", string(limits))
		}
		restartsOnly(t, c, []string{"server1"}, func() {
			c.Sh("server1", `cd /home/ops && chmod 755 drover && systemctl stop ssh &&
su ops -s /bin/sh -c './drover converge -i hosts.ini --become-password-file password'; code=$?; systemctl start ssh; exit $code`)
		})
		c.Sh("server1", "grep -rq 77 "+configPath+" "+dataDir+"/agent/etc/kubelet.conf.d/50-drover.conf")
	})
}
