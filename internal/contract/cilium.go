package contract

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	// cilium118Since lists the releases whose Cilium serves its pools and BGP objects as v2.
	cilium118Since rke2.Since = "v1.32.8 v1.33.4"
	cilium119Since rke2.Since = "v1.32.12 v1.33.8 v1.34.4 v1.35.1"
)

func (t *translator) readCilium() {
	r := t.shared
	set := func(key string, data any) { t.all.set(table.CiliumChart, key, data) }
	const replacement = "cilium_kube_proxy_replacement"
	_, isBool := parseBool(r.Text(replacement))
	switch word := r.Text(replacement); {
	case table.CiliumReplacesKubeProxy(r):
		host, port := localAPI()
		set("kubeProxyReplacement", true)
		set("k8sServiceHost", host)
		set("k8sServicePort", port)
	case word == "partial" || word == "probe":
		r.warn(replacement, "Cilium no longer has the mode %s, so it does not replace kube-proxy", word).instead("Set it to true or false.")
	case !isBool && word != "disabled" && word != "":
		r.refuse(replacement, "must be true or false")
	}

	if mode := r.Text("cilium_tunnel_mode"); mode == "disabled" {
		set("routingMode", "native")
		for _, f := range t.families() {
			// Cilium does not start in native mode without knowing what not to masquerade.
			if r.Text("cilium_native_routing_cidr"+f.suffix) == "" {
				set(strings.ToLower(f.name)+"NativeRoutingCIDR", r.Text(f.pods))
			}
		}
	} else if r.given("cilium_tunnel_mode") {
		set("tunnelProtocol", mode)
	}
	if r.On("cilium_auto_direct_node_routes") && r.Text("cilium_tunnel_mode") != "disabled" {
		r.refuse("cilium_auto_direct_node_routes", "Cilium does not start with this and a tunnel").instead("Set cilium_tunnel_mode: disabled.")
	}
	for _, f := range t.families() {
		if pool := "cilium_pool_cidr" + f.suffix; r.Text(pool) != "" {
			set("ipam.operator.clusterPool"+f.name+"PodCIDRList", []string{r.Text(pool)})
			r.checkPool(f, pool, "cilium_pool_mask_size"+f.suffix, 0, r.prefix(pool).Addr().BitLen())
		}
	}
	if r.given("cilium_enable_portmap") {
		set("cni.chainingMode", map[bool]string{true: "portmap", false: "none"}[r.On("cilium_enable_portmap")])
	}
	if r.On("cilium_enable_hubble_ui") && !r.On("cilium_enable_hubble") {
		r.refuse("cilium_enable_hubble_ui", "needs cilium_enable_hubble: true")
	}
	if name := r.Text("cilium_cluster_name"); r.number("cilium_cluster_id") != 0 && (name == "" || name == "default") {
		r.refuse("cilium_cluster_id", "Cilium's chart takes an ID only beside a name").instead("Set cilium_cluster_name.")
	}
	if r.On("enable_nodelocaldns") && table.CiliumReplacesKubeProxy(r) {
		set("localRedirectPolicy", true)
	}
	if t.cluster.Network.Multus {
		// Also where it is the chart's default, since an upgrade writes the values before it brings the chart.
		if set("cni.exclusive", false); r.given("cilium_cni_exclusive") && r.On("cilium_cni_exclusive") {
			r.refuse("cilium_cni_exclusive", "Cilium would set Multus's configuration aside on every node").instead("Remove the variable.")
		}
	}
	t.readCiliumKey()
	t.readCiliumObjects()
	t.all[table.CiliumChart] = merged(t.all[table.CiliumChart], r.mapping("cilium_extra_values"))
}

func (t *translator) readCiliumKey() {
	r := t.shared
	if r.Text("cilium_encryption_type") != "ipsec" || !r.require("cilium_encryption_enabled", "cilium_ipsec_key") {
		return
	}
	if _, err := base64.StdEncoding.DecodeString(r.Text("cilium_ipsec_key")); err != nil {
		r.refuse("cilium_ipsec_key", "must be base64, as in Kubespray")
	}
	t.addManifest("cilium-ipsec-keys",
		object("v1", "Secret", systemNamespace, "cilium-ipsec-keys", tree{"data": tree{"keys": r.Text("cilium_ipsec_key")}}))
}

// readCiliumObjects writes a file of their own: RKE2 tries it again until the chart has brought their definitions.
func (t *translator) readCiliumObjects() {
	r := t.shared
	apiVersion := "cilium.io/v2alpha1"
	if cilium118Since.Has(t.version) {
		apiVersion = "cilium.io/v2"
	}
	var objects []any
	for _, e := range r.entriesOf("cilium_loadbalancer_ip_pools", "name", "cidrs", "ranges") {
		var blocks []tree
		for _, cidr := range e.words("cidrs") {
			blocks = append(blocks, tree{"cidr": e.child("cidrs", tree{"cidr": cidr}, nil).text("cidr", table.CIDR)})
		}
		for _, span := range e.entries("ranges", "start", "stop") {
			span.require("start")
			start := span.text("start", table.Address)
			blocks = append(blocks, tree{"start": start, "stop": cmp.Or(span.text("stop", table.Address), start)})
		}
		e.require("name")
		objects = append(objects,
			object(apiVersion, "CiliumLoadBalancerIPPool", "", e.text("name", table.Text), tree{"spec": tree{"blocks": blocks}}))
	}
	for _, kind := range [][3]string{
		{"cilium_bgp_cluster_configs", apiVersion, "CiliumBGPClusterConfig"},
		{"cilium_bgp_peer_configs", apiVersion, "CiliumBGPPeerConfig"},
		{"cilium_bgp_advertisements", apiVersion, "CiliumBGPAdvertisement"},
		{"cilium_bgp_node_config_overrides", apiVersion, "CiliumBGPNodeConfigOverride"},
		{"cilium_bgp_peering_policies", "cilium.io/v2alpha1", "CiliumBGPPeeringPolicy"},
	} {
		for _, e := range r.entriesOf(kind[0], "name", "labels", "spec") {
			e.require("name", "spec")
			fields := tree{"spec": e.entry("spec").fields}
			if labels := e.entry("labels").texts(); labels != nil {
				fields["metadata"] = tree{"labels": labels}
			}
			objects = append(objects, object(kind[1], kind[2], "", e.text("name", table.Text), fields))
		}
	}
	if r.given("cilium_bgp_peering_policies") && !t.version.IsZero() && cilium119Since.Has(t.version) {
		r.refuse("cilium_bgp_peering_policies", "%s has Cilium 1.19 or later, which has no CiliumBGPPeeringPolicy", t.version).
			instead("Use cilium_bgp_cluster_configs.")
	}
	if objects != nil {
		t.addManifest("cilium-objects", objects...)
	}
}
