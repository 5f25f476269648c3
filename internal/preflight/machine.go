package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	gibibyte = 1 << 30
	// A node cannot unpack RKE2 in less than leastDisk, and its own images soon fill roomyDisk.
	leastDisk, roomyDisk = 2 * gibibyte, 6 * gibibyte
)

// families are the values of ID and ID_LIKE that drover knows.
var families = []string{"debian", "ubuntu", "rhel", "centos", "fedora", "suse", "sles"}

// oldestReleases holds, by ID, the first major version whose systemd and kernel will do.
var oldestReleases = map[string]int{"debian": 10, "ubuntu": 20, "rhel": 8, "centos": 8, "ol": 8, "amzn": 2023, "sles": 15}

func checkOS(s subject) Result {
	facts := s.host.Facts
	name := cmp.Or(s.host.System.Name, strings.TrimSpace(facts.OSID+" "+facts.OSVersion), "an unknown distribution")
	level := Refused
	if s.Cluster.Operations.Preflight.AnyDistribution {
		level = Note
	}
	const anyway = "\nTo try it all the same, set allow_unsupported_distribution_setup: true."
	switch major, _ := majorMinor(facts.OSVersion); {
	case !slices.ContainsFunc(strings.Fields(facts.OSID+" "+facts.OSLike), func(id string) bool { return slices.Contains(families, id) }):
		return level.because(name, "%s is not of the Debian, Red Hat or SUSE families."+anyway, name)
	case major > 0 && major < oldestReleases[facts.OSID]:
		return level.because(name, "%s is too old: drover needs version %d or later."+anyway, name, oldestReleases[facts.OSID])
	}
	if major, minor := majorMinor(facts.Kernel); slices.Contains(s.Config.List("kube-proxy-arg"), "proxy-mode=nftables") &&
		major > 0 && major*100+minor < 513 {
		return Refused.because(name,
			"kube-proxy's mode nftables needs Linux 5.13, and it has %s.\nUpgrade the kernel, or set kube_proxy_mode: iptables.", facts.Kernel)
	}
	return ok(name)
}

// majorMinor reads the start of 9.4 or 5.14.0-427.el9. What is not a number is 0.
func majorMinor(version string) (major, minor int) {
	parts := strings.Split(version+".", ".")
	major, _ = strconv.Atoi(parts[0])
	minor, _ = strconv.Atoi(parts[1])
	return major, minor
}

func checkArchitecture(s subject) Result {
	arch, err := rke2.ParseArch(s.host.Facts.Machine)
	if err != nil {
		return firm(Refused.because(s.host.Facts.Machine, "%v.\nTake the host out of the inventory.", err))
	}
	return ok(string(arch))
}

// checkSystemd has little to do, since the probe fails without systemd.
func checkSystemd(s subject) Result {
	if s.host.Readiness != nil && s.host.Readiness.Err != nil {
		return Warning.because("no answer", "its services, ports and routes could not be checked: %v",
			strings.TrimPrefix(s.host.Readiness.Err.Error(), s.Host+": "))
	}
	return ok("running")
}

func checkCgroups(s subject) Result {
	system := s.host.System
	found := fmt.Sprintf("v%d", system.CgroupVersion)
	switch {
	case system.CgroupVersion == 0:
		return Refused.because("none",
			"it has no cgroups under /sys/fs/cgroup, and RKE2 does not start without them.\nBoot it with systemd.unified_cgroup_hierarchy=1.")
	case !system.MemoryCgroup:
		return Refused.because(found+", no memory controller",
			"the memory cgroup is off, and RKE2 does not start without it.\nBoot it with cgroup_enable=memory cgroup_memory=1.")
	case system.CgroupVersion == 1 && s.Version.AtLeast(1, 35, 0) && s.Kubelet["failCgroupV1"] != false &&
		!slices.Contains(s.Config.List("kubelet-arg"), "fail-cgroupv1=false"):
		return Refused.because(found, "from Kubernetes 1.35 the kubelet does not start on cgroup v1.\n"+
			"Boot it with systemd.unified_cgroup_hierarchy=1, or set kubelet_fail_cgroup_v1: false.")
	}
	return ok(found)
}

func checkDisk(s subject) Result {
	free := s.host.System.DiskFree
	found := fmt.Sprintf("%d GiB free", free/gibibyte)
	level := Warning
	switch {
	case free < 0:
		return ok("")
	case free >= roomyDisk:
		return ok(found)
	case free < leastDisk:
		level = Refused
	}
	return level.because(found,
		"only %.1f GiB is free for %s, where RKE2 and its images take about %d.\nMake room, or put a new node's rke2_data_dir on a larger disk.",
		float64(free)/gibibyte, s.DataDir, roomyDisk/gibibyte)
}

