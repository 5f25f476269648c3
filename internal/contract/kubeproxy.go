package contract

import (
	"cmp"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// nftablesSince lists the releases whose network plugins can work beside kube-proxy's nftables mode.
const nftablesSince rke2.Since = "v1.34.10 v1.35.7 v1.36.3"

func (t *translator) readKubeProxy() {
	r := t.shared
	if !table.KubeProxy.Holds(r) {
		t.all.set(table.Config, "disable-kube-proxy", true)
		if cni := t.cluster.Network.CNI; cni != "none" && !r.On("calico_bpf_enabled") && !table.CiliumReplacesKubeProxy(r) {
			r.warn("kube_proxy_remove", "%s is not set to take kube-proxy's place, so Services will not work", cmp.Or(cni, "the network plugin"))
		}
		return
	}
	r.addFeatureGates(t.all, table.KubeProxyArgs, "kube_proxy_feature_gates")
	for _, name := range r.Words("kube_proxy_ipvs_modules") {
		if !moduleName.MatchString(name) {
			r.refuse("kube_proxy_ipvs_modules", "%q is not a kernel module's name", name)
		}
	}
	switch r.Text("kube_proxy_mode") {
	case "ipvs":
		if t.version.AtLeast(1, 35, 0) {
			r.warn("kube_proxy_mode", "ipvs, Kubespray's default, is deprecated since Kubernetes 1.35").instead("For a new cluster, choose iptables or nftables.")
		}
	case "nftables":
		t.needRelease(r, "kube_proxy_mode", "nftables", nftablesSince)
		switch t.cluster.Network.CNI {
		case "calico":
			t.all.set(table.CalicoChart, "installation.calicoNetwork.linuxDataplane", "Nftables")
		case "flannel":
			t.all.set(table.FlannelChart, "flannel.enableNFTables", true)
		case "canal":
			t.all.set(table.CanalChart, "flannel.enableNFTables", true)
		}
	}
}
