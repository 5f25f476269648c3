package observe

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/spec"
)

const (
	osReleasePath = "/etc/os-release"
	meminfoPath   = "/proc/meminfo"
)

func parseSystem(host *Host, _ query, text string) error {
	lines := append(strings.Split(text, "\n"), "", "", "")
	uname := strings.Fields(lines[0])
	if len(uname) != 3 {
		return errors.New("uname gave no answer; drover's hosts must run Linux")
	}
	facts := &host.Facts
	facts.Hostname, facts.Kernel, facts.Machine = uname[0], uname[1], uname[2]
	facts.CPUs, _ = strconv.Atoi(lines[1]) // 0 stands for unknown
	facts.Home, facts.FQDN = lines[2], cmp.Or(lines[3], facts.Hostname)
	return nil
}

// parseAddresses reads lines such as "2: eth0    inet 10.0.0.2/24 brd 10.0.0.255 scope global eth0".
func parseAddresses(host *Host, _ query, text string) error {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 4 || wordAfter(fields, "scope") == "link" {
			continue
		}
		prefix, err := netip.ParsePrefix(fields[3])
		if address, bare := netip.ParseAddr(fields[3]); bare == nil { // a point-to-point address has no length
			prefix, err = address.Prefix(address.BitLen())
		}
		// A temporary IPv6 address is gone within days.
		if err == nil && !slices.Contains(fields, "temporary") {
			host.Facts.Addresses = append(host.Facts.Addresses, spec.Address{Interface: fields[1], Prefix: prefix})
		}
	}
	return nil
}

// parseRoutes reads the IPv4 default routes, an empty line, then the IPv6 ones.
func parseRoutes(host *Host, _ query, text string) error {
	v4, v6, _ := strings.Cut("\n"+text, "\n\n")
	host.Facts.DefaultIPv4 = defaultAddress(v4, host.Facts.Addresses, netip.Addr.Is4)
	host.Facts.DefaultIPv6 = defaultAddress(v6, host.Facts.Addresses, netip.Addr.Is6)
	return nil
}

// defaultAddress picks the source of the first route as the kernel does: the one named, else the
// interface's first address on the gateway's network, else its first.
func defaultAddress(routes string, addresses []spec.Address, inFamily func(netip.Addr) bool) spec.Address {
	first, _, _ := strings.Cut(strings.TrimSpace(routes), "\ndefault")
	fields := strings.Fields(first)
	gateway, _ := netip.ParseAddr(wordAfter(fields, "via")) // invalid for a route without one
	device, source := wordAfter(fields, "dev"), wordAfter(fields, "src")
	for _, fits := range []func(spec.Address) bool{
		func(a spec.Address) bool { return a.Prefix.Addr().String() == source },
		func(a spec.Address) bool { return a.Interface == device && a.Prefix.Contains(gateway) },
		func(a spec.Address) bool { return a.Interface == device && inFamily(a.Prefix.Addr()) },
	} {
		if i := slices.IndexFunc(addresses, fits); i >= 0 {
			address := addresses[i]
			address.Gateway = gateway
			return address
		}
	}
	return spec.Address{}
}

func wordAfter(fields []string, word string) string {
	if i := slices.Index(fields, word); i >= 0 && i+1 < len(fields) {
		return fields[i+1]
	}
	return ""
}

func readFacts(host *Host) {
	release := keyValues(host.text(osReleasePath))
	facts := &host.Facts
	facts.OSID, facts.OSLike = release["ID"], release["ID_LIKE"]
	facts.OSVersion, facts.OSCodename = release["VERSION_ID"], release["VERSION_CODENAME"]
	kilobytes, _ := strconv.Atoi(wordAfter(strings.Fields(host.text(meminfoPath)), "MemTotal:")) // 0 stands for unknown
	facts.MemoryMB = kilobytes / 1024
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
