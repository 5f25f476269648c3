package adopt

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
)

// ofFamily picks the IPv4 or the IPv6 item of a list of addresses or ranges.
func ofFamily(items []string, v6 bool) string {
	if i := slices.IndexFunc(items, func(item string) bool { return strings.Contains(item, ":") == v6 }); i >= 0 {
		return items[i]
	}
	return ""
}

func fixedItems(config rke2.Config, key string) []string {
	return strings.Split(config.FixedValue(key), ",")
}

func (c *comparer) compareNetwork(n Node) {
	for _, f := range []struct {
		v6                  bool
		stack, suffix, flag string
		mask                int
	}{{false, "ipv4_stack", "", "node-cidr-mask-size-ipv4", 24}, {true, "ipv6_stack", "_ipv6", "node-cidr-mask-size-ipv6", 64}} {
		pods := ofFamily(fixedItems(n.Runs, "cluster-cidr"), f.v6)
		c.fix(n, ofCluster, f.stack, pods != "", ofFamily(fixedItems(n.Config, "cluster-cidr"), f.v6) != "")
		if pods == "" {
			continue
		}
		for _, pair := range [][2]string{{"kube_pods_subnet", "cluster-cidr"}, {"kube_service_addresses", "service-cidr"}} {
			c.fix(n, ofCluster, pair[0]+f.suffix, ofFamily(fixedItems(n.Runs, pair[1]), f.v6), ofFamily(fixedItems(n.Config, pair[1]), f.v6))
		}
		const manager = "kube-controller-manager-arg"
		live, wanted := flagsOf(n.Runs, manager), flagsOf(n.Config, manager)
		mask, _ := strconv.Atoi(cmp.Or(live[f.flag], live["node-cidr-mask-size"]))
		c.fix(n, ofCluster, "kube_network_node_prefix"+f.suffix, cmp.Or(mask, f.mask), wanted[f.flag])
	}
	// The inventory's default follows the service range, so it is pinned whenever that changes.
	live, wanted := append(fixedItems(n.Runs, "cluster-dns"), ""), append(fixedItems(n.Config, "cluster-dns"), "")
	if n.Runs.FixedValue("service-cidr") != n.Config.FixedValue("service-cidr") {
		wanted[0] = ""
	}
	c.fix(n, ofCluster, "skydns_server", live[0], wanted[0])
	c.fix(n, ofCluster, "rke2_cluster_dns_ipv6", live[1], wanted[1])
	c.fix(n, ofCluster, "dns_domain", n.Runs.FixedValue("cluster-domain"), n.Config.FixedValue("cluster-domain"))
	c.fix(n, ofCluster, "kube_network_plugin", n.Runs.FixedValue("cni"), n.Config.FixedValue("cni"))
	c.keep(n, ofCluster, "kube_network_plugin_multus", slices.Contains(n.Runs.Words("cni"), "multus"), c.Cluster.Network.Multus,
		"RKE2 would uninstall Multus")
}

// switchedCharts are those that RKE2 deploys and an unset variable turns off.
var switchedCharts = []struct {
	variable string
	charts   []string
}{
	{"metrics_server_enabled", []string{"rke2-metrics-server"}},
	{"csi_snapshot_controller_enabled", []string{"rke2-snapshot-controller", "rke2-snapshot-controller-crd"}},
	{"rke2_telemetry", []string{"rke2-security-responder"}},
}

func (c *comparer) compareCharts(n Node) {
	const lost = "unset, these would uninstall what runs"
	live := n.Runs.Ingress(c.Version)
	if n.Runs["ingress-controller"] == nil && c.Version.AtLeast(1, 36, 0) { // it runs whichever it had
		live = slices.DeleteFunc([]string{"ingress-nginx", "traefik"}, func(name string) bool {
			return !slices.Contains(c.Charts.Deployed, "rke2-"+name)
		})
	}
	spelled := func(controllers []string) any {
		if len(controllers) > 1 {
			return controllers
		}
		return cmp.Or(strings.Join(controllers, ""), "none")
	}
	if wanted := n.Config.Ingress(c.Version); c.given(n, "ingress_nginx_enabled") && slices.Equal(live, []string{"ingress-nginx"}) &&
		len(wanted) == 0 && !c.given(n, "rke2_ingress_controller") {
		c.change("ingress_nginx_enabled turns ingress-nginx off")
	} else {
		c.keep(n, ofCluster, "rke2_ingress_controller", spelled(live), spelled(wanted), lost)
	}
	gone := rke2.ChartsLost(n.Runs, n.Config, c.Version)
	for _, s := range switchedCharts {
		if slices.ContainsFunc(s.charts, func(chart string) bool { return slices.Contains(gone, chart) }) {
			c.keep(n, ofCluster, s.variable, true, false, lost)
		}
	}
	const cache = "enable_nodelocaldns"
	if !c.given(n, cache) && !slices.Contains(c.Cluster.Disabled, "rke2-coredns") {
		c.Lines.set(n, ofCluster, cache, false, "unset, drover would set up a DNS cache of its own on each node")
	}
}

