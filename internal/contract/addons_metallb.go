package contract

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
)

const metalLBAPI = "metallb.io/v1beta1"

var bgpCommunity = regexp.MustCompile(`^(large:\d+:)?\d+:\d+$`)

type metalLB struct {
	from      entry
	namespace string
	pools     []string
	objects   []map[string]any
}

func (m *metalLB) add(apiVersion, kind, name string, spec tree) {
	maps.DeleteFunc(spec, func(_ string, value any) bool {
		list, isWords := value.([]string)
		return value == nil || isWords && len(list) == 0
	})
	// Nothing refers to these by their object's name, so Kubespray's NO_ADVERTISE can stay what peers call it.
	if kind != "IPAddressPool" {
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		m.from.refuse("%q cannot be the name of MetalLB's %s", name, kind).instead("Use lower-case letters, digits and dashes.")
	}
	m.objects = append(m.objects, object(apiVersion, kind, m.namespace, name, tree{"spec": spec}))
}

// readMetalLB makes the pools an add-on of their own, since they need the chart's CRDs and webhook.
func (a *addonReader) readMetalLB(d *draft) {
	r, m := a.shared, &metalLB{namespace: d.chart.Namespace}
	// Kubespray runs MetalLB's own BGP speaker. The chart's default, FRR, takes only one router ID and one local ASN.
	d.setValues(tree{"frrk8s": tree{"enabled": false}, "speaker": tree{"frr": tree{"enabled": false}}})
	e := r.entryOf("metallb_config", "address_pools", "layer2", "layer3", "speaker", "controller")
	if e.fields == nil && r.given("metallb_ip_range") {
		e = olderMetalLBConfig(r)
	}
	m.from = e
	for _, part := range []string{"speaker", "controller"} {
		placement := e.entry(part)
		for _, key := range pick.Where(placement.keys(), placement.has) {
			switch key {
			case "nodeselector":
				d.setValues(tree{part: tree{"nodeSelector": placement.get(key, table.Map)}})
			case "affinity":
				d.setValues(tree{part: tree{key: placement.get(key, table.Map)}})
			case "tolerations":
				d.setValues(tree{part: tree{key: placement.get(key, table.List)}})
			default:
				r.warn(e.variable, "%s: drover maps the key %q to no value of the chart", part, key).
					instead("Give the chart values with an entry metallb in rke2_addons.")
			}
		}
	}
	pools := e.entry("address_pools")
	for _, name := range pools.keys() {
		m.readPool(name, pools.entry(name, "ip_range", "auto_assign", "avoid_buggy_ips"))
	}
	for _, pool := range m.poolsOf(e, "layer2") {
		m.add(metalLBAPI, "L2Advertisement", pool, tree{"ipAddressPools": []string{pool}})
	}
	if e.has("layer3") {
		m.readBGP(e.entry("layer3", "defaults", "communities", "metallb_peers"))
	}
	if e.has("layer2") && r.Text("kube_proxy_mode") == "ipvs" && !r.On("kube_proxy_strict_arp") {
		r.assert("metallb_enabled", "with kube_proxy_mode: ipvs every node answers ARP for MetalLB's addresses").
			instead("Set kube_proxy_strict_arp: true.")
	}
	if len(m.objects) > 0 {
		objects, err := addon.NewObjects(m.objects...)
		a.addObjects(e, addon.MetalLBPools, objects, err, d.name)
	}
}

// olderMetalLBConfig spells the variables of Kubespray up to 2.21 as metallb_config.
func olderMetalLBConfig(r *reader) entry {
	pools := merged(r.mapping("metallb_additional_address_pools"), tree{cmp.Or(r.Text("metallb_pool_name"), "loadbalanced"): tree{
		"ip_range": r.Text("metallb_ip_range"), "protocol": r.Text("metallb_protocol"),
		"auto_assign": r.get("metallb_auto_assign").data, "avoid_buggy_ips": r.On("metallb_avoid_buggy_ips"),
	}})
	all := entry{r: r, variable: "metallb_ip_range", fields: pools}
	byProtocol := map[bool][]any{}
	for _, name := range all.keys() {
		pool := all.entry(name)
		bgp := pool.text("protocol", table.Text) == "bgp"
		byProtocol[bgp] = append(byProtocol[bgp], name)
		fields := merged(pool.fields, nil)
		delete(fields, "protocol")
		pools[name] = fields
	}
	peers := tree{}
	for i, peer := range r.entriesOf("metallb_peers") {
		peers["peer"+flagText(i+1)] = merged(peer.fields, tree{"address_pool": byProtocol[true]})
	}
	all.fields = tree{"address_pools": pools, "layer2": byProtocol[false]}
	if len(peers) > 0 {
		all.fields["layer3"] = tree{"metallb_peers": peers}
	}
	return all
}

