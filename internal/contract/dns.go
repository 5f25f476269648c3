package contract

import (
	"cmp"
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
		set("tolerations", append([]any{controlPlaneToleration, tree{"key": rke2.EtcdLabel, "operator": "Exists", "effect": "NoExecute"}}, extra...))
	}
	// A Corefile without changes is left to the chart, which may improve it.
	main, zones := r.mainServer(), t.zoneServers()
	if zones != nil || !sameValue(main, chartServer()) {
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

// plugin is one line of a Corefile, with the lines of its block, as the chart takes it.
func plugin(name, parameters string, block ...string) any {
	fields := tree{"name": name}
	if parameters != "" {
		fields["parameters"] = parameters
	}
	if text := strings.TrimSpace(strings.Join(block, "\n")); text != "" {
		fields["configBlock"] = text
	}
	return fields
}

func dnsServer(zones []string, plugins []any) tree {
	var list []any
	for _, zone := range zones {
		list = append(list, tree{"zone": zone, "use_tcp": true})
	}
	return tree{"zones": list, "port": 53, "plugins": plugins}
}

// corefile holds what an inventory may change of CoreDNS's main server.
type corefile struct {
	// before goes ahead of the plugin kubernetes.
	before              []any
	zones               []string
	kubernetes, forward []string
	cache               []any
}

func (c corefile) server() tree {
	return dnsServer([]string{"."}, slices.Concat(
		[]any{plugin("errors", ""), plugin("health", "", "lameduck 10s"), plugin("ready", "")},
		c.before,
		[]any{
			// The chart puts the cluster's domain ahead of these zones.
			plugin("kubernetes", strings.Join(c.zones, " "), c.kubernetes...),
			plugin("prometheus", "0.0.0.0:9153"),
			plugin("forward", ". /etc/resolv.conf", c.forward...),
		},
		c.cache,
		[]any{plugin("loop", ""), plugin("reload", ""), plugin("loadbalance", "")},
	))
}

func chartCorefile() corefile {
	return corefile{
		zones:      []string{"in-addr.arpa", "ip6.arpa"},
		kubernetes: []string{"pods insecure", "fallthrough in-addr.arpa ip6.arpa", "ttl 30"},
		cache:      []any{plugin("cache", "30")},
	}
}

func chartServer() tree { return chartCorefile().server() }

func (r *reader) mainServer() tree {
	c := chartCorefile()
	if !r.On("enable_coredns_reverse_dns_lookups") {
		// The chart names the domain only where there is a zone, and CoreDNS does not mind it twice.
		c.zones, c.kubernetes = []string{r.Text("dns_domain")}, []string{"pods insecure", "ttl 30"}
	}
	if r.On("enable_coredns_k8s_endpoint_pod_names") {
		c.kubernetes = append(c.kubernetes, "endpoint_pod_names")
	}
	c.kubernetes = append(c.kubernetes, r.Words("coredns_kubernetes_extra_opts")...)
	options := r.entryOf("dns_upstream_forward_extra_opts")
	for _, key := range options.keys() {
		c.forward = append(c.forward, strings.TrimSpace(key+" "+options.text(key, table.Text)))
	}
	c.before = slices.Concat(r.plugins("coredns_additional_configs"), r.plugins("coredns_rewrite_block"))
	for _, old := range r.Words("old_dns_domains") {
		c.before = append(c.before, plugin("rewrite", "name suffix "+old+" "+r.Text("dns_domain")+" answer auto"))
	}
	if r.On("enable_coredns_k8s_external") {
		c.before = append(c.before, plugin("k8s_external", r.Text("coredns_k8s_external_zone")))
	}
	if hosts := r.Text("dns_etchosts"); hosts != "" {
		c.before = append(c.before, plugin("hosts", "/dev/null", strings.TrimSpace(hosts), "fallthrough"))
	}
	if r.given("coredns_default_zone_cache_block") {
		c.cache = r.plugins("coredns_default_zone_cache_block")
	}
	return c.server()
}

// plugins takes apart lines of a Corefile: each is a plugin, and a brace at its end opens its block.
func (r *reader) plugins(name string) []any {
	var list []any
	var head string
	var block []string
	depth := 0
	for line := range strings.Lines(r.Text(name)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		opens := strings.HasSuffix(line, "{")
		if depth == 0 {
			head, block = strings.TrimSpace(strings.TrimSuffix(line, "{")), nil
		} else if line != "}" || depth > 1 {
			block = append(block, line)
		}
		if opens {
			depth++
		} else if line == "}" {
			depth--
		}
		if depth < 0 {
			break
		}
		if depth == 0 {
			pluginName, parameters, _ := strings.Cut(head, " ")
			list = append(list, plugin(pluginName, strings.TrimSpace(parameters), block...))
		}
	}
	if depth != 0 {
		r.refuse(name, "its braces do not match").instead("End a line with { to open a block, and close it with } on a line of its own.")
	}
	return list
}

// externalZones returns the entries that forward zones to other name servers. Inventories often give
// the same list to CoreDNS and to the cache, and a zone can be served only once.
func (r *reader) externalZones() (entries []entry, zones [][]string) {
	var served []string
	for _, name := range []string{"coredns_external_zones", "nodelocaldns_external_zones"} {
		for _, e := range r.entriesOf(name, "zones", "nameservers", "cache", "rewrite") {
			if !e.require("zones", "nameservers") {
				continue
			}
			before := len(served)
			for _, zone := range e.words("zones") {
				if zone = strings.TrimSuffix(zone, ":53"); !isHost(strings.TrimSuffix(zone, ".")) {
					e.refuse("%q is not a zone that the chart can serve on port 53", zone)
				}
				served = appendNew(served, zone)
			}
			if len(served) > before {
				entries, zones = append(entries, e), append(zones, slices.Clone(served[before:]))
			}
		}
	}
	return entries, zones
}

func (t *translator) zoneServers() []any {
	var servers []any
	entries, zones := t.shared.externalZones()
	for i, e := range entries {
		plugins := []any{plugin("errors", "")}
		for _, rule := range e.words("rewrite") {
			plugins = append(plugins, plugin("rewrite", rule))
		}
		if seconds := cmp.Or(e.text("cache", table.Int), "30"); seconds != "0" {
			plugins = append(plugins, plugin("cache", seconds))
		}
		plugins = append(plugins, plugin("forward", ". "+strings.Join(e.words("nameservers"), " ")), plugin("loadbalance", ""))
		// The chart gives the port to a server's last zone only, which is right since 53 is the default.
		servers = append(servers, dnsServer(zones[i], plugins))
	}
	return servers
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
