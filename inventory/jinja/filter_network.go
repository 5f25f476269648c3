package jinja

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
)

var addressFilters = table{
	"ipaddr": queryFilter(0),
	"ipv4":   queryFilter(32),
	"ipv6":   queryFilter(128),
	"ipwrap": {"", func(c *call) any {
		wrap := func(v any) any {
			if wrapped, ok := c.ipaddr(c.ipaddr(v, "", 0), "wrap", 0).(string); ok {
				return wrapped
			}
			return v
		}
		if l, ok := c.in.(*list); ok {
			return c.newList(pick.Map(l.all(), wrap))
		}
		return wrap(c.inText())
	}},
	"ipmath": {"amount", func(c *call) any {
		addr, ok := offsetAddress(c.asNetwork(c.in).Addr(), c.bigArgument("amount"))
		if !ok {
			panic(c.failf("leaves the range of addresses"))
		}
		return addr.String()
	}},
	"nthhost": networkFilter("query", func(c *call, n network) any {
		if index, ok := parseInteger(c.str(c.get("query")), 10); ok {
			if addr, ok := n.nth(toBig(index)); ok {
				return addr.String()
			}
		}
		return false
	}),
	"next_nth_usable": networkFilter("offset", func(c *call, n network) any { return n.usableAt(c.bigArgument("offset")) }),
	"previous_nth_usable": networkFilter("offset", func(c *call, n network) any {
		return n.usableAt(new(big.Int).Neg(c.bigArgument("offset")))
	}),
	"ipsubnet":           networkFilter("query? index?", ipSubnet),
	"network_in_network": {"test", func(c *call) any { return c.asNetwork(c.get("test")).within(c.asNetwork(c.in).Prefix) }},
	"network_in_usable": {"test", func(c *call) any {
		first, last := c.asNetwork(c.in).usable()
		inner := c.asNetwork(c.get("test"))
		return !inner.first().Less(first) && !last.Less(inner.last())
	}},
	"reduce_on_network": {"network", func(c *call) any {
		outer := c.asNetwork(c.get("network"))
		return c.newList(pick.Where(c.asList(c.in).all(), func(item any) bool { return c.asNetwork(item).within(outer.Prefix) }))
	}},
	"cidr_merge": {"action?", cidrMerge},
	"ip4_hex": {"delimiter?", func(c *call) any {
		addr, err := netip.ParseAddr(c.inText())
		if err != nil || !addr.Is4() {
			panic(c.failf("needs an IPv4 address, not %s", c.show(c.in)))
		}
		octets := pick.Map(addr.AsSlice(), func(octet byte) any { return fmt.Sprintf("%02x", octet) })
		return c.join(octets, c.text("delimiter", ""))
	}},
}

func queryFilter(width int) builtin {
	return builtin{"query?", func(c *call) any {
		if kind := typeName(c.in); kind == "NoneType" || kind == "dict" || kind == "float" {
			panic(c.wrongType("a string, an integer or a list", c.in))
		}
		return c.ipaddr(c.in, c.or("query", ""), width)
	}}
}

// networkFilter answers false for an input that is no address.
func networkFilter(signature string, run func(*call, network) any) builtin {
	return builtin{signature, func(c *call) any {
		c.spend(addressCost)
		if n, ok := parseNetwork(c.str(c.in), false); ok {
			return run(c, n)
		}
		return false
	}}
}

func (c *call) asNetwork(v any) network {
	c.spend(addressCost)
	n, ok := parseNetwork(defined(v), false)
	if !ok {
		panic(c.failf("needs an IP address or network, not %s", c.show(v)))
	}
	return n
}

func (c *call) bigArgument(name string) *big.Int {
	v := c.get(name)
	if text, ok := v.(string); ok && len(text) < maxIntegerBits {
		if n, ok := parseInteger(text, 10); ok {
			v = n
		}
	}
	if !isInteger(v) {
		panic(c.wrongType("an integer", v))
	}
	return toBig(v)
}

func ipSubnet(c *call, n network) any {
	query := c.str(c.or("query", ""))
	if query == "" {
		return n.Masked().String()
	}
	if !isDigits(query) { // the position of n among the subnets of its size in another network
		outer := c.asNetwork(query)
		if !n.within(outer.Prefix) {
			panic(c.failf("finds that %s is not in %s", c.show(c.in), c.show(query)))
		}
		index := numberOf(n.first())
		index.Sub(index, numberOf(outer.first())).Rsh(index, uint(n.hostBits()))
		return index.Add(index, big.NewInt(1)).String()
	}
	length, width := c.asInteger(versionPart(query)), n.Addr().BitLen()
	switch {
	case length > width:
		return false
	case n.hostBits() == 0:
		return c.supernet(n, length)
	case length < n.Bits():
		panic(c.failf("cannot divide %s into larger subnets", c.show(c.in)))
	}
	count := powerOfTwo(length - n.Bits())
	if c.get("index") == nil {
		return count.String()
	}
	if addr, ok := n.nth(new(big.Int).Lsh(c.bigArgument("index"), uint(width-length))); ok {
		return netip.PrefixFrom(addr, length).String()
	}
	return false
}

