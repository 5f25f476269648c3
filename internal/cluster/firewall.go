package cluster

import (
	"cmp"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Firewall is what a node of that role must let in. gone names the Nodes that are leaving.
func (s *View) Firewall(role rke2.Role, gone ...string) rke2.Firewall {
	var servers rke2.Config
	if len(s.Servers) > 0 {
		servers = s.Servers[0].Config
	}
	first, last, _ := strings.Cut(cmp.Or(servers.Text("service-node-port-range"), "30000-32767"), "-")
	nodePorts := rke2.Port{Protocol: "tcp"}
	nodePorts.First, _ = strconv.Atoi(first) // RKE2 does not start on another text
	nodePorts.Last, _ = strconv.Atoi(last)
	var public, etcd []rke2.Port
	nodes := slices.Concat([]rke2.Port{rke2.TCP(10250), nodePorts, {Protocol: "udp", First: nodePorts.First, Last: nodePorts.Last}},
		s.Spec.OverlayPorts(), rke2.CNIPorts(s.Spec.Network.CNI))
	if slices.ContainsFunc(s.Spec.Addons, func(a addon.Addon) bool { return a.Name == "metallb" }) {
		nodes = append(nodes, rke2.TCP(7946), rke2.UDP(7946))
	}
	if role.ControlPlane {
		public = append(public, rke2.TCP(rke2.APIPort))
	}
	// Behind a balancer, a join comes from an address that the inventory does not know.
	if role.Server() && s.Spec.Endpoint.Registration != "" {
		public = append(public, rke2.TCP(rke2.SupervisorPort))
	} else if role.Server() {
		nodes = append(nodes, rke2.TCP(rke2.SupervisorPort))
	}
	if len(servers.Ingress(s.LiveVersion())) > 0 && (role.ControlPlane || !role.Etcd) {
		public = append(public, rke2.TCP(80), rke2.TCP(443))
	}
	if role.Etcd {
		etcd = []rke2.Port{{Protocol: "tcp", First: rke2.EtcdClientPort, Last: rke2.EtcdMetricsPort}}
	}
	return rke2.Firewall{
		Ranges: slices.Concat(s.Spec.Network.PodCIDRs, s.Spec.Network.ServiceCIDRs),
		Openings: slices.DeleteFunc([]rke2.Opening{
			{Name: "public", Ports: public},
			{Name: "nodes", Ports: nodes, From: s.addresses(false, gone)},
			{Name: "servers", Ports: etcd, From: s.addresses(true, gone)},
		}, func(o rke2.Opening) bool { return o.Ports == nil }),
	}
}

// addresses also has those of the Nodes and members that the inventory lacks: a slip there must not cut them off. It is never nil.
func (s *View) addresses(serversOnly bool, gone []string) []netip.Addr {
	all := []netip.Addr{}
	add := func(node string, server bool, texts ...string) {
		for _, text := range texts {
			if address, err := netip.ParseAddr(text); err == nil && (server || !serversOnly) && !slices.Contains(gone, node) {
				all = append(all, address.WithZone(""))
			}
		}
	}
	for _, n := range s.Nodes {
		add(n.Name, n.Role.Server(), append(pick.Map(n.IPs, netip.Addr.String), n.AccessAddress.String())...)
	}
	for name, object := range s.State.Nodes {
		add(name, object.Labels[rke2.ControlPlaneLabel] != "", object.Addresses...)
	}
	for _, member := range s.State.Members {
		add(member.NodeName(), true, member.Address())
	}
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

// HasFirewall reports whether the host has those rules, by drover's note and by the firewall's own files.
func (n *Node) HasFirewall(rules string) bool {
	_, firewalld := n.Live.Files[rke2.FirewalldPolicyPath]
	return string(n.Live.Files[record.FirewallPath].Content) == rules &&
		(firewalld || strings.Contains(string(n.Live.Files[rke2.UFWRulesPath].Content), "drover-nodes") ||
			strings.Contains(string(n.Live.Files[rke2.UFWRulesPath].Content), hex.EncodeToString([]byte("drover"))))
}
