package provision

import (
	"fmt"
	"path"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// checkDataplane compares the chart values that drover last wrote with the inventory's. RKE2 would apply any change at once.
func (c *Set) checkDataplane() []error {
	witness := pick.First(c.Servers, func(n *cluster.Node) bool {
		return n.Role.ControlPlane && n.Status == cluster.Member && n.Live.Record != nil
	})
	if witness == nil {
		return nil
	}
	onHost := func(file string) []byte {
		return witness.Live.Files[path.Join(rke2.DataDir(witness.DataDir).Manifests(), file)].Content
	}
	live := rke2.ReadDataplane(onHost)
	wanted := rke2.ReadDataplane(func(file string) []byte {
		if i := slices.IndexFunc(c.Spec.Manifests, func(manifest rke2.File) bool { return manifest.Path == file }); i >= 0 {
			return c.Spec.Manifests[i].Content
		}
		return nil
	})
	if live.NodeLocalDNS && !wanted.NodeLocalDNS {
		c.Plan.Note("node-local DNS is turned off: " +
			"its rules stay on each node, and running pods keep its address, so DNS fails on a node until it is rebooted")
	}
	const advice = "pods on different nodes would lose each other.\nSet it back, or build a new cluster and move the workloads."
	switch cni := witness.RunningConfig().FixedValue("cni"); {
	case cni != c.Spec.Network.CNI: // refused by itself
	case cni == "calico" && live.Calico != "" && live.Calico != wanted.Calico:
		return []error{fmt.Errorf("Calico's pool (calico_vxlan_mode, calico_ipip_mode, calico_pool_*) cannot change from %s to %s: %s",
			live.Calico, wanted.Calico, advice)}
	case cni == "cilium" && live.Cilium != wanted.Cilium && onHost("rke2-cilium"+rke2.ChartConfigSuffix) != nil:
		return []error{fmt.Errorf("Cilium's backend (cilium_tunnel_mode) cannot change from %s to %s: %s", live.Cilium, wanted.Cilium, advice)}
	}
	return nil
}
