package observe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// System is what preflight needs of every host at every run. It costs a probe two processes.
type System struct {
	// Name is what the distribution calls itself.
	Name      string
	MachineID string
	// CgroupVersion is 1 or 2, or 0 where there are no cgroups.
	CgroupVersion int
	MemoryCgroup  bool
	// CPUs counts all that are online, as the kubelet does, though a login may be kept to fewer. 0 stands for unknown.
	CPUs int
	// Interfaces names all network interfaces, with an address or without.
	Interfaces []string
	// DiskFree is the bytes left for RKE2's data folder, or -1 if that is unknown.
	DiskFree int64
	Clock    Clock
	// SELinux is enforcing or permissive, or empty where it is off. SELinuxPolicy says that RKE2's policy is installed.
	SELinux       string
	SELinuxPolicy bool
	// AppArmor says that the kernel has it turned on.
	AppArmor, AppArmorParser bool
}

// Clock is one reading of a host's clock, made between two readings of the operator's.
type Clock struct {
	Asked, Read, Answered time.Time
}

// Ahead bounds how far the host's clock is ahead of the operator's.
func (c Clock) Ahead() (least, most time.Duration) {
	return c.Read.Sub(c.Answered), c.Read.Sub(c.Asked)
}

const (
	machineIDPath     = "/etc/machine-id"
	controllersPath   = "/sys/fs/cgroup/cgroup.controllers"
	selinuxLivePath   = "/sys/fs/selinux/enforce"
	selinuxConfigPath = "/etc/selinux/config"
	appArmorPath      = "/sys/module/apparmor/parameters/enabled"
	interfacesPath    = "/proc/net/dev"
)

var systemPaths = []string{machineIDPath, controllersPath, selinuxLivePath, selinuxConfigPath, appArmorPath, interfacesPath}

func parseSystemState(host *Host, _ query, text string) error {
	values, system := keyValues(text), &host.System
	has := func(what string) bool { return slices.Contains(valuesOf(text, "has"), what) }
	if seconds, err := strconv.ParseFloat(values["clock"], 64); err == nil {
		system.Clock.Read = time.UnixMilli(int64(seconds * 1000))
	}
	var blocks, size int64
	system.DiskFree = -1
	if _, err := fmt.Sscan(values["disk"], &blocks, &size); err == nil {
		system.DiskFree = blocks * size
	}
	if has("cgroup1") || has("memory1") {
		system.CgroupVersion, system.MemoryCgroup = 1, has("memory1")
	}
	system.AppArmorParser, system.SELinuxPolicy = has("parser"), has("policy")
	return nil
}

func readSystem(host *Host) {
	system := &host.System
	system.Name, system.MachineID = keyValues(host.text(osReleasePath))["PRETTY_NAME"], host.value(machineIDPath)
	if _, unified := host.Files[controllersPath]; unified {
		system.CgroupVersion, system.MemoryCgroup = 2, slices.Contains(strings.Fields(host.value(controllersPath)), "memory")
	}
	system.SELinux = map[string]string{"0": "permissive", "1": "enforcing"}[host.value(selinuxLivePath)]
	// The state at boot counts, so that a passing "setenforce 0" changes no configuration.
	host.Facts.SELinuxEnforced = system.SELinux != "" && keyValues(host.text(selinuxConfigPath))["SELINUX"] == "enforcing"
	system.AppArmor = host.value(appArmorPath) == "Y"
	system.CPUs = cmp.Or(CountCPUs("", host.value(onlinePath)), host.Facts.CPUs)
	for line := range strings.Lines(host.text(interfacesPath)) {
		if name, _, found := strings.Cut(line, ":"); found {
			system.Interfaces = append(system.Interfaces, strings.TrimSpace(name))
		}
	}
}
