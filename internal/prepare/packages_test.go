package prepare

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

// only goes ahead of a script, and hides every package manager but one.
func only(manager string) string { return `command() { [ "$2" = ` + manager + " ]; }\n" }

func TestEachManagerInstallsAListOnceItsLockIsFree(t *testing.T) {
	for manager, c := range map[string]struct{ locked, want string }{
		"apt-get": {"E: Could not get lock",
			"apt-get -qq update\nsleep 3\napt-get -qq update\napt-get -qq --no-remove -o Dpkg::Options::=--force-confold install -- a b c\n"},
		"zypper": {"System management is locked by", "sleep 3\nzypper --quiet --non-interactive install -- a b c\n"},
		"dnf":    {"Failed to obtain rpm transaction lock", "sleep 3\ndnf -q -y install a b c\n"},
		"yum":    {"RPM: can not create transaction lock", "sleep 3\nyum -q -y install a b c\n"},
	} {
		h, apply := shelltest.New(t), "set -e\n"+only(manager)+installing(spec.Proxy{}, "", "a", "b", "c").Apply
		h.Fake("sleep", "")
		h.Fake(manager, `[ -e freed ] || { : >freed; echo '`+c.locked+`' >&2; exit 1; }`)
		if h.Must(apply); !strings.HasSuffix(h.Calls(), c.want) {
			t.Errorf("%s did not wait and install", manager)
		}
		for says, waits := range map[string]bool{"no such package": false, c.locked: true} {
			h.Fake(manager, "echo '"+says+"'; exit 1")
			_, err := h.Run(t.Context(), apply)
			if err == nil || !strings.Contains(err.Error(), says+"\ncould not install a b c") || strings.Contains(h.Calls(), "sleep") != waits {
				t.Errorf("%s, which says %q: %v", manager, says, err)
			}
		}
	}
}

// holds runs a check with its fixed paths moved into the folder.
func holds(h *shelltest.Host, s Setting) bool {
	check := strings.NewReplacer("/proc/", "./proc/", " /sys/", " ./sys/", " /etc/", " ./etc/").Replace(s.Check)
	return h.Must("{ "+check+"; } >/dev/null || echo unmet") == ""
}

func TestEnterpriseLinux10GetsTheModulesOfItsRunningKernel(t *testing.T) {
	modules := For(&spec.Node{Preparation: spec.Preparation{Modules: []string{"br_netfilter"}}}).Settings[0]
	for kernel, want := range map[string]string{
		"6.12.0-55.9.1.el10_0.x86_64":    "kernel-modules-extra-6.12.0-55.9.1.el10_0.x86_64",
		"6.12.0-116.el10.aarch64+64k":    "kernel-64k-modules-extra-6.12.0-116.el10.aarch64",
		"5.14.0-427.el9.x86_64":          "",
		"6.12.0-100.28.2.el10uek.x86_64": "",
	} {
		h := shelltest.New(t)
		h.Write("/proc/sys/kernel/osrelease", kernel+"\n")
		h.Fake("uname", "echo "+kernel)
		h.Fake("modinfo", "[ -e installed ]")
		h.Fake("dnf", `echo "$4" >installed`)
		if !holds(h, modules) {
			h.Must(only("dnf") + modules.Apply)
		}
		if got := strings.TrimSpace(h.Read("/installed")); got != want || !holds(h, modules) {
			t.Errorf("%s got %q", kernel, got)
		}
	}
}

func TestCalicosPolicyIsInstalledWhereEnterpriseLinuxEnforces(t *testing.T) {
	h, policy := shelltest.New(t), setting(t, spec.Preparation{CalicoPolicy: spec.FromMakers}, InstallCalicoPolicy)
	h.Write("/sys/fs/selinux/enforce", "1")
	for _, c := range []struct {
		state, rhel string
		holds       bool
	}{{"permissive", "8", true}, {"enforcing", "%rhel", true}, {"enforcing", "8", false}} {
		h.Write("/etc/selinux/config", "SELINUX="+c.state+"\n")
		if h.Fake("rpm", `[ "$1" = -E ] && echo `+c.rhel); holds(h, policy) != c.holds {
			t.Errorf("wrong for %v", c)
		}
	}
	h.Fake("dnf", `[ "$4" != calico-selinux ]`)
	if h.Must(only("dnf") + policy.Apply); !strings.HasSuffix(h.Calls(), "/calico-selinux-1.0-1.el8.noarch.rpm\n") {
		t.Error("it was not taken from its makers")
	}
	policy = setting(t, spec.Preparation{CalicoPolicy: spec.FromRepositories}, InstallCalicoPolicy)
	if _, err := h.Run(t.Context(), only("dnf")+policy.Apply); err == nil || strings.Contains(h.Calls(), "https:") {
		t.Errorf("a site with its own mirror went to the internet: %v", err)
	}
}

func TestTheRoleGuardFollowsAChangeOfRole(t *testing.T) {
	server, agent := rke2.Role{Etcd: true}.RoleGuard(), rke2.Role{}.RoleGuard()
	guard := setting(t, spec.Preparation{}, "keep rke2-server from")
	files := map[string]string{server.Path: string(server.Content), agent.Path: string(agent.Content)}
	if guard.Holds(files) || guard.Holds(nil) {
		t.Error("it holds with the node's own unit guarded, or with none")
	}
	if delete(files, server.Path); !guard.Holds(files) {
		t.Error("it does not hold once it is in place")
	}
}