// supernet picks one of the networks that hold a host, from the given length on.
func (c *call) supernet(n network, length int) any {
	var index any = int64(0)
	if c.get("index") != nil {
		index = c.bigArgument("index")
	}
	at, ok := position(fromBig(toBig(index)), n.Bits()-length)
	if !ok {
		return false
	}
	return netip.PrefixFrom(n.Addr(), length+at).Masked().String()
}

func cidrMerge(c *call) any {
	networks := pick.Map(c.asList(c.in).all(), c.asNetwork)
	if c.choice("action", "merge", "span") == "span" {
		return c.span(networks)
	}
	slices.SortFunc(networks, func(a, b network) int { return a.Masked().Compare(b.Masked()) })
	var merged []network
	for _, n := range networks {
		if len(merged) > 0 && merged[len(merged)-1].Contains(n.first()) {
			if n.within(merged[len(merged)-1].Prefix) {
				continue
			}
			merged = merged[:len(merged)-1]
		}
		for len(merged) > 0 && n.Bits() > 0 {
			previous, parent := merged[len(merged)-1], netip.PrefixFrom(n.Addr(), n.Bits()-1).Masked()
			if previous.Bits() != n.Bits() || !previous.within(parent) {
				break
			}
			n, merged = network{Prefix: parent}, merged[:len(merged)-1]
		}
		merged = append(merged, n)
	}
	return c.textList(pick.Map(merged, func(n network) string { return n.Masked().String() }))
}

func (c *call) span(networks []network) any {
	if len(networks) == 0 {
		return nil
	}
	span := networks[0].Prefix
	for _, n := range networks[1:] {
		if n.Addr().Is4() != span.Addr().Is4() {
			panic(c.failf("cannot span IPv4 and IPv6"))
		}
		for span = span.Masked(); !n.within(span); {
			span = netip.PrefixFrom(span.Addr(), span.Bits()-1).Masked()
		}
	}
	return span.String()
}

var addressTests = table{
	"ip":           addressTest(func(n network) bool { return n.isFirst() }),
	"ipv4":         addressTest(func(n network) bool { return n.isFirst() && n.Addr().Is4() }),
	"ipv6":         addressTest(func(n network) bool { return n.isFirst() && n.Addr().Is6() }),
	"ip_address":   addressTest(func(n network) bool { return !n.hasLength }),
	"ipv4_address": addressTest(func(n network) bool { return !n.hasLength && n.Addr().Is4() }),
	"ipv6_address": addressTest(func(n network) bool { return !n.hasLength && n.Addr().Is6() }),
	"loopback":     addressTest(func(n network) bool { return !n.hasLength && n.withinAny(loopbackRanges) }),
	"in_network":   {"network", func(c *call) any { return c.isSubnet(c.in, c.get("network")) }},
	"subnet_of":    {"network_b", func(c *call) any { return c.isSubnet(c.in, c.get("network_b")) }},
	"supernet_of":  {"network_b", func(c *call) any { return c.isSubnet(c.get("network_b"), c.in) }},
	"in_any_network": {"networks", func(c *call) any {
		return slices.ContainsFunc(c.asList(c.get("networks")).all(), func(outer any) bool { return c.isSubnet(c.in, outer) })
	}},
}

// strictNetwork reads v as Python's ipaddress module does, where digits in a string are no address.
func (c *call) strictNetwork(v any) (network, bool) {
	c.spend(addressCost)
	n, ok := parseNetwork(defined(v), false)
	return n, ok && (n.written == v || isInteger(v))
}

func addressTest(holds func(network) bool) builtin {
	return builtin{"", func(c *call) any {
		n, ok := c.strictNetwork(c.in)
		return ok && holds(n)
	}}
}

func (c *call) isSubnet(part, whole any) bool {
	inner, innerOK := c.strictNetwork(part)
	outer, outerOK := c.strictNetwork(whole)
	return innerOK && outerOK && inner.isFirst() && outer.isFirst() && inner.within(outer.Prefix)
}
