package jinja

import (
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// network is an address with a prefix length, as netaddr's IPNetwork: the host bits are kept.
type network struct {
	netip.Prefix
	hasLength bool // it was written with a prefix length
	written   any
}

// parseNetwork reads "a", "a/length" or "a/mask", where a may be a decimal number.
// A number is IPv4 if it fits, unless preferV6.
func parseNetwork(v any, preferV6 bool) (network, bool) {
	const longest = 100
	text, ok := v.(string)
	if _, isBool := v.(bool); isInteger(v) && !isBool && truthy(v) {
		text, ok = toBig(v).String(), true
	}
	if !ok || len(text) > longest {
		return network{}, false
	}
	host, length, hasLength := strings.Cut(text, "/")
	addr, err := netip.ParseAddr(host)
	if ok = err == nil && addr.Zone() == ""; isDigits(host) {
		number, _ := new(big.Int).SetString(host, 10)
		if addr, ok = addressOf(number, 32); !ok || preferV6 {
			addr, ok = addressOf(number, 128)
		}
	}
	bits := addr.BitLen()
	if hasLength {
		bits = prefixLength(length, bits)
	}
	n := network{netip.PrefixFrom(addr, bits), hasLength, v}
	if isDigits(host) {
		n.written = n.String()
	}
	return n, ok && n.IsValid()
}

// prefixLength reads a length, a netmask or a hostmask, and returns -1 for anything else.
func prefixLength(text string, width int) int {
	if length, err := strconv.Atoi(text); err == nil {
		return length
	}
	mask, err := netip.ParseAddr(text)
	if err != nil || mask.BitLen() != width {
		return -1
	}
	if length, bits := net.IPMask(mask.AsSlice()).Size(); bits != 0 {
		return length
	}
	if length, bits := net.IPMask(invert(mask).AsSlice()).Size(); bits != 0 {
		return length
	}
	return -1
}

func invert(addr netip.Addr) netip.Addr {
	bytes := addr.AsSlice()
	for i := range bytes {
		bytes[i] = ^bytes[i]
	}
	addr, _ = netip.AddrFromSlice(bytes)
	return addr
}

func numberOf(addr netip.Addr) *big.Int { return new(big.Int).SetBytes(addr.AsSlice()) }

func addressOf(number *big.Int, width int) (netip.Addr, bool) {
	if number.Sign() < 0 || number.BitLen() > width {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(number.FillBytes(make([]byte, width/8)))
}

func offsetAddress(addr netip.Addr, by *big.Int) (netip.Addr, bool) {
	number := numberOf(addr)
	return addressOf(number.Add(number, by), addr.BitLen())
}

func powerOfTwo(exponent int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(exponent)) }

func (n network) hostBits() int     { return n.Addr().BitLen() - n.Bits() }
func (n network) size() *big.Int    { return powerOfTwo(n.hostBits()) }
func (n network) first() netip.Addr { return n.Masked().Addr() }
func (n network) isFirst() bool     { return n.Addr() == n.first() }

// isNetwork reports whether n names a range rather than a host.
func (n network) isNetwork() bool { return n.hostBits() > 0 && n.isFirst() }

func (n network) last() netip.Addr {
	addr, _ := n.nth(big.NewInt(-1))
	return addr
}

func (n network) netmask() netip.Addr {
	addr, _ := netip.AddrFromSlice(net.CIDRMask(n.Bits(), n.Addr().BitLen()))
	return addr
}

// nth counts from the end if index is negative.
func (n network) nth(index *big.Int) (netip.Addr, bool) {
	if index.Sign() < 0 {
		index = new(big.Int).Add(index, n.size())
	}
	addr, ok := offsetAddress(n.first(), index)
	return addr, ok && n.Contains(addr)
}

// usable leaves out the network and broadcast addresses, where there is room for them.
func (n network) usable() (first, last netip.Addr) {
	if n.hostBits() <= 1 {
		return n.first(), n.last()
	}
	return n.first().Next(), n.last().Prev()
}

// usableAt returns the address at an offset from n's own if that is usable, or else nil.
func (n network) usableAt(offset *big.Int) any {
	first, last := n.usable()
	addr, ok := offsetAddress(n.Addr(), offset)
	return when(ok && n.hostBits() > 0 && !addr.Less(first) && !last.Less(addr), addr.String())
}

func (n network) within(outer netip.Prefix) bool {
	return outer.Bits() <= n.Bits() && outer.Contains(n.Addr())
}

func (n network) withinAny(ranges string) bool {
	return slices.ContainsFunc(strings.Fields(ranges), func(text string) bool { return n.within(netip.MustParsePrefix(text)) })
}

func (n network) host() network {
	return network{Prefix: netip.PrefixFrom(n.Addr(), n.Addr().BitLen())}
}

func (n network) reverseName() string {
	var labels []string
	for _, b := range slices.Backward(n.Addr().AsSlice()) {
		if n.Addr().Is4() {
			labels = append(labels, strconv.Itoa(int(b)))
		} else {
			labels = append(labels, fmt.Sprintf("%x.%x", b&0xf, b>>4))
		}
	}
	if n.Addr().Is4() {
		return strings.Join(labels, ".") + ".in-addr.arpa."
	}
	return strings.Join(labels, ".") + ".ip6.arpa."
}

// when returns v if the condition holds, or else nil.
func when(condition bool, v any) any {
	if condition {
		return v
	}
	return nil
}
