package jinja

import (
	"math/big"
	"net/netip"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

const (
	// addressCost is the steps that reading and printing an address is worth.
	addressCost = 40

	loopbackRanges  = "127.0.0.0/8 ::1/128"
	multicastRanges = "224.0.0.0/4 ff00::/8"
	linkLocalRanges = "169.254.0.0/16 fe80::/10"
	// privateRanges are those that IANA lists as not globally reachable.
	privateRanges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 " +
		"192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 " +
		"::/127 ::ffff:0:0/96 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10"
	globalExceptions = "192.0.0.9/32 192.0.0.10/32 2001:1::1/128 2001:1::2/128 2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28"
)

// ipaddr answers a query about an address, or about each of a list. width is 32, 128, or 0 for both.
func (c *call) ipaddr(v, query any, width int) any {
	c.spend(addressCost)
	if l, ok := defined(v).(*list); ok {
		defer c.descend().ascend()
		return c.newList(pick.Where(pick.Map(l.all(), func(item any) any { return c.ipaddr(item, query, width) }), truthy))
	}
	n, ok := parseNetwork(v, width == 128)
	if !ok || width != 0 && width != n.Addr().BitLen() {
		return false
	}
	name := c.str(query)
	for _, ask := range []func(network, string) (any, bool){describeAddress, describeRange, classifyAddress, c.usableAddress} {
		if answer, known := ask(n, name); known {
			return answer
		}
	}
	if index, ok := parseInteger(name, 10); ok {
		if n.hostBits() == 0 {
			return c.ipaddr(v, "", width)
		}
		if addr, ok := n.nth(toBig(index)); ok {
			return netip.PrefixFrom(addr, n.Bits()).String()
		}
		return false
	}
	if outer, ok := parseNetwork(name, false); ok {
		return when(n.within(outer.Prefix), n.written)
	}
	panic(c.failf("does not support the query %s", c.show(query)))
}

func isPrivate(n network) bool {
	return n.host().withinAny(privateRanges) && !n.host().withinAny(globalExceptions)
}

func describeAddress(n network, query string) (answer any, known bool) {
	addr, isV4 := n.Addr(), n.Addr().Is4()
	switch query {
	case "":
		if n.hasLength {
			return n.String(), true
		}
		return addr.String(), true
	case "address", "ip":
		return when(!n.isFirst() || n.hostBits() <= 1 || !isV4, addr.String()), true
	case "address/prefix", "host/prefix", "hostnet", "gateway", "gw", "router":
		if n.hostBits() > 1 && (n.isFirst() || addr == n.last()) {
			return false, true
		}
		return n.String(), true
	case "cidr":
		return n.String(), true
	case "host":
		return when(!n.isFirst() || n.hostBits() <= 1, n.String()), true
	case "ip/prefix":
		return when(!n.isFirst() || n.hostBits() == 1, n.String()), true
	case "ip_netmask":
		return when(!n.isFirst() || n.hostBits() == 1, addr.String()+" "+n.netmask().String()), true
	case "int":
		if n.hasLength {
			return numberOf(addr).String() + strings.TrimPrefix(n.String(), addr.String()), true
		}
		return fromBig(numberOf(addr)), true
	case "revdns":
		return n.reverseName(), true
	case "wrap":
		if isV4 {
			return n.written, true
		}
		if n.hasLength {
			return "[" + strings.Replace(n.String(), "/", "]/", 1), true
		}
		return "[" + addr.String() + "]", true
	case "ipv4", "v4":
		if isV4 {
			return n.written, true
		}
		embedded := netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
		if mapped := netip.PrefixFrom(embedded, n.Bits()-96); n.withinAny("::/96 ::ffff:0:0/96") {
			return mapped.String(), true
		}
		return false, true
	case "ipv6", "v6":
		if isV4 {
			return netip.PrefixFrom(netip.AddrFrom16(addr.As16()), n.Bits()+96).String(), true
		}
		return n.written, true
	}
	return nil, false
}

func describeRange(n network, query string) (answer any, known bool) {
	switch query {
	case "net":
		return when(n.isNetwork(), n.String()), true
	case "network", "network_id":
		return n.first().String(), true
	case "subnet", "network/prefix":
		return n.Masked().String(), true
	case "broadcast":
		return when(n.hostBits() > 1, n.last().String()), true
	case "netmask":
		return n.netmask().String(), true
	case "hostmask", "wildcard":
		return invert(n.netmask()).String(), true
	case "network_netmask":
		return n.first().String() + " " + n.netmask().String(), true
	case "network_wildcard":
		return n.first().String() + " " + invert(n.netmask()).String(), true
	case "prefix":
		return int64(n.Bits()), true
	case "size":
		return fromBig(n.size()), true
	case "size_usable":
		if n.hostBits() <= 1 {
			return int64(2 * n.hostBits()), true
		}
		return fromBig(new(big.Int).Sub(n.size(), big.NewInt(2))), true
	}
	return nil, false
}

func classifyAddress(n network, query string) (answer any, known bool) {
	switch query {
	case "bool":
		return true, true
	case "version":
		if n.Addr().Is4() {
			return int64(4), true
		}
		return int64(6), true
	case "type":
		if n.isNetwork() {
			return "network", true
		}
		return "address", true
	case "private":
		return when(isPrivate(n), n.written), true
	case "public":
		isMask := prefixLength(n.Addr().String(), n.Addr().BitLen()) >= 0
		return when(!isMask && !isPrivate(n) && !n.host().withinAny(multicastRanges), n.written), true
	case "loopback", "lo":
		return when(n.host().withinAny(loopbackRanges), n.written), true
	case "link-local":
		return when(n.host().withinAny(linkLocalRanges), n.written), true
	case "multicast", "unicast":
		return when(n.withinAny(multicastRanges) == (query == "multicast"), n.written), true
	}
	return nil, false
}

func (c *call) usableAddress(n network, query string) (answer any, known bool) {
	first, last := n.usable()
	switch query {
	case "first_usable":
		answer = first.String()
	case "last_usable":
		answer = last.String()
	case "range_usable":
		answer = first.String() + "-" + last.String()
	case "next_usable":
		answer = n.usableAt(big.NewInt(1))
	case "previous_usable":
		answer = n.usableAt(big.NewInt(-1))
	case "peer":
		if n.hostBits() != 1 && n.hostBits() != 2 || n.Addr() != first && n.Addr() != last {
			panic(c.failf("needs a host of a point-to-point network for 'peer', not %s", c.show(n.written)))
		}
		if answer = first.String(); n.Addr() == first {
			answer = last.String()
		}
	default:
		return nil, false
	}
	if !n.hasLength {
		panic(c.failf("needs a prefix length for '%s', and %s has none", query, c.show(n.written)))
	}
	return when(n.hostBits() > 0, answer), true
}
