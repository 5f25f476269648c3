package contract

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// family names the variables of one address family.
type family struct {
	name string
	v4   bool
	// suffix ends the names that Kubespray's network plugins give this family.
	suffix                                          string
	stack, pods, services, nodePrefix, ip, accessIP string
}

var addressFamilies = []family{
	{"IPv4", true, "", "ipv4_stack", "kube_pods_subnet", "kube_service_addresses", "kube_network_node_prefix", "ip", "access_ip"},
	{"IPv6", false, "_ipv6", "ipv6_stack", "kube_pods_subnet_ipv6", "kube_service_addresses_ipv6",
		"kube_network_node_prefix_ipv6", "ip6", "access_ip6"},
}

// families returns the enabled families, IPv4 first.
func (t *translator) families() []family {
	enabled := addressFamilies
	if !t.shared.On("ipv6_stack") {
		enabled = enabled[:1]
	}
	if !t.shared.On("ipv4_stack") {
		enabled = enabled[1:]
	}
	return enabled
}

func (r *reader) checkFamily(name string, f family, address netip.Addr) bool {
	if address.Is4() != f.v4 {
		r.refuse(name, "must be %s", f.name)
	}
	return address.Is4() == f.v4
}

func (t *translator) readNetwork() {
	r, network := t.shared, &t.cluster.Network
	t.cluster.Name = r.Text("cluster_name")
	if network.Domain = r.Text("dns_domain"); r.needed("cluster_name", "dns_domain") &&
		len(validation.IsDNS1123Subdomain(strings.ToLower(network.Domain))) > 0 {
		r.refuse(r.firstGiven("dns_domain", "cluster_name"), "%q cannot be the cluster's DNS domain", network.Domain).
			instead("Set dns_domain to a name of letters, digits, dashes and dots.")
	}
	if len(t.families()) == 0 {
		r.refuse("ipv4_stack", "leaves the cluster without an address family").instead("Set ipv4_stack or ipv6_stack to true.")
	}
	for _, f := range t.families() {
		pods, services := r.prefix(f.pods), r.prefix(f.services)
		if !r.needed(f.pods, f.services, f.nodePrefix) {
			continue
		}
		podsFit, servicesFit := r.checkFamily(f.pods, f, pods.Addr()), r.checkFamily(f.services, f, services.Addr())
		if !podsFit || !servicesFit {
			continue
		}
		if pods.Overlaps(services) {
			r.refuse(r.firstGiven(f.pods, f.services), "the pod range %s and the service range %s overlap", pods, services).
				instead("Choose ranges that lie apart.")
		}
		network.PodCIDRs, network.ServiceCIDRs = append(network.PodCIDRs, pods), append(network.ServiceCIDRs, services)
		t.checkNodePrefix(f, pods)
	}
	t.all.setAny(table.Config, "cluster-cidr", strings.Join(texts(network.PodCIDRs), ","))
	t.all.setAny(table.Config, "service-cidr", strings.Join(texts(network.ServiceCIDRs), ","))

	if address := r.address("skydns_server"); address.IsValid() && len(network.ServiceCIDRs) == len(t.families()) &&
		len(network.ServiceCIDRs) > 0 {
		if services := network.ServiceCIDRs[0]; !services.Contains(address) || address.Compare(services.Addr().Next()) <= 0 {
			r.refuse("skydns_server", "%s is not a free address of the service range %s", address, services).
				instead("Remove the variable, and the third address is taken.")
		}
		network.ClusterDNS = []netip.Addr{address}
		t.all.set(table.Config, "cluster-dns", address.String())
	}
	if text := r.Text("kube_apiserver_node_port_range"); text != "" {
		low, high, _ := strings.Cut(text, "-")
		first, _ := strconv.Atoi(low) // 0, which is no port, for anything else
		if last, _ := strconv.Atoi(high); !isPort(first) || !isPort(last) || first > last {
			r.refuse("kube_apiserver_node_port_range", "must be a range of ports, such as 30000-32767")
		}
	}
}

// checkNodePrefix checks that the controller manager can give every node its share of the pod range.
func (t *translator) checkNodePrefix(f family, pods netip.Prefix) {
	const mostSpareBits = 16 // the controller manager exits beyond it
	r := t.shared
	name, size := r.firstGiven(f.nodePrefix, f.pods), r.number(f.nodePrefix)
	spare := size - pods.Bits()
	if spare < 0 || size > pods.Addr().BitLen() || spare > mostSpareBits {
		r.refuse(name, "the pod range %s cannot be cut into /%d ranges for the nodes", pods, size).
			instead("Make " + f.nodePrefix + " 0 to 16 bits longer than the prefix of " + f.pods + ".")
		return
	}
	if room, nodes := 1<<spare, len(t.cluster.Nodes); room < nodes {
		report := r.assert
		if r.Text("kube_network_plugin") == "calico" {
			report = r.warn // Calico hands out blocks of its own, but Kubernetes still tries
		}
		report(name, "the pod range %s holds /%d ranges for %d nodes, and there are %d", pods, size, room, nodes).
			instead("Widen " + f.pods + " before the cluster is bootstrapped, or lengthen " + f.nodePrefix + ".")
	}
}

// nftablesSince lists the releases whose network plugins can work beside kube-proxy's nftables mode.
const nftablesSince rke2.Since = "v1.34.10 v1.35.7 v1.36.3"

func (t *translator) readKubeProxy() {
	r := t.shared
	if !table.KubeProxy.Holds(r) {
		t.all.set(table.Config, "disable-kube-proxy", true)
		if cni := t.cluster.Network.CNI; cni != "none" && !r.On("calico_bpf_enabled") && !table.CiliumReplacesKubeProxy(r) {
			r.warn("kube_proxy_remove", "%s is not set to take kube-proxy's place, so Services will not work", cmp.Or(cni, "the network plugin"))
		}
		return
	}
	r.addFeatureGates(t.all, table.KubeProxyArgs, "kube_proxy_feature_gates")
	for _, name := range r.Words("kube_proxy_ipvs_modules") {
		if !moduleName.MatchString(name) {
			r.refuse("kube_proxy_ipvs_modules", "%q is not a kernel module's name", name)
		}
	}
	switch r.Text("kube_proxy_mode") {
	case "ipvs":
		if t.version.AtLeast(1, 35, 0) {
			r.warn("kube_proxy_mode", "ipvs, Kubespray's default, is deprecated since Kubernetes 1.35").
				instead("For a new cluster, choose iptables or nftables.")
		}
	case "nftables":
		t.needRelease(r, "kube_proxy_mode", "nftables", nftablesSince)
		switch t.cluster.Network.CNI {
		case "calico":
			t.all.set(table.CalicoChart, "installation.calicoNetwork.linuxDataplane", "Nftables")
		case "flannel":
			t.all.set(table.FlannelChart, "flannel.enableNFTables", true)
		case "canal":
			t.all.set(table.CanalChart, "flannel.enableNFTables", true)
		}
	}
}