func (m *metalLB) readPool(name string, e entry) {
	if m.pools = append(m.pools, name); !e.require("ip_range") {
		return
	}
	for _, span := range e.words("ip_range") {
		from, to, _ := strings.Cut(span, "-")
		first, firstErr := netip.ParseAddr(strings.TrimSpace(from))
		last, lastErr := netip.ParseAddr(strings.TrimSpace(to))
		if _, err := netip.ParsePrefix(span); err != nil && (cmp.Or(firstErr, lastErr) != nil || last.Less(first)) {
			e.refuse("ip_range: %q is neither a CIDR nor FIRST-LAST", span)
		}
	}
	m.add(metalLBAPI, "IPAddressPool", name, tree{
		"addresses": e.words("ip_range"), "autoAssign": e.get("auto_assign", table.Bool) != false, "avoidBuggyIPs": e.on("avoid_buggy_ips"),
	})
}

func (m *metalLB) poolsOf(e entry, key string) []string {
	for _, name := range e.words(key) {
		if !slices.Contains(m.pools, name) {
			e.refuse("%s names %s, which address_pools lacks", key, name)
		}
	}
	return e.words(key)
}

func (m *metalLB) readBGP(e entry) {
	community := func(name string, value any) tree { return tree{"name": name, "value": value} }
	communities := e.entry("communities")
	for _, name := range communities.keys() {
		value := communities.text(name, table.Text)
		if !bgpCommunity.MatchString(value) {
			communities.refuse("%s: %q is no BGP community", name, value).instead(`Write it as "65535:65282", with the quotes.`)
		}
		m.add(metalLBAPI, "Community", name, tree{"communities": []any{community(name, value)}})
	}
	var wellKnown []any
	for i, name := range []string{"no-export", "no-advertise", "local-as", "nopeer"} {
		if !communities.has(name) { // MetalLB refuses a name that is defined twice
			wellKnown = append(wellKnown, community(name, "65535:"+strconv.Itoa(65281+i)))
		}
	}
	m.add(metalLBAPI, "Community", "well-known", tree{"communities": wellKnown})
	defaults, peers := e.entry("defaults", "peer_port", "hold_time"), e.entry("metallb_peers")
	for _, name := range peers.keys() {
		peer := peers.entry(name, "peer_address", "peer_asn", "my_asn", "peer_port", "hold_time", "password", "router_id",
			"multihop", "source_address", "address_pool", "communities", "aggregation_length", "localpref")
		if !peer.require("peer_address", "peer_asn", "my_asn") {
			continue
		}
		pools := m.poolsOf(peer, "address_pool")
		external := tree{"ipAddressPools": pools, "communities": peer.words("communities")}
		// An aggregate goes out, while the peer alone learns which node has each address.
		if length, _ := peer.get("aggregation_length", table.Int).(int); length > 0 && length <= 30 {
			external["aggregationLength"] = length
			m.add(metalLBAPI, "BGPAdvertisement", name+"-local", tree{
				"ipAddressPools": pools, "communities": []string{"no-advertise"}, "aggregationLength": 32, "aggregationLengthV6": 128,
				"localPref": cmp.Or(peer.get("localpref", table.Int), any(100)),
			})
		}
		m.add(metalLBAPI, "BGPAdvertisement", name+"-external", external)
		spec := tree{
			"peerAddress": peer.get("peer_address", table.Address), "peerASN": peer.get("peer_asn", table.Int),
			"myASN":    peer.get("my_asn", table.Int),
			"peerPort": cmp.Or(peer.get("peer_port", table.Int), defaults.get("peer_port", table.Int)),
			"holdTime": cmp.Or(peer.get("hold_time", table.Duration), defaults.get("hold_time", table.Duration)),
			"routerID": peer.get("router_id", table.Address), "sourceAddress": peer.get("source_address", table.Address),
			"ebgpMultiHop": peer.get("multihop", table.Bool),
		}
		if peer.has("password") {
			spec["password"] = peer.secret("password")
		}
		m.add("metallb.io/v1beta2", "BGPPeer", name, spec)
	}
}
