package contract

import (
	"slices"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// readAdopted reads the variables that keep what a cluster from elsewhere runs with. It follows all chart values.
func (t *translator) readAdopted() {
	const unmanaged, secondDNS = "rke2_unmanaged_charts", "rke2_cluster_dns_ipv6"
	r, network := t.shared, &t.cluster.Network
	t.cluster.UnmanagedCharts = r.Words(unmanaged)
	for _, chart := range table.ChartSinks {
		if slices.Contains(t.cluster.UnmanagedCharts, string(chart)) {
			delete(t.all, chart)
		}
	}
	if slices.Contains(t.cluster.UnmanagedCharts, string(table.CoreDNSChart)) && t.all[table.KubeletArgs]["cluster-dns"] == r.Text("nodelocaldns_ip") {
		delete(t.all[table.KubeletArgs], "cluster-dns") // pods must not ask a cache that drover does not set up
	}
	if address := r.address(secondDNS); address.IsValid() {
		if len(network.ServiceCIDRs) < 2 || !network.ServiceCIDRs[1].Contains(address) {
			r.refuse(secondDNS, "%s is not in the IPv6 service range of a dual stack", address)
		}
		network.ClusterDNS = append(network.ClusterDNS, address)
		t.all.set(table.Config, "cluster-dns", rke2.JoinCommas(network.ClusterDNS))
	}
}
