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
	workload := kubeVIPWorkload{r.Text("kube_vip_image_repo") + ":" + tag, fromPod, r.Text("kube_vip_lb_fwdmethod") == "masquerade"}
	t.addManifest(kubeVIP, append(kubeVIPAccess(), t.kubeVIPDaemonSets(readers, workload)...)...)
}

// kubeVIPDaemonSets gives each host whose interfaces or BGP source differ from the first one's a DaemonSet of its own.
func (t *translator) kubeVIPDaemonSets(readers []*reader, w kubeVIPWorkload) []any {
	valuesOn := func(r *reader) tree {
		own := settings{}
		own.direct(r, false, func(sink table.Sink) bool { return sink == table.KubeVIP })
		return merged(t.all[table.KubeVIP], own[table.KubeVIP])
	}
	var others []string
	var sets []any
	usual := valuesOn(t.shared)
	for i, node := range t.cluster.Nodes {
		if !node.Role.ControlPlane {
			continue
		}
		if values := valuesOn(readers[i]); !sameValue(values, usual) {
			labels := tree{"app.kubernetes.io/name": kubeVIP + "-host", "app.kubernetes.io/instance": node.Name}
			others, sets = append(others, node.Name), append(sets, w.daemonSet(kubeVIP+"-"+node.Name, labels, values, "In", node.Name))
		}
	}
	return append([]any{w.daemonSet(kubeVIP, tree{"app.kubernetes.io/name": kubeVIP}, usual, "NotIn", others...)}, sets...)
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

// kubeVIPWorkload is what all of kube-vip's pods share.
type kubeVIPWorkload struct {
	image string
	// fromPod holds the variables that take a field of the pod.
	fromPod    map[string]string
	privileged bool
}

// daemonSet runs on the control plane nodes that are In, or NotIn, those given.
func (w kubeVIPWorkload) daemonSet(name string, labels, values tree, operator string, nodes ...string) tree {
	var env []tree
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, tree{"name": name, "value": flagText(values[name])})
	}
	for _, name := range slices.Sorted(maps.Keys(w.fromPod)) {
		env = append(env, tree{"name": name, "valueFrom": tree{"fieldRef": tree{"fieldPath": w.fromPod[name]}}})
	}
	// The local API server, so that the address comes up without kube-proxy and before the network plugin.
	env = append(env, tree{"name": "KUBERNETES_SERVICE_HOST", "value": "localhost"},
		tree{"name": "KUBERNETES_SERVICE_PORT", "value": strconv.Itoa(rke2.APIPort)})

	security := tree{"capabilities": tree{"add": []string{"NET_ADMIN", "NET_RAW"}, "drop": []string{"ALL"}}}
	if w.privileged {
		security = tree{"privileged": true}
	}
	pod := tree{
		"serviceAccountName": kubeVIP,
		"hostNetwork":        true,
		"priorityClassName":  "system-node-critical",
		"nodeSelector":       tree{rke2.ControlPlaneLabel: "true"},
		"tolerations":        []tree{{"operator": "Exists"}},
		"containers":         []tree{{"name": kubeVIP, "image": w.image, "args": []string{"manager"}, "env": env, "securityContext": security}},
	}
	if len(nodes) > 0 {
		term := tree{"matchExpressions": []tree{{"key": "kubernetes.io/hostname", "operator": operator, "values": nodes}}}
		pod["affinity"] = tree{"nodeAffinity": tree{"requiredDuringSchedulingIgnoredDuringExecution": tree{"nodeSelectorTerms": []tree{term}}}}
	}
	return object("apps/v1", "DaemonSet", systemNamespace, name, tree{"spec": tree{
		"selector": tree{"matchLabels": labels}, "template": tree{"metadata": tree{"labels": labels}, "spec": pod},
	}})
}

func kubeVIPAccess() []any {
	rule := func(group, resources, verbs string) tree {
		return tree{"apiGroups": []string{group}, "resources": strings.Fields(resources), "verbs": strings.Fields(verbs)}
	}
	const rbac = "rbac.authorization.k8s.io"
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
	}
}