func checkDataFolder(s subject) Result {
	data := rke2.DataDir(s.DataDir)
	switch {
	case s.ready != nil && len(s.ready.Occupants) > 0 && s.DataDir != rke2.DefaultDataDir && s.host.Record == nil && !s.host.Membership.Any():
		return firm(Refused.because("in use",
			"%s holds %s, which RKE2 would take over or delete.\nGive it a folder of its own, as in rke2_data_dir: %s.",
			data, words.List(s.ready.Occupants), data.Join("rke2")))
	case s.ready != nil && len(s.ready.NoExec) > 0:
		return firm(Refused.because("noexec", "%[1]s is mounted noexec, and programs of RKE2's or the CNI's must run from there.\n"+
			"Run: mount -o remount,exec %[1]s, and take noexec out of /etc/fstab.", s.ready.NoExec[0]))
	case s.host.Storage.IsMount:
		return Warning.because("etcd's folder is a mount point", "%s is a mount point, so RKE2 cannot restore a snapshot there.\n"+
			"Mount that disk at %s, with its content in a folder etcd.", data.Etcd(), data.Join("server/db"))
	}
	return ok("RKE2's own")
}

func checkMachineID(s subject) Result {
	id := s.host.System.MachineID
	switch sharers := s.byMachineID[id]; {
	case id == "":
		return ok("none")
	case len(sharers) > 1:
		return Refused.because("shared", `%s have the same /etc/machine-id, so they are one machine or clones that derive equal MAC addresses.
On a clone, run: rm -f /etc/machine-id /var/lib/dbus/machine-id && systemd-machine-id-setup && reboot`, words.List(sharers))
	}
	return ok("unique")
}

func checkSELinux(s subject) Result {
	system, wanted := s.host.System, s.Preparation.SELinux
	found := cmp.Or(system.SELinux, "off")
	enforcing := wanted == "enforcing" || (wanted == "" && (system.SELinux == "enforcing" || s.host.Facts.SELinuxEnforced))
	switch {
	case system.SELinux == "" || !enforcing:
		return ok(found)
	case !system.SELinuxPolicy && install.Method(s.Cluster.Release, s.host) == spec.InstallTar:
		return Refused.because(found+", no policy for RKE2", `SELinux enforces, and RKE2's tarball brings no policy.
Install the RPMs rke2-selinux and container-selinux first; or set rke2_install_method: rpm; or set preinstall_selinux_state: permissive.`)
	case s.DataDir != rke2.DefaultDataDir && !s.host.Membership.Admitted():
		return Warning.because(found, "RKE2's SELinux policy labels only %s.\nUnless you have, run: semanage fcontext -a -e %[1]s %s",
			rke2.DefaultDataDir, s.DataDir)
	}
	return ok(found)
}

func checkAppArmor(s subject) Result {
	switch system := s.host.System; {
	case !system.AppArmor:
		return ok("off")
	case !system.AppArmorParser:
		return Refused.because("on, no parser",
			"AppArmor is on, and containers do not start without apparmor_parser.\nInstall the package apparmor (on SUSE, apparmor-parser).")
	}
	return ok("on")
}

func checkOtherKubernetes(s subject) Result {
	if !s.target {
		return Result{}
	}
	return firm(otherKubernetes(s))
}

func otherKubernetes(s subject) Result {
	switch own := s.host.Membership.Identity; {
	case own.Is(s.Restored):
		return ok("the snapshot's cluster")
	case own.Outside(s.common):
		result := Warning.because("RKE2 cluster "+own.ID(), "it %s", cluster.OtherCA(s.Node, s.State, s.common))
		if s.common.Known() {
			result.Level, result.lasting = Refused, true
		}
		return result
	case s.ready == nil:
		return Result{}
	}
	const migrate = "\ndrover converts no cluster in place: docs/arrive.md says how to plan the move. To reuse the host, "
	running := func(service string) bool {
		unit := s.ready.Services[service]
		return unit.Active() || unit.Starting()
	}
	traces := s.ready.Traces
	switch {
	case running(observe.K3sServer) || running(observe.K3sAgent) || traces["k3s"] != "":
		return Refused.because("k3s", "it is a k3s node."+migrate+"run its k3s-uninstall.sh or k3s-agent-uninstall.sh.")
	case traces["kubeadm"] != "":
		return Refused.because("kubeadm", "it is a node of a kubeadm cluster, as Kubespray builds them: it has %s."+migrate+
			"reset it with Kubespray's reset.yml or 'kubeadm reset'.", traces["kubeadm"])
	case len(traces) > 0:
		kind := slices.Min(slices.Collect(maps.Keys(traces)))
		return Refused.because(kind, "it is a %s node: it has %s."+migrate+"remove that.", kind, traces[kind])
	case running(observe.Kubelet):
		return Refused.because("a kubelet", "it runs kubelet.service, which is not RKE2's."+migrate+"run: systemctl disable --now kubelet")
	case s.host.Membership.Identity.Known():
		return ok("this cluster")
	}
	return ok("none")
}

func checkInstall(s subject) Result {
	have := s.host.Install
	found := string(install.Method(s.Cluster.Release, s.host))
	if found == string(spec.InstallTar) {
		found += " in " + have.Prefix
	}
	if have.Version.IsZero() {
		found = "none yet; " + found
	} else {
		found = have.Version.String() + ", " + found
	}
	err := install.Conflict(s.Cluster.Release, s.host)
	switch {
	case err == nil:
		return ok(found)
	case have.Version == s.Version: // nothing is to be installed now
		return Warning.because(found, "%v", err)
	}
	return firm(Refused.because(found, "%v", err))
}
