package contract

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	resolverPath = rke2.ConfigDir + "/resolv.conf"
	// cacheZonesSince lists the releases whose node-local cache can pass further zones on to CoreDNS.
	cacheZonesSince rke2.Since = "v1.33.13+rke2r2 v1.34.10 v1.35.7 v1.36.3"
	// mostNameservers is what the resolver reads of a file.
	mostNameservers = 3
)

func (t *translator) readDNS() {
	r := t.shared
	r.needed("dns_mode")
	switch r.Text("dns_mode") {
	case "manual":
		r.require("dns_mode", "manual_dns_server")
		t.all.setAny(table.KubeletArgs, "cluster-dns", r.addresses("manual_dns_server"))
		t.all.add("disable", string(table.CoreDNSChart))
		return
	case "none":
		t.all.add("disable", string(table.CoreDNSChart))
		return
	}
	set := func(key string, data any) { t.all.setAny(table.CoreDNSChart, key, data) }
	if r.On("enable_nodelocaldns") {
		set("nodelocal.enabled", true)
		// The chart joins the cache's address and a port without brackets, and the cache takes addresses of one family only.
		if !r.On("ipv4_stack") {
			r.refuse("enable_nodelocaldns", "RKE2's node-local cache needs IPv4, so no pod would resolve a name").instead("Set it to false.")
		} else if address := r.address("nodelocaldns_ip"); address.IsValid() {
			r.checkFamily("nodelocaldns_ip", addressFamilies[0], address)
		}
		switch {
		case table.CiliumReplacesKubeProxy(r):
			set("nodelocal.use_cilium_lrp", true)
		case r.Text("kube_proxy_mode") == "ipvs" || !table.KubeProxy.Holds(r):
			// The cache cannot take over the Service's address, so pods must ask it at its own.
			set("nodelocal.ipvs", true)
			t.all.setAny(table.KubeletArgs, "cluster-dns", r.Text("nodelocaldns_ip"))
		}
	}
	if r.given("coredns_replicas") || !r.On("enable_dns_autoscaler") {
		set("replicaCount", r.count("coredns_replicas"))
	}
	if extra := r.list("dns_extra_tolerations"); extra != nil {
		set("tolerations",
			append([]any{controlPlaneToleration, tree{"key": rke2.EtcdLabel, "operator": "Exists", "effect": "NoExecute"}}, extra...))
	}
	// A Corefile without changes is left to the chart, which may improve it.
	main, zones := r.mainServer(), t.zoneServers()
	if zones != nil || !sameValue(main, chartCorefile().server()) {
		set("servers", append([]any{main}, zones...))
	}
	t.passZonesThroughCache()
}

var controlPlaneToleration = tree{"key": rke2.ControlPlaneLabel, "operator": "Exists", "effect": "NoSchedule"}

func (r *reader) addresses(name string) []string {
	for _, text := range r.Words(name) {
		if _, err := netip.ParseAddr(text); err != nil {
			r.refuse(name, "%q is not an IP address", text)
		}
	}
	return r.Words(name)
}

// passZonesThroughCache sees to the names outside the cluster's domain, which the cache sends straight upstream.
func (t *translator) passZonesThroughCache() {
	r := t.shared
	if !r.On("enable_nodelocaldns") {
		return
	}
	_, external := r.externalZones()
	zones := slices.Concat(append(external, r.Words("old_dns_domains"))...)
	if zones = appendNew(zones, r.Text("coredns_k8s_external_zone")); len(zones) > 0 {
		// Kubespray's own cache passes on only the zones of the first two.
		name, report := r.firstGiven("nodelocaldns_external_zones", "old_dns_domains"), r.refuse
		if !r.given(name) {
			name, report = r.firstGiven("coredns_external_zones", "enable_coredns_k8s_external"), r.warn
		}
		if cacheZonesSince.Has(t.version) {
			t.all.set(table.CoreDNSChart, "nodelocal.extraClusterDomains", zones)
		} else {
			report(name, "the node-local cache of %s sends pods' questions for these zones upstream, past CoreDNS", t.version).
				instead("Set enable_nodelocaldns: false and use coredns_external_zones, or choose RKE2 " + cacheZonesSince.String() + ".")
		}
	}
	for _, name := range []string{"dns_etchosts", "coredns_rewrite_block", "coredns_additional_configs", "dns_upstream_forward_extra_opts"} {
		if r.given(name) {
			r.warn(name, "the node-local cache sends names outside the cluster's domain straight upstream, so this applies to none of them").
				instead("Set enable_nodelocaldns: false for a new cluster.")
		}
	}
}

// addResolver gives the kubelet the file that CoreDNS, the cache and pods on the host's network inherit.
func (r *reader) addResolver(node *spec.Node, s settings) {
	servers, own := r.addresses("upstream_dns_servers"), r.Text("kube_resolv_conf")
	if own == "/etc/resolv.conf" {
		own = ""
	}
	if len(servers) == 0 {
		s.setAny(table.Config, "resolv-conf", own)
		node.Preparation.RequiredFiles = appendNew(node.Preparation.RequiredFiles, own)
		if r.given("searchdomains") {
			r.warn("searchdomains", "drover leaves the hosts' resolver alone, and writes one for pods only with upstream_dns_servers").
				instead("Set upstream_dns_servers, or put the domains into the hosts' own resolver.")
		}
		return
	}
	if own != "" {
		r.warn("kube_resolv_conf", "upstream_dns_servers takes its place").instead("Keep one of the two.")
	}
	if len(servers) > mostNameservers {
		r.warn("upstream_dns_servers", "a resolver file holds three servers, so %s is left out", strings.Join(servers[mostNameservers:], ", "))
	}
	text := rke2.Header + "nameserver " + strings.Join(servers[:min(len(servers), mostNameservers)], "\nnameserver ") + "\n"
	if domains := r.Words("searchdomains"); domains != nil {
		text += "search " + strings.Join(domains, " ") + "\n"
	}
	node.ExtraFiles = append(node.ExtraFiles, rke2.File{Path: resolverPath, Mode: 0o644, Content: []byte(text)})
	s.set(table.Config, "resolv-conf", resolverPath)
}
