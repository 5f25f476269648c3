package table

import (
	"path"

	"github.com/drover-rke2/drover/internal/addon"
)

// The sinks of the catalogue's charts are named as their add-ons.
const (
	certManagerChart  Sink = addon.CertManager
	metalLBChart      Sink = addon.MetalLB
	localPathChart    Sink = addon.LocalPath
	nodeFeaturesChart Sink = addon.NodeFeatures
)

// catalogueSinks take a tree of values, as ChartSinks do.
var catalogueSinks = []Sink{certManagerChart, metalLBChart, localPathChart, nodeFeaturesChart}

// HelmVersion is the client that helm_enabled installs by default.
const HelmVersion = "3.18.4"

const catalogueTopic = "Add-ons from the catalogue"

func installs(name, entry string) Row {
	chart, _ := addon.Catalogue(entry)
	return adapter(name, Bool, "The add-on "+entry+": the chart "+path.Base(chart.Name)+" "+chart.Version+".")
}

func chartNamespace(name string) Row { return supported(name, Text, "The release's namespace.") }

func chartVersion(name string) Row {
	return adapter(name, Version, "The chart's version. Unset, it is the catalogue's and not Kubespray's.")
}

func noChartValue(patterns, addon string) Row {
	return warned(patterns, "drover maps it to no value of the chart.", "Give the chart values with an entry "+addon+" in rke2_addons.")
}

// everyCertManagerPart sets a key for the controller, and for the other Pods of the chart.
func everyCertManagerPart(key string) []Target {
	c := certManagerChart.target
	return []Target{c(key), c("webhook." + key), c("cainjector." + key), c("startupapicheck." + key)}
}

