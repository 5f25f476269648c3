package cluster

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/drover-rke2/drover/internal/spec"
)

// configuredAddress is the one that RKE2 would start with. It is empty where the host's files name none.
func (n *Node) configuredAddress() string {
	if address, err := netip.ParseAddr(cmp.Or(n.Live.Config.Words("node-ip")...)); err == nil {
		return address.String()
	}
	return ""
}

// KnownAddress is the one at which the other servers look for a member.
func (n *Node) KnownAddress() string {
	if n.Voter != nil {
		return cmp.Or(n.Voter.Address(), n.configuredAddress())
	}
	return n.configuredAddress()
}

// lacks reports whether a host that lists its addresses is without that one.
func (n *Node) lacks(address string) bool {
	own := n.Live.Facts.Addresses
	return address != "" && len(own) > 0 && !slices.ContainsFunc(own, func(a spec.Address) bool { return a.Prefix.Addr().String() == address })
}

// Adrift reports whether a server cannot take its place by being started: its address is gone, or its files name another.
func (n *Node) Adrift() bool {
	if !n.IsMember() || !n.Role.Server() {
		return false
	}
	known := n.KnownAddress()
	return n.lacks(known) || !n.Live.Etcd.OK && cmp.Or(n.configuredAddress(), known) != known
}

// Renumbered reports whether the inventory gives a server a new address, which the host has, and converge cannot carry that out.
func (n *Node) Renumbered() bool {
	if !n.IsMember() || !n.Role.Server() || len(n.IPs) == 0 || n.lacks(n.IPs[0].String()) {
		return false
	}
	if n.Adrift() {
		return true
	}
	// The inventory of a cluster that is yet to be adopted may simply be wrong.
	return n.changesEtcdAddress() && !n.HandBuilt()
}

func (n *Node) changesEtcdAddress() bool {
	return n.IsMember() && n.Live.Membership.EtcdData && len(n.IPs) > 0 && n.KnownAddress() != "" && n.KnownAddress() != n.IPs[0].String()
}

// CheckEtcdAddress refuses a member whose ip has changed: a restart would not tell etcd.
func (n *Node) CheckEtcdAddress() error {
	if !n.changesEtcdAddress() {
		return nil
	}
	advice := "Set it back"
	if n.Renumbered() {
		advice += " or, if the host is to have the new one, run 'drover recover', which moves the member there with its data"
	}
	return fmt.Errorf("%s: its etcd address (ip) cannot change from %s to %s by a restart.\n%s.", n.Host, n.KnownAddress(), n.IPs[0], advice)
}

// checkAddressesKnown refuses servers that are adrift, if the inventory has no other address for them.
func checkAddressesKnown(servers Nodes) error {
	var errs []error
	for _, n := range servers.Where(func(n *Node) bool { return n.Adrift() && !n.Renumbered() }) {
		errs = append(errs, fmt.Errorf("%s: the cluster knows it at %s, and the host has neither that address nor the inventory's.\n"+
			"Give the host that address back, or set ip to its new one, and run 'drover recover' again.", n.Host, n.KnownAddress()))
	}
	return Refusal(errs...)
}
