package table

const (
	vendorChart  = "List the vendor's chart in rke2_addons."
	notInstalled = "drover does not install this add-on."
	installIt    = "List its chart or manifests in rke2_addons."
)

func cloud(patterns string, names ...string) Row {
	return ignored(patterns, "It configures a cloud controller that RKE2 does not bundle.").when(is("external_cloud_provider", names...))
}

func vCenter(key string) Target {
	return VSphereCPIChart.target("vCenter." + key)
}

var addonSections = []section{
	{topic: "Bundled add-ons", rows: []Row{
		conditional("ingress_nginx_enabled", Bool,
			"config.yaml: ingress-controller; false means none. Premise: RKE2 up to v1.36, the last with ingress-nginx."),
		supported("metrics_server_enabled", Bool, "False disables rke2-metrics-server."),
		supported("csi_snapshot_controller_enabled", Bool, "False disables rke2-snapshot-controller and its CRDs."),
		refused("snapshot_classes snapshot_controller_*", "RKE2's chart fixes it.", "Give rke2-snapshot-controller values with chart_config.").
			when(on("csi_snapshot_controller_enabled")),
	}},
	{topic: "Bundled add-ons", when: all(IngressNginx), rows: []Row{
		direct("ingress_nginx_host_network", Bool, ingress("controller.hostNetwork")),
		direct("ingress_nginx_nodeselector", Map, ingress("controller.nodeSelector")),
		direct("ingress_nginx_tolerations", List, ingress("controller.tolerations")),
		direct("ingress_nginx_configmap", Map, ingress("controller.config")),
		direct("ingress_nginx_configmap_tcp_services", Map, ingress("tcp")),
		direct("ingress_nginx_configmap_udp_services", Map, ingress("udp")),
		direct("ingress_nginx_insecure_port", Int, ingress("controller.hostPort.ports.http")),
		direct("ingress_nginx_secure_port", Int, ingress("controller.hostPort.ports.https")),
		direct("ingress_nginx_class", Text, ingress("controller.ingressClassResource.name"), ingress("controller.ingressClass")),
		direct("ingress_nginx_default", Bool, ingress("controller.ingressClassResource.default")),
		direct("ingress_nginx_without_class", Bool, ingress("controller.watchIngressWithoutClass")),
		direct("ingress_nginx_webhook_enabled", Bool, ingress("controller.admissionWebhooks.enabled")),
		direct("ingress_nginx_termination_grace_period_seconds", Int, ingress("controller.terminationGracePeriodSeconds")),
		adapter("ingress_nginx_service_type", Text, "rke2-ingress-nginx: controller.service, which is left out with the host's network."),
		direct("ingress_nginx_service_annotations", Map, ingress("controller.service.annotations")),
		direct("ingress_nginx_service_nodeport_http", Int, ingress("controller.service.nodePorts.http")),
		direct("ingress_nginx_service_nodeport_https", Int, ingress("controller.service.nodePorts.https")),
		adapter("ingress_nginx_extra_args", Words, "rke2-ingress-nginx: controller.extraArgs"),
		adapter("ingress_publish_status_address", Text, "rke2-ingress-nginx: publish-status-address in controller.extraArgs."),
		refused("ingress_nginx_namespace", "RKE2's ingress-nginx runs in kube-system.", "Remove the variable.").choices("kube-system"),
		refused("ingress_nginx_*", "drover has no chart value for it.", "Remove the variable."),
	}},
	{topic: "Bundled add-ons", when: all(on("metrics_server_enabled")), rows: []Row{
		direct("metrics_server_replicas", Int, metrics("replicas")),
		direct("metrics_server_host_network", Bool, metrics("hostNetwork.enabled")).as(Adapter, "True also moves the port off 10250."),
		direct("metrics_server_container_port", Int, metrics("containerPort")),
		adapter("metrics_server_metric_resolution", Duration, "rke2-metrics-server: args"),
		adapter("metrics_server_kubelet_preferred_address_types", Text, "rke2-metrics-server: args"),
		met("metrics_server_kubelet_insecure_tls", "RKE2 signs the kubelets' certificates, so they are verified."),
		direct("metrics_server_nodeselector", Map, metrics("nodeSelector")),
		direct("metrics_server_extra_affinity", Map, metrics("affinity")),
		supported("metrics_server_extra_tolerations", List, "rke2-metrics-server: tolerations, beside one for the control plane."),
		direct("metrics_server_limits_cpu", Quantity, metrics("resources.limits.cpu")),
		direct("metrics_server_limits_memory", Quantity, metrics("resources.limits.memory")),
		direct("metrics_server_requests_cpu", Quantity, metrics("resources.requests.cpu")),
		direct("metrics_server_requests_memory", Quantity, metrics("resources.requests.memory")),
		refused("metrics_server_*", "RKE2's chart fixes it.", "Remove the variable."),
	}},
	{topic: "Cloud providers", rows: []Row{
		conditional("cloud_provider", Text,
			"config.yaml: cloud-provider-name. Premise: a cloud controller gets deployed, or nodes keep their uninitialized taint.").
			choices("external").instead("Kubernetes has no in-tree providers any more: use external, with external_cloud_provider."),
		conditional("external_cloud_provider", Text, "vsphere turns on RKE2's vSphere charts; manual leaves the controller to you.").
			choices("manual vsphere").when(is("cloud_provider", "external")).
			instead("RKE2 bundles no other controller: use manual, and the vendor's chart with bootstrap: true."),
		cloud("external_openstack_* openstack_*", "openstack"),
		cloud("external_hcloud_*", "hcloud"),
		cloud("external_oracle_* oci_*", "oci"),
		cloud("external_huawei*", "huaweicloud"),
		ignored("azure_*", "It configures an in-tree provider.").when(is("cloud_provider", "azure")),
		ignored("vsphere_*", "It configures an in-tree provider.").when(is("cloud_provider", "vsphere")),
		refused("cinder_csi_enabled aws_ebs_csi_enabled azure_csi_enabled gcp_pd_csi_enabled upcloud_csi_enabled persistent_volumes_enabled "+
			"volume_cross_zone_attachment",
			"RKE2 bundles neither this storage driver nor its classes.", vendorChart),
		goesWith("cinder_*", "cinder_csi_enabled"),
		ignored("csi_*", "It serves the storage drivers that Kubespray installs, each of which has its own answer."),
		goesWith("aws_ebs_* restrict_az_provisioning", "aws_ebs_csi_enabled"),
		goesWith("azure_csi_* storage_account_type", "azure_csi_enabled"),
		goesWith("gcp_pd_*", "gcp_pd_csi_enabled"),
		goesWith("upcloud_*", "upcloud_csi_enabled"),
		goesWith("storage_classes expand_persistent_volumes", "persistent_volumes_enabled"),
	}},
	{topic: "Cloud providers", when: all(is("external_cloud_provider", "vsphere")), rows: []Row{
		direct("external_vsphere_vcenter_ip", Host, vCenter("host")),
		direct("external_vsphere_vcenter_port", Int, vCenter("port")),
		direct("external_vsphere_user", Text, vCenter("username")),
		direct("external_vsphere_password", Text, vCenter("password")).secret(),
		direct("external_vsphere_datacenter", Text, vCenter("datacenters")),
		direct("external_vsphere_insecure", Bool, vCenter("insecureFlag")).always(),
		conditional("vsphere_csi_enabled", Bool, "rancher-vsphere-csi gets the same vCenter; false disables it."),
		direct("external_vsphere_kubernetes_cluster_id", Text,
			VSphereCSIChart.target("vCenter.clusterId")).always().when(on("vsphere_csi_enabled")),
		refused("external_vsphere_*", "RKE2's vSphere charts fix it.", "Remove the variable."),
		refused("vsphere_csi_*", "RKE2's vSphere charts fix it.", "Remove the variable.").when(on("vsphere_csi_enabled")),
	}},
	{topic: "Other add-ons", rows: []Row{
		warned("dashboard_enabled krew_enabled deploy_netchecker cephfs_provisioner_enabled rbd_provisioner_enabled",
			"Kubespray has retired this add-on, and drover does not install it.", installIt),
		goesWith("dashboard_*", "dashboard_enabled"),
		goesWith("krew_*", "krew_enabled"),
		goesWith("netcheck*", "deploy_netchecker"),
		goesWith("cephfs_provisioner_*", "cephfs_provisioner_enabled"),
		goesWith("rbd_provisioner_*", "rbd_provisioner_enabled"),
		refused("registry_enabled local_volume_provisioner_enabled ingress_alb_enabled scheduler_plugins_enabled",
			"RKE2 does not bundle this add-on.", installIt),
		goesWith("registry_*", "registry_enabled"),
		goesWith("local_volume_provisioner_*", "local_volume_provisioner_enabled"),
		goesWith("alb_ingress_*", "ingress_alb_enabled"),
		goesWith("scheduler_plugins_*", "scheduler_plugins_enabled"),
		refused("podsecuritypolicy_enabled", "Kubernetes has no PodSecurityPolicy any more.",
			"Use kube_pod_security_use_default, or rke2_profile: cis."),
		goesWith("podsecuritypolicy_*", "podsecuritypolicy_enabled"),
	}},
}