var catalogueSections = []section{
	{topic: catalogueTopic, rows: []Row{
		installs("cert_manager_enabled", addon.CertManager),
		installs("metallb_enabled", addon.MetalLB),
		installs("argocd_enabled", addon.ArgoCD),
		installs("local_path_provisioner_enabled", addon.LocalPath),
		installs("node_feature_discovery_enabled", addon.NodeFeatures),
		installs("prometheus_operator_crds_enabled", addon.PrometheusCRDs),
		adapter("gateway_api_enabled", Bool,
			"The add-on gateway-api: the CRDs v1.5.1, and no controller. With RKE2's Traefik there is none, since that brings the CRDs."),
		adapter("helm_enabled", Bool, "The helm client on the control plane hosts. RKE2's Helm controller does not need it."),
	}},
	{topic: catalogueTopic, when: all(on("cert_manager_enabled")), rows: []Row{
		chartNamespace("cert_manager_namespace"),
		chartVersion("cert_manager_version"),
		direct("cert_manager_tolerations", List, everyCertManagerPart("tolerations")...),
		direct("cert_manager_nodeselector", Map, everyCertManagerPart("nodeSelector")...),
		direct("cert_manager_affinity", Map, everyCertManagerPart("affinity")...),
		direct("cert_manager_controller_extra_args", Words, certManagerChart.target("extraArgs")),
		direct("cert_manager_dns_policy", Text, certManagerChart.target("podDnsPolicy")),
		direct("cert_manager_dns_config", Map, certManagerChart.target("podDnsConfig")),
		direct("cert_manager_leader_election_namespace", Text, certManagerChart.target("global.leaderElection.namespace")),
		direct("cert_manager_controller_image_repo", Text, certManagerChart.target("image.repository")),
		direct("cert_manager_webhook_image_repo", Text, certManagerChart.target("webhook.image.repository")),
		direct("cert_manager_cainjector_image_repo", Text, certManagerChart.target("cainjector.image.repository")),
		adapter("cert_manager_http_proxy cert_manager_https_proxy cert_manager_no_proxy", Text,
			"cert-manager: the value of that name. It does not follow the hosts' proxy."),
		supported("cert_manager_trusted_internal_ca", Block, "A ConfigMap that the controller mounts among its trusted certificates."),
		noChartValue("cert_manager_*", addon.CertManager),
	}},
	{topic: catalogueTopic, when: all(on("metallb_enabled")), rows: []Row{
		chartNamespace("metallb_namespace"),
		chartVersion("metallb_version"),
		adapter("metallb_config", Map, "The add-on metallb-pools: IPAddressPool, L2Advertisement, BGPPeer, BGPAdvertisement and Community."),
		adapter("metallb_ip_range", Words, olderMetalLB),
		adapter("metallb_protocol", Text, olderMetalLB).choices("layer2 bgp"),
		adapter("metallb_pool_name", Text, olderMetalLB),
		adapter("metallb_auto_assign metallb_avoid_buggy_ips", Bool, olderMetalLB),
		adapter("metallb_additional_address_pools", Map, olderMetalLB),
		adapter("metallb_peers", List, olderMetalLB),
		direct("metallb_speaker_enabled", Bool, metalLBChart.target("speaker.enabled")),
		direct("metallb_log_level", Text, metalLBChart.target("controller.logLevel"), metalLBChart.target("speaker.logLevel")),
		direct("metallb_loadbalancer_class", Text, metalLBChart.target("loadBalancerClass")),
		direct("metallb_port", Int, metalLBChart.target("prometheus.metricsPort")),
		direct("metallb_memberlist_port", Int, metalLBChart.target("speaker.memberlist.mlBindPort")),
		direct("metallb_controller_nodeselector", Map, metalLBChart.target("controller.nodeSelector")),
		direct("metallb_controller_tolerations", List, metalLBChart.target("controller.tolerations")),
		direct("metallb_controller_image_repo", Text, metalLBChart.target("controller.image.repository")),
		direct("metallb_speaker_nodeselector", Map, metalLBChart.target("speaker.nodeSelector")),
		direct("metallb_speaker_tolerations", List, metalLBChart.target("speaker.tolerations")),
		direct("metallb_speaker_image_repo", Text, metalLBChart.target("speaker.image.repository")),
		noChartValue("metallb_* matallb_*", addon.MetalLB),
	}},
	{topic: catalogueTopic, when: all(on("argocd_enabled")), rows: []Row{
		chartNamespace("argocd_namespace"),
		supported("argocd_admin_password", Text, "Its bcrypt hash goes into the chart's values.").secret(),
		warned("argocd_version", "Argo CD's version is that of its chart.", "Set the chart's version with an entry argocd in rke2_addons."),
		noChartValue("argocd_*", addon.ArgoCD),
	}},
	{topic: catalogueTopic, when: all(on("local_path_provisioner_enabled")), rows: []Row{
		chartNamespace("local_path_provisioner_namespace"),
		supported("local_path_provisioner_claim_root", Path, "local-path-provisioner: nodePathMap"),
		direct("local_path_provisioner_storage_class", Text, localPathChart.target("storageClass.name")),
		direct("local_path_provisioner_reclaim_policy", Text, localPathChart.target("storageClass.reclaimPolicy")).choices("Delete Retain"),
		direct("local_path_provisioner_is_default_storageclass", Bool, localPathChart.target("storageClass.defaultClass")).always(),
		direct("local_path_provisioner_debug", Bool, localPathChart.target("debug")),
		direct("local_path_provisioner_resources", Map, localPathChart.target("resources")),
		direct("local_path_provisioner_image_repo", Text, localPathChart.target("image.repository")),
		direct("local_path_provisioner_image_tag", Text, localPathChart.target("image.tag")),
		direct("local_path_provisioner_helper_image_repo", Text, localPathChart.target("helperImage.repository")),
		direct("local_path_provisioner_helper_image_tag", Text, localPathChart.target("helperImage.tag")),
		noChartValue("local_path_provisioner_*", addon.LocalPath),
	}},
	{topic: catalogueTopic, when: all(on("gateway_api_enabled")), rows: []Row{
		adapter("gateway_api_channel", Text, "experimental adds that channel's kinds, not its fields.").choices("standard experimental"),
		adapter("gateway_api_experimental_channel", Bool, "The older spelling of gateway_api_channel: experimental."),
		warned("gateway_api_*", "The catalogue has the CRDs v1.5.1.", "For others, list their file in rke2_addons.").choices("1.5.1 v1.5.1"),
	}},
	{topic: catalogueTopic, when: all(on("node_feature_discovery_enabled")), rows: []Row{
		chartNamespace("node_feature_discovery_namespace"),
		direct("node_feature_discovery_master_replicas", Int, nodeFeaturesChart.target("master.replicaCount")),
		direct("node_feature_discovery_master_config", Map, nodeFeaturesChart.target("master.config")),
		direct("node_feature_discovery_master_instance", Text, nodeFeaturesChart.target("master.instance")),
		direct("node_feature_discovery_worker_config", Map, nodeFeaturesChart.target("worker.config")),
		direct("node_feature_discovery_worker_tolerations", List, nodeFeaturesChart.target("worker.tolerations")),
		direct("node_feature_discovery_gc_replicas", Int, nodeFeaturesChart.target("gc.replicaCount")),
		direct("node_feature_discovery_gc_interval", Duration, nodeFeaturesChart.target("gc.interval")),
		direct("node_feature_discovery_image_repo", Text, nodeFeaturesChart.target("image.repository")),
		noChartValue("node_feature_discovery_*", addon.NodeFeatures),
	}},
	{topic: catalogueTopic, when: all(on("prometheus_operator_crds_enabled")), rows: []Row{
		noChartValue("prometheus_operator_*", addon.PrometheusCRDs),
	}},
	{topic: catalogueTopic, when: all(on("helm_enabled")), rows: []Row{
		supported("helm_version", Version, "The client's version; unset, "+HelmVersion+"."),
		supported("helm_download_url", URL, "Where the client's archive is downloaded from."),
		supported("helm_archive_checksum", Text, "The archive's SHA-256. Unset, it is read from the .sha256sum file beside the archive."),
		ignored("helm_*", "drover installs the client, and nothing else of Helm."),
	}},
}

const olderMetalLB = "The spelling of metallb_config up to Kubespray 2.21; it counts if metallb_ip_range is set and metallb_config is not."
