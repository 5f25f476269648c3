package contract

import (
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

const calicoBPFSince rke2.Since = "v1.33.8 v1.34.4 v1.35.1"

var featureOverrides = regexp.MustCompile(`^([-\w]+=(true|false)?(,|$))*$`)

func (t *translator) readCalico() {
	r := t.shared
	set := func(key string, data any) { t.all.set(table.CalicoChart, key, data) }
	const network = "installation.calicoNetwork."
	var pools []tree
	needsBGP := false
	for _, f := range t.families() {
		pool := t.calicoPool(f)
		pools = append(pools, pool)
		needsBGP = needsBGP || !strings.HasPrefix(flagText(pool["encapsulation"]), "VXLAN")
		if f.v4 {
			set(network+"nodeAddressAutodetectionV4", r.calicoDetection("calico_ip_auto_method"))
		} else {
			set(network+"nodeAddressAutodetectionV6", r.calicoDetection("calico_ip6_auto_method"))
		}
	}
	set(network+"ipPools", pools)
	// Up to Kubespray 2.18 the backend was bird, so older inventories choose IP-in-IP without naming it.
	backend := r.Text("calico_network_backend")
	if needsBGP && backend == "vxlan" && r.given("calico_network_backend") {
		r.refuse("calico_network_backend", "without VXLAN, Calico needs BGP to spread its routes").
			instead("Choose bird, or set calico_vxlan_mode: Always.")
	}
	set(network+"bgp", enabled(backend == "bird" || needsBGP && backend != "none"))

	resources := settings{}
	for suffix, key := range map[string]string{
		"cpu_limit": "limits.cpu", "memory_limit": "limits.memory", "cpu_requests": "requests.cpu", "memory_requests": "requests.memory",
	} {
		if name := "calico_node_" + suffix; r.given(name) && r.Text(name) != "0" {
			resources.set(table.CalicoChart, key, r.Text(name))
		}
	}
	if len(resources) > 0 {
		set("installation.calicoNodeDaemonSet.spec.template.spec.containers",
			[]tree{{"name": "calico-node", "resources": resources[table.CalicoChart]}})
	}
	if !featureOverrides.MatchString(r.Text("calico_feature_detect_override")) {
		r.refuse("calico_feature_detect_override", "must be Name=true or Name=false, with commas and no spaces")
	}
	if r.On("calico_bpf_enabled") {
		t.needRelease(r, "calico_bpf_enabled", "Calico's BPF data plane", calicoBPFSince)
		host, port := localAPI()
		set(network+"linuxDataplane", "BPF")
		set("kubernetesServiceEndpoint", tree{"host": host, "port": port})
	}
}

func enabled(on bool) string {
	if on {
		return "Enabled"
	}
	return "Disabled"
}

func (t *translator) calicoPool(f family) tree {
	r := t.shared
	cidr, blockSize, vxlanName := "calico_pool_cidr"+f.suffix, "calico_pool_blocksize"+f.suffix, "calico_vxlan_mode"+f.suffix
	if f.v4 {
		r.checkPool(f, cidr, blockSize, 20, 32)
	} else {
		r.checkPool(f, cidr, blockSize, 116, 128)
	}
	if pool, pods := r.prefix(cidr), r.prefix(f.pods); pool.IsValid() && pods.IsValid() &&
		(!pods.Contains(pool.Addr()) || pool.Bits() < pods.Bits()) {
		r.refuse(cidr, "must lie within the pod range %s", pods)
	}
	variant := func(kind, mode string) string { return kind + strings.TrimPrefix(mode, "Always") }
	encapsulation := "None"
	ipip, vxlan := r.Text("calico_ipip_mode"), r.Text(vxlanName)
	switch {
	case f.v4 && ipip != "" && ipip != "Never":
		if encapsulation = variant("IPIP", ipip); r.given(vxlanName) && vxlan != "Never" {
			r.refuse("calico_ipip_mode", "a pool has either IP-in-IP or VXLAN, and %s is %s", vxlanName, vxlan).instead("Set either to Never.")
		}
	case vxlan != "" && vxlan != "Never":
		encapsulation = variant("VXLAN", vxlan)
	}
	return tree{
		"name": r.Text("calico_pool_name") + strings.ReplaceAll(f.suffix, "_", "-"), "cidr": r.Text(cidr), "blockSize": r.number(blockSize),
		"encapsulation": encapsulation, "natOutgoing": enabled(r.On("nat_outgoing" + f.suffix)),
	}
}

func (r *reader) calicoDetection(name string) tree {
	switch method, argument, _ := strings.Cut(r.Text(name), "="); {
	case method == "" || method == "kubernetes-internal-ip":
	case method == "first-found":
		return tree{"firstFound": true}
	case method == "interface" && argument != "":
		return tree{"interface": argument}
	case method == "skip-interface" && argument != "":
		return tree{"skipInterface": argument}
	case method == "can-reach" && argument != "" && !strings.Contains(argument, "$("):
		return tree{"canReach": argument}
	case method == "can-reach" && argument == "$(NODEIP)": // Kubespray's own way to follow the node's address
	case method == "cidr" && argument != "":
		return tree{"cidrs": strings.Split(argument, ",")}
	default:
		r.refuse(name, "must be first-found, kubernetes-internal-ip, interface=, skip-interface=, can-reach= or cidr=")
	}
	return tree{"kubernetes": "NodeInternalIP"}
}
