package contract

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	kubeVIP         = "kube-vip"
	systemNamespace = addon.SystemNamespace
)

// virtualAddress is the address that kube-vip holds for the control plane.
func (t *translator) virtualAddress() string {
	r := t.shared
	return cmp.Or(r.Text("kube_vip_address"), r.Text("rke2_registration_address"),
		r.entryOf("loadbalancer_apiserver").text("address", table.Host))
}

func (t *translator) readKubeVIP(readers []*reader) {
	r := t.shared
	if !r.On("kube_vip_enabled") {
		return
	}
	switchName := r.firstGiven("kube_vip_enabled", "rke2_endpoint")
	set := func(name string, data any) { t.all.setAny(table.KubeVIP, name, data) }
	switch {
	case r.On("kube_vip_controlplane_enabled"):
		if t.virtualAddress() == "" {
			r.require(switchName, "kube_vip_address")
		}
		set("address", t.virtualAddress())
		set("cp_enable", true)
		set("cp_namespace", systemNamespace)
	case !r.On("kube_vip_services_enabled"):
		r.refuse(switchName, "kube-vip would serve nothing").instead("Set kube_vip_controlplane_enabled or kube_vip_services_enabled.")
	}
	if !r.On("kube_vip_arp_enabled") && !r.On("kube_vip_bgp_enabled") {
		r.warn(switchName, "kube-vip announces its addresses by neither ARP nor BGP").instead("Set kube_vip_arp_enabled or kube_vip_bgp_enabled.")
	}
	if r.On("kube_vip_arp_enabled") && r.Text("kube_proxy_mode") == "ipvs" && !r.On("kube_proxy_strict_arp") {
		if r.given("kube_proxy_strict_arp") && r.On("kube_vip_services_enabled") {
			r.assert("kube_proxy_strict_arp", "must be true when kube-vip answers ARP for Services and kube-proxy uses ipvs")
		} else if !r.given("kube_proxy_strict_arp") {
			t.all.set(table.KubeProxyArgs, "ipvs-strict-arp", true)
		}
	}
	address, _ := netip.ParseAddr(t.virtualAddress()) // a name leaves it zero
	for _, node := range t.cluster.Nodes {
		if slices.Contains(node.IPs, address) {
			r.refuse(r.firstGiven("kube_vip_address", switchName), "the virtual address %s is also the address of %s", address, node.Host).
				instead("Choose a free address.")
		}
	}

	tag := cmp.Or(r.Text("kube_vip_image_tag"), "v"+strings.TrimPrefix(r.Text("kube_vip_version"), "v"))
	subnetKey, subnet := "vip_subnet", r.Text("kube_vip_cidr")
	if version, err := rke2.ParseVersion(tag); err == nil && !version.AtLeast(0, 9, 0) {
		subnetKey = "vip_cidr"
	}
	if address.Is6() && !r.given("kube_vip_cidr") {
		subnet = "128"
	}
	set(subnetKey, subnet)
	set("port", rke2.APIPort)
	if r.On("kube_vip_metrics_enabled") {
		set("prometheus_server", ":"+strconv.Itoa(r.port("kube_vip_metrics_port")))
	}
	fromPod := map[string]string{"vip_nodename": "spec.nodeName"}
	if r.On("kube_vip_bgp_enabled") {
		if id := t.routerID(readers); id != "" {
			set("bgp_routerid", id)
		} else {
			fromPod["bgp_routerid"] = "status.hostIP"
		}
	}
	t.addManifest(kubeVIP,
		kubeVIPObjects(r.Text("kube_vip_image_repo")+":"+tag, t.all[table.KubeVIP], fromPod, r.Text("kube_vip_lb_fwdmethod") == "masquerade")...)
}

// routerID returns the one ID of all control plane hosts, or nothing where each takes its own address.
func (t *translator) routerID(readers []*reader) string {
	const name = "kube_vip_bgp_routerid"
	ids, ownAddresses := map[string]bool{}, true
	for i, node := range t.cluster.Nodes {
		if id := readers[i].address(name); node.Role.ControlPlane {
			ids[readers[i].Text(name)] = true
			ownAddresses = ownAddresses && (!id.IsValid() || slices.Contains(node.IPs, id))
		}
	}
	if ownAddresses {
		return ""
	}
	if len(ids) > 1 {
		t.shared.refuse(name, "one DaemonSet cannot give each host an ID other than its own address").instead("Remove the variable.")
	}
	return t.shared.Text(name)
}

func kubeVIPObjects(image string, values tree, fromPod map[string]string, privileged bool) []any {
	var env []tree
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, tree{"name": name, "value": flagText(values[name])})
	}
	for _, name := range slices.Sorted(maps.Keys(fromPod)) {
		env = append(env, tree{"name": name, "valueFrom": tree{"fieldRef": tree{"fieldPath": fromPod[name]}}})
	}
	// The local API server, so that the address comes up without kube-proxy and before the network plugin.
	env = append(env, tree{"name": "KUBERNETES_SERVICE_HOST", "value": "localhost"},
		tree{"name": "KUBERNETES_SERVICE_PORT", "value": strconv.Itoa(rke2.APIPort)})

	security := tree{"capabilities": tree{"add": []string{"NET_ADMIN", "NET_RAW"}, "drop": []string{"ALL"}}}
	if privileged {
		security = tree{"privileged": true}
	}
	rule := func(group, resources, verbs string) tree {
		return tree{"apiGroups": []string{group}, "resources": strings.Fields(resources), "verbs": strings.Fields(verbs)}
	}
	const rbac = "rbac.authorization.k8s.io"
	labels := tree{"app.kubernetes.io/name": kubeVIP}
	return []any{
		object("v1", "ServiceAccount", systemNamespace, kubeVIP, nil),
		object(rbac+"/v1", "ClusterRole", "", kubeVIP, tree{"rules": []tree{
			rule("", "services services/status endpoints", "get list watch update"),
			rule("", "nodes", "get list watch update patch"),
			rule("", "pods", "list"),
			rule("coordination.k8s.io", "leases", "get list watch update create"),
			rule("discovery.k8s.io", "endpointslices", "get list watch update"),
		}}),
		object(rbac+"/v1", "ClusterRoleBinding", "", kubeVIP, tree{
			"roleRef":  tree{"apiGroup": rbac, "kind": "ClusterRole", "name": kubeVIP},
			"subjects": []tree{{"kind": "ServiceAccount", "name": kubeVIP, "namespace": systemNamespace}},
		}),
		object("apps/v1", "DaemonSet", systemNamespace, kubeVIP, tree{"spec": tree{
			"selector": tree{"matchLabels": labels},
			"template": tree{"metadata": tree{"labels": labels}, "spec": tree{
				"serviceAccountName": kubeVIP,
				"hostNetwork":        true,
				"priorityClassName":  "system-node-critical",
				"nodeSelector":       tree{rke2.ControlPlaneLabel: "true"},
				"tolerations":        []tree{{"operator": "Exists"}},
				"containers":         []tree{{"name": kubeVIP, "image": image, "args": []string{"manager"}, "env": env, "securityContext": security}},
			}},
		}}),
	}
}