// configuredCNIs get values from every inventory, and those would change a running network.
var configuredCNIs = []string{"calico", "cilium", "flannel"}

// compareChartConfigs comes last: other lines may turn on a chart, for which drover would then write values.
func (c *comparer) compareChartConfigs(n Node) {
	keep := slices.Clone(c.Charts.Configured)
	if cni := n.Runs.FixedValue("cni"); slices.Contains(configuredCNIs, cni) {
		keep = append(keep, "rke2-"+cni)
	}
	if c.Lines.values["metrics_server_enabled"] != nil { // that line would also give it Kubespray's tolerations
		keep = append(keep, "rke2-metrics-server")
	}
	keep = slices.DeleteFunc(keep, func(chart string) bool {
		written := slices.ContainsFunc(c.Cluster.Manifests, func(file rke2.File) bool { return file.Path == chart+rke2.ChartConfigSuffix })
		return slices.Contains(c.Cluster.UnmanagedCharts, chart) || slices.Contains(c.OwnConfigs, chart) || (!written && c.Lines.Empty())
	})
	if len(keep) > 0 {
		keep = slices.Compact(slices.Sorted(slices.Values(append(keep, c.Cluster.UnmanagedCharts...))))
		c.Lines.set(n, ofCluster, "rke2_unmanaged_charts", keep, "drover would replace the values that these charts run with")
	}
}

func (c *comparer) compareDatastore(n Node) {
	if n.Runs.Text("datastore-endpoint") == "" || c.Cluster.ExternalDatastore {
		return
	}
	store := map[string]any{"endpoint": vaulted("datastore-endpoint")}
	for _, key := range []string{"cafile", "certfile", "keyfile"} {
		if file := n.Runs.Text("datastore-" + key); file != "" {
			store[key] = literal(file)
		}
	}
	const why = "the cluster keeps its state outside; the group etcd must be empty"
	if c.Lines.set(n, ofCluster, "rke2_external_datastore", store, why); c.Cluster.Token == "" {
		c.Lines.set(n, ofCluster, "rke2_token", vaulted("token"), why)
	}
}

// isServer reports whether a host name or address is one server's own.
func (c *comparer) isServer(name string) bool {
	address, _ := netip.ParseAddr(name)
	for _, server := range c.Cluster.Servers() {
		if strings.EqualFold(name, server.Host) || strings.EqualFold(name, server.Name) || name == server.Access.Address ||
			(address.IsValid() && (address == server.AccessAddress || slices.Contains(server.IPs, address))) {
			return true
		}
	}
	return slices.ContainsFunc(c.Nodes, func(n Node) bool {
		facts := n.Live.Facts
		return n.Role.Server() && (strings.EqualFold(name, facts.Hostname) || strings.EqualFold(name, facts.FQDN) ||
			address.IsValid() && address == facts.DefaultIPv4.Prefix.Addr())
	})
}

// needlessName reports whether a server loses nothing without an address in tls-san: RKE2 adds its node-ip by itself,
// and nobody reaches it at another server's.
func (c *comparer) needlessName(n Node, name string) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && (slices.Contains(n.IPs, address) || slices.ContainsFunc(c.Nodes, func(other Node) bool {
		return other.Host != n.Host && other.Role.Server() &&
			(slices.Contains(other.IPs, address) || address == other.Live.Facts.DefaultIPv4.Prefix.Addr())
	}))
}
