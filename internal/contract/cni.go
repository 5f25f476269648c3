package contract

import (
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func (t *translator) readCNI() {
	r, network := t.shared, &t.cluster.Network
	r.needed("kube_network_plugin")
	network.CNI, network.Multus = r.Text("kube_network_plugin"), r.On("kube_network_plugin_multus")
	switch network.CNI {
	case "calico":
		t.readCalico()
	case "cilium":
		t.readCilium()
	case "flannel":
		t.readFlannel()
	case "custom_cni":
		t.readCustomManifests()
		t.readCustomChart()
		network.CNI = "none"
	case "cni":
		network.CNI = "none"
	}
	if network.Multus {
		t.all.add("cni", "multus")
	}
	t.all.add("cni", network.CNI)
}

func (t *translator) readFlannel() {
	r := t.shared
	if name := r.firstGiven("flannel_cpu_limit", "flannel_memory_limit", "flannel_cpu_requests", "flannel_memory_requests"); r.given(name) {
		t.needRelease(r, name, "setting Flannel's resources", "v1.32.7 v1.33.3")
	}
	// The chart tolerates only the taints of the roles, and a node without Flannel never gets Ready.
	if slices.ContainsFunc(t.cluster.Nodes, func(n *spec.Node) bool { return slices.ContainsFunc(n.Taints, repelsFlannel) }) {
		t.all.set(table.FlannelChart, "flannel.tolerations", []tree{{"operator": "Exists"}})
	}
	args := []string{"--ip-masq", "--kube-subnet-mgr"} // the chart's own, which a list of ours replaces
	own := len(args)
	if name := r.Text("flannel_interface"); name != "" {
		args = append(args, "--iface="+name)
	}
	if pattern := r.Text("flannel_interface_regexp"); pattern != "" {
		// Kubespray pastes it between double quotes, so inventories double its backslashes.
		args = append(args, "--iface-regex="+strings.ReplaceAll(pattern, `\\`, `\`))
	}
	if len(args) > own {
		t.all.set(table.FlannelChart, "flannel.args", args)
	}
}

func repelsFlannel(taint spec.Taint) bool {
	return taint.Effect != "PreferNoSchedule" && taint != spec.Taint{Key: rke2.ControlPlaneLabel, Effect: "NoSchedule"} &&
		taint != spec.Taint{Key: rke2.EtcdLabel, Effect: "NoExecute"}
}

// localAPI is where a pod on the host's network finds the API without kube-proxy: a server's own, or an agent's balancer.
func localAPI() (host, port string) { return "localhost", strconv.Itoa(rke2.APIPort) }

// checkPool checks that a plugin's address pool is of its family and can be cut into blocks of that size, from least to most.
func (r *reader) checkPool(f family, poolName, sizeName string, least, most int) {
	pool, size := r.prefix(poolName), r.number(sizeName)
	if !r.needed(poolName, sizeName) || !r.checkFamily(poolName, f, pool.Addr()) {
		return
	}
	if least = max(pool.Bits(), least); size < least || size > most {
		r.refuse(r.firstGiven(sizeName, poolName, f.pods), "the blocks of the pool %s must be /%d to /%d, and %s is %d",
			pool, least, most, sizeName, size)
	}
	if r.given(poolName) && pool.Overlaps(r.prefix(f.services)) {
		r.refuse(poolName, "overlaps the service range %s", r.prefix(f.services))
	}
}
