package scenarios

import (
	"cmp"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// swapFile gives a script that replaces a file, and one that brings the old one back.
func swapFile(path, content string) (stage, fix string) {
	return "mv " + path + " " + path + ".kept && printf '%s\\n' " + harness.Quote(content) + " >" + path +
			" && chmod --reference=" + path + ".kept " + path,
		"mv -f " + path + ".kept " + path
}

// swapMachine is swapFile for the architecture, which uname tells and, since Linux 6.1, a file too.
func swapMachine(name string) (stage, fix string) {
	const file = "/proc/sys/kernel/arch"
	stage, fix = swapFile("/usr/bin/uname", "#!/bin/sh\necho "+name)
	return stage + " && if [ -e " + file + " ]; then uname >/run/arch && mount --bind /run/arch " + file + "; fi",
		fix + " && if [ -e " + file + " ]; then umount " + file + "; fi"
}

// TestPreflight spoils one blank agent in every way that the lab can.
func TestPreflight(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	c.Lab()

	c.Step("blank hosts pass, and are not changed", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() { mustContain(t, c.DroverExits(0, "preflight").Stdout, "passed on 2 hosts, with 0 warnings") })
	})

	alpine, debian := swapFile("/etc/os-release", "ID=alpine\nPRETTY_NAME=\"Alpine Linux v3.20\"")
	clone, unclone := swapFile("/etc/machine-id", c.Sh("server1", "cat /etc/machine-id"))
	mainframe, pc := swapMachine("s390x")
	noSystemd, systemd := swapFile("/usr/bin/systemctl", "#!/bin/sh\nexit 1")
	sleeper := func(unit string) string { return "systemd-run -q --unit=" + unit + " sleep 1d" }
	for _, s := range []struct {
		name, stage, fix string
		vars             harness.Vars
		warns            bool
		want             []string
	}{
		{name: "no root", stage: "chmod u-s /usr/bin/sudo", fix: "chmod u+s /usr/bin/sudo", want: []string{"no access as root"}},
		{name: "another distribution", stage: alpine, fix: debian,
			want: []string{"Alpine Linux v3.20 is not of", "allow_unsupported_distribution_setup"}},
		{name: "another architecture", stage: mainframe, fix: pc, want: []string{"s390x is not supported"}},
		{name: "no systemd", stage: noSystemd, fix: systemd, want: []string{"needs a host that runs systemd"}},
		{name: "no memory cgroup", stage: "echo cpu pids >/run/lab/controllers", fix: "echo cpu memory pids >/run/lab/controllers",
			want: []string{"cgroup_enable=memory"}},
		{name: "a small disk", stage: "mount -t tmpfs -o size=64m small /mnt", fix: "umount /mnt",
			vars: harness.Vars{"rke2_data_dir": "/mnt/a/rke2"}, want: []string{"0.1 GiB is free for /mnt/a/rke2"}},
		{name: "a noexec data folder", stage: "mount -t tmpfs -o noexec,size=8g tmpfs /mnt", fix: "umount /mnt",
			vars: harness.Vars{"rke2_data_dir": "/mnt/rke2"}, want: []string{"/mnt is mounted noexec"}},
		{name: "a network among the pods", stage: "ip address add 10.233.70.5/24 dev eth0", fix: "ip address del 10.233.70.5/24 dev eth0",
			warns: true, want: []string{"its network 10.233.70.0/24 on eth0 overlaps 10.233.64.0/18"}},
		{name: "a route among the Services", stage: "ip route add 10.233.8.0/24 dev eth0", fix: "ip route del 10.233.8.0/24",
			warns: true, want: []string{"its route to 10.233.8.0/24 overlaps 10.233.0.0/18"}},
		{name: "reservations beyond its size", vars: harness.Vars{"system_memory_reserved": "1000Gi"},
			want: []string{"only with 1024484 MiB and 0.85 CPUs"}},
		{name: "a wrong clock", stage: "date -s '-2 hours'", fix: "rm /var/lib/lab-clock-offset",
			want: []string{"agent1: its clock is", "behind server1"}},
		{name: "a clone", stage: clone, fix: unclone, want: []string{"server1 and agent1 have the same /etc/machine-id"}},
		{name: "an ip that is not its own", vars: harness.Vars{"ip": "172.30.2.99"},
			want: []string{"does not have the address 172.30.2.99, only " + c.Address("agent1")}},
		{
			name: "a port in use", stage: "systemd-run -q --unit=squatter --socket-property=ListenStream=10250 true",
			fix:  "systemctl stop squatter.socket",
			want: []string{"ports that are in use: 10250 (systemd)"},
		},
		{name: "firewalld", stage: sleeper("firewalld"), fix: "systemctl stop firewalld", warns: true, want: []string{"firewalld is active"}},
		{
			name: "nm-cloud-setup",
			stage: `printf '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/nm-cloud-setup.service; ` +
				`systemctl -q enable nm-cloud-setup`,
			fix: "systemctl -q disable nm-cloud-setup", warns: true, want: []string{"nm-cloud-setup is enabled"},
		},
		{
			name:  "AppArmor without its parser",
			stage: "mkdir -p /sys/module/apparmor/parameters && echo Y >/sys/module/apparmor/parameters/enabled",
			fix:   "rm -r /sys/module/apparmor", want: []string{"apparmor_parser"},
		},
		{
			name: "kubeadm", stage: "mkdir /etc/kubernetes && touch /etc/kubernetes/kubelet.conf", fix: "rm -r /etc/kubernetes",
			want: []string{"kubeadm cluster", "docs/arrive.md"},
		},
		{name: "k3s", stage: sleeper("k3s-agent"), fix: "systemctl stop k3s-agent", want: []string{"it is a k3s node"}},
	} {
		c.Step(s.name, func(t *testing.T, c *harness.Cluster) {
			if strings.Contains(s.stage, "/run/lab/controllers") {
				c.NeedsStandIn("its nodes' list of controllers is a plain file")
			}
			c.Sh("agent1", cmp.Or(s.stage, ":"))
			c.SetHostVars("agent1", s.vars)
			if s.warns {
				mustContain(t, c.DroverExits(0, "preflight").Stdout, append(s.want, "1 warning")...)
			} else {
				mustContain(t, c.DroverExits(3, "preflight").Stdout, s.want...)
				mustContain(t, c.DroverExits(3, "converge").Stderr, "agent1")
			}
			c.Sh("agent1", cmp.Or(s.fix, ":"))
			for name := range s.vars {
				c.SetHostVars("agent1", harness.Vars{name: nil})
			}
		})
	}

	c.Step("a server that the agent cannot reach is refused", func(t *testing.T, c *harness.Cluster) {
		const vacant = "172.30.1.99" // on the lab's network, and no node's
		c.SetHostVars("server1", harness.Vars{"access_ip": vacant})
		refused(t, c, []string{"converge"}, "agent1: it cannot reach server1: "+vacant+":9345")
		c.SetHostVars("server1", harness.Vars{"access_ip": nil})
	})
	c.Step("an interface that the hosts lack is refused", func(t *testing.T, c *harness.Cluster) {
		refused(t, c, []string{"converge", "-e", "kube_network_plugin=flannel flannel_interface=ens99"}, "flannel_interface: ens99, only", "eth0")
		c.DroverExits(0, "preflight", "-e", "kube_network_plugin=flannel flannel_interface=eth0")
	})
	c.Step("little memory is refused, unless assertions only warn", func(t *testing.T, c *harness.Cluster) {
		const more = "minimal_node_memory_mb=100000000"
		refused(t, c, []string{"converge", "-e", more}, "agent1: it has", "MB of memory")
		mustContain(t, c.DroverExits(0, "plan", "-e", more, "-e", "ignore_assert_errors=true").Stderr, "MB of memory")
	})
	c.Step("no refused run has changed a host", func(_ *testing.T, c *harness.Cluster) {
		for _, host := range c.Hosts() {
			c.Sh(host, "! test -e /var/lib/drover && ! test -e /etc/rancher && ! test -e /etc/modules-load.d/drover.conf")
		}
	})
	c.Step("a host that is down is told apart", func(t *testing.T, c *harness.Cluster) {
		c.Sh("agent1", "systemctl stop ssh")
		mustContain(t, c.DroverExits(1, "preflight", "-o", "json").Stdout, `"level": "unreachable"`)
	})
}
