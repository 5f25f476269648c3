package table

import (
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/spec"
)

// Tag is the answer for some of Kubespray's tags.
type Tag struct {
	Names []string
	Class Class
	// Steps are what the tag selects. A tag that is accepted and has none names what every run does.
	Steps []spec.Step
	// Part says that the tag names only a part of its steps, so it cannot be skipped alone.
	Part bool
	// Effect says what the tag reaches, or why it reaches nothing.
	Effect string
}

func whole(class Class, names, effect string, steps ...spec.Step) Tag {
	return Tag{Names: strings.Fields(names), Class: class, Steps: steps, Effect: effect}
}

func part(class Class, names, effect string, steps ...spec.Step) Tag {
	tag := whole(class, names, effect, steps...)
	tag.Part = true
	return tag
}

const (
	servers   = spec.StepServerConfig
	agents    = spec.StepNodeConfig
	manifests = spec.StepManifests

	thatAddon = "That add-on."
)

// Tags answers for every tag of Kubespray's.
var Tags = []Tag{
	whole(Supported, "facts asserts check always", "Facts are gathered and checks are made in every run."),
	whole(Adapter, "bastion", "The jump host is used in every run."),
	whole(Adapter, "preinstall", "Host preparation: packages, swap, modules, sysctl, SELinux, time and host name.", spec.StepPrepare),
	part(Adapter, "bootstrap_os bootstrap-os system-packages", "Host preparation, which is one step.", spec.StepPrepare),
	whole(Adapter, "download", "Stages the RKE2 release, and restarts nothing.", spec.StepDownload),
	part(Adapter, "upload upgrade", "Stages the RKE2 release. It is not the rolling upgrade.", spec.StepDownload),
	whole(Adapter, "control-plane master", "The servers' configuration, with a rolling restart.", servers),
	part(Adapter, "kube-apiserver kube-controller-manager k8s-pre-upgrade",
		"The servers' configuration: RKE2 runs the control plane as one unit.", servers),
	part(Conditional, "etcd etcd_metrics", "The servers' configuration. Premise: embedded etcd, never installed or upgraded alone.", servers),
	whole(Adapter, "node", "Every node's configuration, and the join.", servers, agents),
	part(Adapter, "kubelet kube-proxy kubeadm kubeadm_token container-engine containerd resolvconf",
		"Every node's configuration: RKE2 runs the kubelet, kube-proxy and containerd as one unit.", servers, agents),
	part(Adapter, "nginx haproxy", "The API endpoint: the servers' names and the address that nodes join through.", servers, agents),
	part(Adapter, "kube-vip", "The servers' names, and kube-vip's manifest.", servers, manifests),
	whole(Supported, "node-label", "Labels and taints, through the API.", spec.StepLabels),
	part(Adapter, "node-taint", "Labels and taints, which are one step.", spec.StepLabels),
	whole(Adapter, "client kubectl localhost", "The kubeconfig and kubectl in artifacts_dir.", spec.StepKubeconfig),
	whole(Adapter, "apps", "Every chart configuration, manifest and add-on.", append([]spec.Step{manifests}, spec.AddonSteps...)...),
	whole(Adapter, "cert-manager", thatAddon, spec.StepCertManager),
	whole(Adapter, "metallb", "That add-on, and its pools.", spec.StepMetalLB),
	whole(Adapter, "argocd", thatAddon, spec.StepArgoCD),
	whole(Adapter, "local-path-provisioner external-provisioner", "The add-on local-path-provisioner.", spec.StepLocalPath),
	whole(Adapter, "gateway_api", thatAddon, spec.StepGatewayAPI),
	whole(Adapter, "node_feature_discovery", thatAddon, spec.StepNodeFeatures),
	whole(Adapter, "prometheus_operator_crds", thatAddon, spec.StepPrometheusCRDs),
	part(Adapter, "helm", "Host preparation, which installs the helm client.", spec.StepPrepare),
	part(Adapter, "network cni calico cilium flannel canal multus custom_cni policy-controller",
		"The chart configurations and manifests, which are one step.", manifests),
	part(Adapter, "coredns nodelocaldns ingress-controller metrics_server snapshot snapshots snapshot-controller",
		"The chart configurations. Turning a bundled chart on or off also needs control-plane.", manifests),
	part(Conditional, "external-cloud-controller external-vsphere vsphere-csi-driver csi-driver cloud-provider",
		"The chart configurations. Premise: vSphere, whose charts RKE2 bundles.", manifests),
	whole(Supported, "pre-upgrade", "Cordons and drains a node before its upgrade.", spec.StepDrain),
	whole(Supported, "post-upgrade", "Uncordons a node after its upgrade.", spec.StepUncordon),
	whole(Supported, "pre-remove", "Drains a node that is leaving.", spec.StepRemovalDrain),
	whole(Supported, "post-remove", "Deletes the Node.", spec.StepDeleteNode),
	whole(Adapter, "reset", "Uninstalls RKE2.", spec.StepReset),
	part(Unsupported, "services files mounts iptables ip6tables dns", "RKE2 uninstalls with one script, which runs whole.", spec.StepReset),
	whole(Unsupported, "cluster-roles netchecker registry local-volume-provisioner kubelet-csr-approver scheduler_plugins", notInstalled),
	whole(Unsupported,
		"external-openstack external-hcloud external-huaweicloud external-oci oci gce aws-ebs-csi-driver azure-csi-driver cinder-csi-driver "+
			"gcp-pd-csi-driver upcloud-csi-driver ingress_alb persistent_volumes persistent_volumes_aws_ebs_csi persistent_volumes_azure_csi "+
			"persistent_volumes_cinder_csi persistent_volumes_gcp_pd_csi persistent_volumes_openstack persistent_volumes_upcloud_csi",
		"RKE2 does not bundle it. "+vendorChart),
	whole(Unsupported, "docker crio crun youki gvisor kata-containers container-runtimes container_engine_accelerator nvidia_gpu "+
		"reset_containerd reset_crio validate-container-engine", embeddedRuntime),
	whole(Unsupported, "kube-ovn kube-router annotate macvlan calico_rr weave", "RKE2 does not bundle it; custom_cni brings any plugin."),
	whole(Unsupported, "etcd-secrets node-webhook", "RKE2 owns the certificates and the nodes' permissions."),
	whole(Unsupported, "etcdctl etcdutl etchosts win_nodes init system-upgrade system-upgrade-apt system-upgrade-yum",
		"drover has no such step."),
}

// LookupTag answers for a tag, or returns nil.
func LookupTag(name string) *Tag {
	if i := slices.IndexFunc(Tags, func(t Tag) bool { return slices.Contains(t.Names, name) }); i >= 0 {
		return &Tags[i]
	}
	return nil
}
