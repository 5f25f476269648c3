package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
)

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
	list := pick.Map(zones, func(zone string) any { return tree{"zone": zone, "use_tcp": true} })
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
