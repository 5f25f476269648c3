package observe

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// parseNetwork reads the IPv4 default routes, the addresses, then the IPv6 default routes, a line each.
func parseNetwork(host *Host, _ query, text string) error {
	facts := &host.Facts
	var v4, v6 []string
	route := &v4
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case len(fields) > 0 && strings.HasSuffix(fields[0], ":"):
			route = &v6
			if address, usable := parseAddress(fields); usable {
				facts.Addresses = append(facts.Addresses, address)
			}
		case len(*route) == 0 && !slices.Contains(fields, "table"): // ip names every table but the main one
			*route = fields
		}
	}
	facts.DefaultIPv4 = defaultAddress(v4, facts.Addresses, netip.Addr.Is4)
	facts.DefaultIPv6 = defaultAddress(v6, facts.Addresses, netip.Addr.Is6)
	return nil
}

// parseAddress reads a line such as "2: eth0    inet 10.0.0.2/24 brd 10.0.0.255 scope global eth0".
func parseAddress(fields []string) (address spec.Address, usable bool) {
	// A temporary IPv6 address is gone within days.
	if len(fields) < 4 || wordAfter(fields, "scope") == "link" || slices.Contains(fields, "temporary") {
		return address, false
	}
	prefix, err := netip.ParsePrefix(fields[3])
	if alone, bare := netip.ParseAddr(fields[3]); bare == nil { // a point-to-point address has no length
		prefix, err = alone.Prefix(alone.BitLen())
	}
	return spec.Address{Interface: fields[1], Prefix: prefix}, err == nil
}

// defaultAddress picks the source of a route as the kernel does: the one named, else the
// interface's first address on the gateway's network, else its first.
func defaultAddress(fields []string, addresses []spec.Address, inFamily func(netip.Addr) bool) spec.Address {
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

// Route leads to a network that is not the default one.
type Route struct {
	To netip.Prefix
	// Gateway is invalid for a network that is reached directly, and Interface is empty for a black hole.
	Gateway             netip.Addr
	Interface, Protocol string
}

// parseRoutes reads the lines of "ip -o route", and passes over those for the host's own and for broadcast addresses.
func parseRoutes(lines []string) (routes []Route) {
	for _, line := range lines {
		fields := strings.Fields(line)
		if len(fields) > 0 && slices.Contains([]string{"blackhole", "unreachable", "prohibit"}, fields[0]) {
			fields = fields[1:]
		}
		if len(fields) == 0 {
			continue
		}
		to, err := netip.ParsePrefix(fields[0])
		if alone, bare := netip.ParseAddr(fields[0]); bare == nil {
			to, err = alone.Prefix(alone.BitLen())
		}
		if err == nil {
			gateway, _ := netip.ParseAddr(wordAfter(fields, "via")) // invalid for a route without one
			routes = append(routes, Route{to, gateway, wordAfter(fields, "dev"), wordAfter(fields, "proto")})
		}
	}
	return routes
}

// Sources holds, by a peer's address, the address from which a host's connections to it come.
type Sources map[netip.Addr]netip.Addr

// SourcesScript prints, for ParseSources, how an etcd host reaches the others. It is empty for any other host.
func SourcesScript(cluster *spec.Cluster, node *spec.Node) string {
	if !node.Role.Etcd {
		return ""
	}
	var peers []string
	for _, peer := range cluster.Nodes {
		if peer.Role.Etcd && peer != node && len(peer.IPs) > 0 {
			peers = append(peers, peer.IPs[0].String())
		}
	}
	return script("sources", shell.Vars{"peers": peers})
}

func ParseSources(text string) Sources {
	sources := Sources{}
	for _, line := range valuesOf(text, "source") {
		to, route, _ := strings.Cut(line, " ")
		peer, _ := netip.ParseAddr(to) // it is drover's own text
		if source, err := netip.ParseAddr(wordAfter(strings.Fields(route), "src")); err == nil {
			sources[peer] = source
		}
	}
	return sources
}
