package preflight

import (
	"net/netip"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func (b bench) address(name, prefix, device string) {
	facts := &b.host(name).Facts
	facts.Addresses = append(facts.Addresses, spec.Address{Interface: device, Prefix: netip.MustParsePrefix(prefix)})
}

func (b bench) route(to, via, device, protocol string) {
	gateway, _ := netip.ParseAddr(via)
	ready := b.host("a").Readiness
	ready.Routes = append(ready.Routes, observe.Route{To: netip.MustParsePrefix(to), Gateway: gateway, Interface: device, Protocol: protocol})
}

func (b bench) wants(byAddress bool, patterns ...string) {
	b.Cluster.Node("a").Interfaces = []spec.Interface{{Patterns: patterns, ByAddress: byAddress}}
}

// reaches has one server reach the other from an address.
func (b bench) reaches(s1, s2 string) {
	b.host("s1").Readiness.Sources = observe.Sources{b.Cluster.Node("s2").IPs[0]: netip.MustParseAddr(s1)}
	b.host("s2").Readiness.Sources = observe.Sources{b.Cluster.Node("s1").IPs[0]: netip.MustParseAddr(s2)}
}

func TestNetworksAndMounts(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(bench)
		want  string
	}{
		"an interface that is there":  {func(b bench) { b.wants(false, "^ens9$", "eth.*") }, ""},
		"one that is not":             {func(b bench) { b.wants(false, "^ens9$") }, "refused interfaces a"},
		"nor on a member":             {func(b bench) { b.wants(false, "^ens9$"); b.settle("a", "s1", "a") }, "refused interfaces a"},
		"a broken expression":         {func(b bench) { b.wants(false, "(") }, "refused interfaces a"},
		"Flannel takes an address":    {func(b bench) { b.wants(true, `^192\.0\.2\.`) }, ""},
		"kube-vip does not":           {func(b bench) { b.wants(false, `^192\.0\.2\.`) }, "refused interfaces a"},
		"a network among the pods":    {func(b bench) { b.address("a", "10.233.70.5/24", "eth0") }, "warning ranges a"},
		"the same on a member":        {func(b bench) { b.address("a", "10.233.70.5/24", "eth0"); b.settle("a", "s1", "a") }, "warning ranges a"},
		"a network around the ranges": {func(b bench) { b.address("a", "10.1.0.5/8", "eth0") }, "warning ranges a"},
		"a route among the Services":  {func(b bench) { b.route("10.233.8.0/24", "192.0.2.254", "eth0", "static") }, "warning ranges a"},
		"a route to all that is 10":   {func(b bench) { b.route("10.0.0.0/8", "192.0.2.254", "eth0", "") }, ""},
		"what the CNIs make": {func(b bench) {
			b.settle("a", "s1", "a")
			b.address("a", "10.233.65.1/24", "cni0")
			b.address("a", "10.233.0.1/32", "kube-ipvs0")
			b.route("10.233.64.0/24", "10.233.64.0", "flannel.1", "")
			b.route("10.233.66.0/24", "192.0.2.1", "eth0", "")
			b.route("10.233.67.0/26", "", "", "80")
			b.route("10.233.68.0/26", "192.0.2.254", "eth0", "bird")
			b.route("10.233.0.0/18", "169.254.1.1", "bpfin.cali", "")
		}, ""},
		"sources that are the ips": {func(b bench) { b.reaches("192.0.2.1", "192.0.2.2") }, ""},
		"a second address":         {func(b bench) { b.reaches("192.0.2.1", "192.0.2.9") }, "refused source s2"},
		"a member that moves to a second address": {func(b bench) {
			b.settle("a", "s1", "s2")
			b.reaches("192.0.2.1", "192.0.2.9")
			b.host("s2").Membership.EtcdData, b.host("s2").Config = true, rke2.Config{"node-ip": "192.0.2.9"}
		}, "refused source s2"},
		"one that is in the certificate": {
			func(b bench) {
				b.reaches("192.0.2.1", "192.0.2.9")
				b.Cluster.Node("s2").Config["tls-san"] = []string{"192.0.2.9"}
			}, "",
		},
		"a member's keeps others out": {
			func(b bench) { b.reaches("192.0.2.9", "192.0.2.2"); b.settle("a", "s1") }, "warning source s1; refused source s2",
		},
		"noexec":               {func(b bench) { b.host("a").Readiness.NoExec = []string{"/var"} }, "refused data a"},
		"a package to install": {func(b bench) { b.host("a").Unmet = map[string]bool{prepare.InstallIPTables: true} }, ""},
		"one that a member lacks": {func(b bench) {
			b.settle("a", "s1", "a")
			b.host("a").Unmet = map[string]bool{prepare.InstallIPTables: true}
		}, "warning iptables a"},
	} {
		b := newBench("s1", "s2", "a")
		c.stage(b)
		if got := b.problems(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
