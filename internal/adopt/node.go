package adopt

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// name is the node name that it runs under.
func (n Node) name() string {
	return n.Runs.NodeName(n.Live.Facts.Hostname)
}

// namedByHosts reports whether one line can name all nodes, as RKE2 does by default.
func (c *comparer) namedByHosts() bool {
	return len(c.Nodes) == len(c.Cluster.Nodes) && !slices.ContainsFunc(c.Nodes, func(n Node) bool {
		return !strings.EqualFold(n.name(), n.Live.Facts.Hostname) || c.given(n, "kube_override_hostname") ||
			(n.Preparation.Hostname != "" && c.given(n, "override_system_hostname"))
	})
}

func (c *comparer) compareIdentity(n Node) {
	if n.Preparation.Hostname != "" && n.Preparation.Hostname != n.Live.Facts.Hostname {
		c.keep(n, ofCluster, "override_system_hostname", false, true, "unset, each host would be renamed as the inventory calls it")
	}
	if n.name() != n.Name && c.namedByHosts() {
		c.Lines.set(n, ofCluster, "kube_override_hostname", "", "each node keeps its host's name")
	} else {
		c.fix(n, ofHost, "kube_override_hostname", n.name(), n.Name)
	}
	c.fix(n, ofHost, "rke2_data_dir", path.Clean(string(n.Runs.DataDir())), n.DataDir)

	live, wanted := n.Runs.Words("node-ip"), strings.Split(rke2.JoinCommas(n.IPs), ",")
	if n.EtcdAddress != "" {
		live = append([]string{n.EtcdAddress}, live...)
	}
	for i, variable := range []string{"ip", "ip6"} {
		switch address := ofFamily(live, i == 1); address {
		case "":
		case n.EtcdAddress:
			c.fix(n, ofHost, variable, address, ofFamily(wanted, i == 1))
		default:
			c.keep(n, ofHost, variable, address, ofFamily(wanted, i == 1), "unset, the address of the default route would be taken")
		}
	}
	if target := n.Runs.JoinHost(); target != "" && !c.isServer(target) {
		c.keep(n, ofCluster, "rke2_registration_address", target, c.Cluster.Endpoint.Registration,
			"unset, nodes would join through a server's own address")
	}
	if taints := n.Runs.Words("node-taint"); slices.ContainsFunc(taints, func(taint string) bool {
		return !slices.ContainsFunc(n.Taints, func(t spec.Taint) bool { return t.String() == strings.Replace(taint, "=:", ":", 1) })
	}) {
		c.Lines.set(n, ofHost, "node_taints", taints, "the taints that it registers with")
	}
	c.keep(n, ofCluster, "rke2_profile", n.Runs.Text("profile"), n.Config.Text("profile"), "unset, the hardening would be turned off")
}

func (c *comparer) compareProxyMode(n Node) {
	const why = "unset, kube-proxy would run in Kubespray's mode, ipvs"
	if n.Role.ControlPlane {
		c.keep(n, ofCluster, "kube_proxy_remove", n.Runs.Bool("disable-kube-proxy"), n.Config.Bool("disable-kube-proxy"),
			"unset, kube-proxy would be started")
	}
	live, wanted := cmp.Or(flagsOf(n.Runs, "kube-proxy-arg")["proxy-mode"], "iptables"), flagsOf(n.Config, "kube-proxy-arg")["proxy-mode"]
	if wanted == "" || slices.ContainsFunc(c.Nodes, func(other Node) bool { return other.Runs.Bool("disable-kube-proxy") }) {
		return
	}
	if live != wanted && !c.given(n, "kube_proxy_mode") && wanted != "ipvs" { // a raw key sets it
		c.change("kube-proxy's mode goes from %s to %s", live, wanted)
		return
	}
	c.keep(n, ofCluster, "kube_proxy_mode", live, wanted, why)
}
