package table

import (
	"slices"
	"strings"
)

// Role is the answer for some of Kubespray's roles.
type Role struct {
	Names  []string
	Class  Class
	Effect string
}

func role(class Class, names, effect string) Role { return Role{strings.Fields(names), class, effect} }

func under(folder, names string) string {
	return folder + "/" + strings.Join(strings.Fields(names), " "+folder+"/")
}

// Roles answers for Kubespray's roles. A role that is not listed takes the answer of the folder that holds it.
var Roles = []Role{
	role(Adapter, "kubespray_defaults kubespray-defaults kubernetes-apps/utils",
		"The defaults are built in: an unset variable means what it means in Kubespray, with the exceptions that explain names."),
	role(Supported, "dynamic_groups validate_inventory network_facts",
		"drover derives k8s_cluster, validates the inventory and gathers addresses in every run."),
	role(Adapter, "bastion-ssh-config", "drover jumps through the bastion itself, and writes no SSH config file."),
	role(Adapter, "bootstrap_os bootstrap-os system_packages adduser kubernetes/preinstall",
		"Host preparation: packages, swap, modules, sysctl, SELinux, time and host name. Hosts need no Python."),
	role(Adapter, "download", "Stages one RKE2 release and checks its SHA-256."),
	role(Adapter, "container-engine "+under("container-engine", "containerd containerd-common runc crictl"),
		"RKE2 brings containerd, runc and crictl; drover writes registries.yaml and a containerd template."),
	role(Unsupported, under("container-engine",
		"docker cri-dockerd cri-o crun youki gvisor kata-containers nerdctl skopeo validate-container-engine")+
		" "+under("kubernetes-apps", "container_engine_accelerator container_runtimes"),
		embeddedRuntime+" Install any further runtime or tool yourself."),
	role(Conditional, "etcd etcd_defaults", "RKE2's embedded etcd on the group etcd's hosts. Premise: they may be servers, and so Nodes."),
	role(Unsupported, "etcdctl_etcdutl", "RKE2 ships no etcdctl; drover asks etcd's API itself."),
	role(Adapter, "kubernetes kubernetes/kubeadm kubernetes/kubeadm_common",
		"The RKE2 bootstrap and join: the first server bootstraps the cluster, and the other nodes join on port 9345 with its token."),
	role(Adapter, "kubernetes/control-plane kubernetes/master", "rke2-server, with the components' arguments in config.yaml."),
	role(Adapter, "kubernetes/node", "rke2-agent, or a server's own kubelet, with a drop-in for the kubelet's configuration."),
	role(Adapter, "kubernetes/client", "Saves the admin kubeconfig, and kubectl if asked, in artifacts_dir."),
	role(Supported, "kubernetes/node-label kubernetes/node-taint", "Labels and taints, through the API."),
	role(Unsupported, "kubernetes/tokens", "RKE2 has no static token file."),
	role(Adapter, "network_plugin "+under("network_plugin",
		"calico calico_defaults cilium flannel canal multus cni custom_cni")+" "+under("kubernetes-apps", "network_plugin policy_controller"),
		"RKE2's bundled chart, with its values in a HelmChartConfig; custom_cni becomes manifests or a HelmChart."),
	role(Unsupported, under("network_plugin", "kube-ovn kube-router macvlan weave ovn4nfv calico/rr"),
		"RKE2 does not bundle it; custom_cni brings any plugin."),
	role(Adapter, "kubernetes-apps "+under("kubernetes-apps",
		"ansible metrics_server snapshots ingress_controller ingress_controller/ingress_nginx"),
		"RKE2's bundled charts: CoreDNS with its cache, metrics-server, the snapshot controller and the ingress controller."),
	role(Conditional, under("kubernetes-apps", "external_cloud_controller csi_driver"),
		"Premise: vSphere, whose charts RKE2 bundles. For another provider, install the vendor's chart."),
	role(Adapter, under("kubernetes-apps",
		"argocd metallb gateway_api common_crds node_feature_discovery ingress_controller/cert_manager "+
			"external_provisioner/local_path_provisioner"),
		"An add-on from the catalogue, installed from its chart when its switch is on."),
	role(Adapter, "kubernetes-apps/helm", "Host preparation installs the helm client."),
	role(Unsupported, "helm-apps "+under("kubernetes-apps", "external_provisioner cluster_roles registry "+
		"scheduler_plugins kubelet-csr-approver persistent_volumes ingress_controller/alb_ingress_controller"), notInstalled),
	role(Supported, "upgrade upgrade/pre-upgrade upgrade/post-upgrade", "Cordons and drains a node for its upgrade, then uncordons it."),
	role(Unsupported, "upgrade/system-upgrade", "drover does not patch the operating system."),
	role(Adapter, "remove-node remove_node", "Drains the node, removes its etcd member and deletes its Node."),
	role(Adapter, "reset", "RKE2's uninstall script."),
	role(Conditional, "recover_control_plane", "RKE2's cluster reset. Premise: a surviving etcd member, or a snapshot with its token."),
	role(Unsupported, "win_nodes", "drover manages Linux hosts only."),
}

// LookupRole answers for a role, or returns nil.
func LookupRole(name string) *Role {
	for name = strings.Trim(strings.TrimPrefix(name, "roles/"), "/"); ; {
		if i := slices.IndexFunc(Roles, func(r Role) bool { return slices.Contains(r.Names, name) }); i >= 0 {
			return &Roles[i]
		}
		// The top folders hold too many different roles to answer for an unknown one.
		end := strings.LastIndex(name, "/")
		if end < 0 || slices.Contains([]string{"kubernetes", "kubernetes-apps", "network_plugin", "container-engine"}, name[:end]) {
			return nil
		}
		name = name[:end]
	}
}
