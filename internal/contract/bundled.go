package contract

import (
	"cmp"
	"slices"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// readAddons sees to the charts that RKE2 bundles. As in Kubespray, each is off unless asked for.
func (t *translator) readAddons() {
	r := t.shared
	t.readIngress()
	t.readMetricsServer()
	if !r.On("csi_snapshot_controller_enabled") {
		t.all.add("disable", "rke2-snapshot-controller", "rke2-snapshot-controller-crd")
	}
	// Also for releases without the chart, so that an upgrade does not bring it.
	if !r.On("rke2_telemetry") {
		t.all.add("disable", "rke2-security-responder")
	}
	t.readCloudProvider()
	t.readAdopted()
}

func (t *translator) readIngress() {
	const nginx, own = "ingress-nginx", "rke2_ingress_controller"
	r := t.shared
	controllers := r.Words(own)
	switch {
	case controllers == nil && r.On("ingress_nginx_enabled"):
		controllers = []string{nginx}
	case controllers == nil:
		controllers = []string{"none"}
	case len(controllers) > 1 && slices.Contains(controllers, "none"):
		r.refuse(own, "none cannot stand beside a controller")
	case r.On("ingress_nginx_enabled") && !slices.Contains(controllers, nginx):
		r.refuse(own, "leaves out ingress-nginx, which ingress_nginx_enabled asks for").instead("Keep one of the two.")
	}
	t.all.add("ingress-controller", controllers...)
	if !slices.Contains(controllers, nginx) {
		return
	}
	if t.version.AtLeast(1, 37, 0) {
		r.refuse(r.firstGiven(own, "ingress_nginx_enabled"), "RKE2 has no ingress-nginx after v1.36").
			instead("Set rke2_ingress_controller: traefik.")
	}
	set := func(key string, data any) { t.all.setAny(table.IngressChart, "controller."+key, data) }
	// Who turns it on by Kubespray's name gets Kubespray's defaults.
	asKubespray := r.On("ingress_nginx_enabled")
	if asKubespray && !r.given("ingress_nginx_without_class") {
		set("watchIngressWithoutClass", true)
	}
	if !r.On("ingress_nginx_host_network") && (asKubespray || r.given("ingress_nginx_service_type")) {
		set("service.enabled", true)
		set("service.type", cmp.Or(r.Text("ingress_nginx_service_type"), "LoadBalancer"))
	}
	args := tree{}
	for _, flag := range r.Words("ingress_nginx_extra_args") {
		name, value := rke2.SplitFlag(flag)
		args[name] = value
	}
	if address := r.Text("ingress_publish_status_address"); address != "" {
		args["publish-status-address"] = address
		set("publishService.enabled", false) // the controller refuses both
	}
	set("extraArgs", args)
}

func (t *translator) readMetricsServer() {
	r := t.shared
	if !r.On("metrics_server_enabled") {
		t.all.add("disable", string(table.MetricsServerChart))
		return
	}
	set := func(key string, data any) { t.all.setAny(table.MetricsServerChart, key, data) }
	set("tolerations", append([]any{controlPlaneToleration}, r.list("metrics_server_extra_tolerations")...))
	const kubeletPort, freePort = 10250, 4443
	if r.On("metrics_server_host_network") && r.port("metrics_server_container_port") == kubeletPort {
		set("containerPort", freePort)
	}
	var args []string
	if name := "metrics_server_kubelet_preferred_address_types"; r.given(name) {
		args = append(args, "--kubelet-preferred-address-types="+r.Text(name))
	}
	if name := "metrics_server_metric_resolution"; r.given(name) {
		args = append(args, "--metric-resolution="+r.Text(name))
	}
	set("args", args)
}

func (t *translator) readCloudProvider() {
	r := t.shared
	if r.Text("cloud_provider") != "external" {
		return
	}
	t.all.set(table.Config, "disable-cloud-controller", true)
	if r.Text("external_cloud_provider") != "vsphere" {
		t.all.set(table.Config, "cloud-provider-name", "external")
		if !r.get("external_cloud_provider").bad {
			r.warn("cloud_provider", "drover deploys no cloud controller, and nodes keep their uninitialized taint until you do")
		}
		return
	}
	t.all.set(table.Config, "cloud-provider-name", "rancher-vsphere")
	r.require("external_cloud_provider", "external_vsphere_vcenter_ip", "external_vsphere_user", "external_vsphere_password",
		"external_vsphere_datacenter")
	if !r.On("vsphere_csi_enabled") {
		t.all.add("disable", string(table.VSphereCSIChart))
		return
	}
	// This chart takes the switch as text.
	insecure := tree{"vCenter": tree{"insecureFlag": map[bool]string{true: "1", false: "0"}[r.On("external_vsphere_insecure")]}}
	t.all[table.VSphereCSIChart] = merged(merged(t.all[table.VSphereCPIChart], t.all[table.VSphereCSIChart]), insecure)
}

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
	if slices.Contains(t.cluster.UnmanagedCharts, string(table.CoreDNSChart)) &&
		t.all[table.KubeletArgs]["cluster-dns"] == r.Text("nodelocaldns_ip") {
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
