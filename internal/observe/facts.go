package observe

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

const (
	osReleasePath = "/etc/os-release"
	meminfoPath   = "/proc/meminfo"
	hostnamePath  = "/proc/sys/kernel/hostname"
	kernelPath    = "/proc/sys/kernel/osrelease"
	// machinePath is there since Linux 6.1.
	machinePath = "/proc/sys/kernel/arch"
	statusPath  = "/proc/self/status"
	onlinePath  = "/sys/devices/system/cpu/online"
)

var factPaths = []string{osReleasePath, meminfoPath, hostnamePath, kernelPath, machinePath, statusPath, onlinePath}

func parseNames(host *Host, _ query, text string) error {
	values := keyValues(text)
	host.Facts.Home, host.Facts.Machine, host.Facts.FQDN = values["home"], values["machine"], values["fqdn"]
	return nil
}

func readFacts(host *Host) error {
	facts := &host.Facts
	facts.Hostname, facts.Kernel = host.value(hostnamePath), host.value(kernelPath)
	facts.Machine, facts.FQDN = cmp.Or(facts.Machine, host.value(machinePath)), cmp.Or(facts.FQDN, facts.Hostname)
	if facts.Hostname == "" || facts.Kernel == "" || facts.Machine == "" {
		return errors.New("/proc/sys/kernel gave no host name, release or machine; drover's hosts must run Linux")
	}
	release := keyValues(host.text(osReleasePath))
	facts.OSID, facts.OSLike = release["ID"], release["ID_LIKE"]
	facts.OSVersion, facts.OSCodename = release["VERSION_ID"], release["VERSION_CODENAME"]
	kilobytes, _ := strconv.Atoi(wordAfter(strings.Fields(host.text(meminfoPath)), "MemTotal:")) // 0 stands for unknown
	facts.MemoryMB = kilobytes / 1024
	facts.CPUs = CountCPUs(wordAfter(strings.Fields(host.text(statusPath)), "Cpus_allowed_list:"), host.value(onlinePath))
	return nil
}

// CountCPUs counts as nproc does, from lists such as "0-3,8". A process is also allowed the CPUs that may be plugged in later.
// 0 stands for unknown.
func CountCPUs(allowed, online string) (count int) {
	bounds := func(span string) (first, last int) {
		from, to, _ := strings.Cut(span, "-")
		first, _ = strconv.Atoi(from)
		last, err := strconv.Atoi(cmp.Or(to, from))
		if err != nil {
			return 0, -1
		}
		return first, last
	}
	for a := range strings.SplitSeq(cmp.Or(allowed, online), ",") {
		for b := range strings.SplitSeq(cmp.Or(online, allowed), ",") {
			firstA, lastA := bounds(a)
			firstB, lastB := bounds(b)
			count += max(0, min(lastA, lastB)-max(firstA, firstB)+1)
		}
	}
	return count
}

func wordAfter(fields []string, word string) string {
	if i := slices.Index(fields, word); i >= 0 && i+1 < len(fields) {
		return fields[i+1]
	}
	return ""
}

// valuesOf reads every key=value line of one key.
func valuesOf(text, key string) []string {
	var values []string
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), key+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// keyValues reads KEY=value lines, as os-release and systemctl show have them.
func keyValues(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, found := strings.Cut(strings.TrimSpace(line), "="); found {
			values[key] = strings.Trim(value, `"'`)
		}
	}
	return values
}
