package contract

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

// Kubespray's groups.
const (
	groupControlPlane = "kube_control_plane"
	groupEtcd         = "etcd"
	groupWorkers      = "kube_node"
	groupCluster      = "k8s_cluster"
	groupReflectors   = "calico_rr"
	groupBastion      = "bastion"

	groupBrokenEtcd         = "broken_etcd"
	groupBrokenControlPlane = "broken_kube_control_plane"
)

// KnownGroups lists the groups that mean something to drover, in their current and older spellings.
func KnownGroups() []string {
	return []string{
		groupControlPlane, groupEtcd, groupWorkers, groupCluster, groupReflectors, groupBastion, groupBrokenEtcd, groupBrokenControlPlane,
		"no_floating", "kube-master", "kube-node", "k8s-cluster", "calico-rr", "no-floating",
	}
}

// DerivedGroups returns the groups that Kubespray makes at run time: the current names from the older ones, then k8s_cluster.
func DerivedGroups() []inventory.DerivedGroup {
	return []inventory.DerivedGroup{
		{Name: groupControlPlane, Children: []string{"kube-master"}},
		{Name: groupWorkers, Children: []string{"kube-node"}},
		{Name: groupReflectors, Children: []string{"calico-rr"}},
		{Name: "no_floating", Children: []string{"no-floating"}},
		{Name: groupCluster, Children: []string{"k8s-cluster", groupControlPlane, groupWorkers, groupReflectors}},
	}
}

// readGroups gives each host of a role group its node, and returns their readers in the same order.
// Without a control plane it leaves the shared reader nil, as there is then nobody to ask.
func (t *translator) readGroups() []*reader {
	controlPlane, etcd := t.source.Hosts(groupControlPlane), t.source.Hosts(groupEtcd)
	t.refuseSlips(groupControlPlane, controlPlane, "kube-master")
	t.refuseSlips(groupWorkers, t.source.Hosts(groupWorkers), "kube-node")
	if len(controlPlane) == 0 && t.refuseRoleInventory() {
		return nil
	}
	if len(controlPlane) == 0 {
		t.findings.add(Finding{
			Severity: Refusal, Reason: "the group kube_control_plane has no hosts", access: true,
			Instead: "List the servers in kube_control_plane and etcd, and the workers in kube_node.",
		})
		return nil
	}
	// A host that answered speaks for the cluster, since the values may draw on its facts.
	speaker := max(0, slices.IndexFunc(controlPlane, t.hasFacts))
	t.shared = &reader{
		t: t, host: controlPlane[speaker], cache: map[string]value{}, peers: slices.Delete(slices.Clone(controlPlane), speaker, speaker+1),
	}

	external := t.shared.get("rke2_external_datastore")
	t.cluster.ExternalDatastore = external.data != nil || external.unknown || external.bad
	switch {
	case t.cluster.ExternalDatastore:
		if len(etcd) > 0 {
			t.shared.warn("rke2_external_datastore", "the group etcd has no meaning with an external datastore: drover runs etcd on no host").
				instead("Empty the group.")
		}
		etcd = nil
	case len(etcd) == 0:
		if t.shared.Text("etcd_deployment_type") != "kubeadm" {
			t.shared.warn("", "the group etcd has no hosts, so etcd runs on the control plane hosts")
		}
		etcd = controlPlane
	}
	if !t.cluster.ExternalDatastore {
		t.refuseSlips(groupEtcd, etcd)
	}
	if len(etcd) > 0 && len(etcd)%2 == 0 {
		t.shared.warn("", "%d etcd members survive no more failures than %d, and drover bootstraps no cluster with an even number",
			len(etcd), len(etcd)-1).
			instead("Put an odd number of hosts in the group etcd.")
	}
	if reflectors := t.source.Hosts(groupReflectors); len(reflectors) > 0 {
		f := t.shared.refuse("", "the group calico_rr has %s, but drover sets up no route reflectors", words.List(reflectors))
		f.Instead = "Empty the group; make nodes reflectors with Calico's annotations and BGPPeer objects."
		f.Origin = t.source.HostOrigin(reflectors[0]).String()
	}
	readers := t.addNodes(controlPlane, etcd, t.source.Hosts(groupWorkers))
	t.warnOfHostsWithoutRole()
	t.chooseBootstrap()
	return readers
}

// refuseSlips refuses a group that is one slip from a role's, if that costs a host the role. Its live Node would look like one to
// remove, so the refusal holds in an outage too.
func (t *translator) refuseSlips(role string, holders []string, olderNames ...string) {
	spellings := slices.Concat(olderNames, []string{role})
	for _, group := range t.source.Groups() {
		if slices.Contains(spellings, group) || words.Nearest(group, spellings, 1) == "" {
			continue
		}
		inPlace := holders
		// A group above the role's own may gather the other roles too.
		if _, children := t.source.Members(group); slices.ContainsFunc(children, func(g string) bool { return slices.Contains(spellings, g) }) {
			inPlace = slices.Concat(t.source.Hosts(groupCluster), t.source.Hosts(groupEtcd))
		}
		inPlace = slices.Sorted(slices.Values(inPlace))
		strays := slices.DeleteFunc(t.source.Hosts(group), func(host string) bool {
			_, found := slices.BinarySearch(inPlace, host)
			return found
		})
		if len(strays) > 0 {
			t.findings.add(Finding{
				Severity: Refusal, Origin: t.source.GroupOrigin(group).String(), access: true,
				Reason:  fmt.Sprintf("the group %s is one slip from %s, which lacks %s", group, role, words.List(strays)),
				Instead: fmt.Sprintf("Did you mean %s? Correct the name, or choose one that is less like it.", role),
			})
		}
	}
}

func (t *translator) addNodes(controlPlane, etcd, workers []string) []*reader {
	nodes := map[string]*spec.Node{}
	nodeOf := func(host string) *spec.Node {
		if nodes[host] == nil {
			nodes[host] = &spec.Node{Host: host}
			t.cluster.Nodes = append(t.cluster.Nodes, nodes[host])
		}
		return nodes[host]
	}
	for _, host := range controlPlane {
		nodeOf(host).Role = rke2.Role{ControlPlane: true, ExternalDatastore: t.cluster.ExternalDatastore}
	}
	for _, host := range etcd {
		nodeOf(host).Role.Etcd = true
	}
	schedulable := map[*spec.Node]bool{}
	for _, host := range workers {
		schedulable[nodeOf(host)] = true
	}
	readers := make([]*reader, len(t.cluster.Nodes))
	for i, node := range t.cluster.Nodes {
		readers[i] = &reader{t: t, host: node.Host, etcdOnly: !node.Role.ControlPlane && !schedulable[node]}
		switch {
		case schedulable[node]:
		case node.Role.ControlPlane:
			node.Taints = []spec.Taint{{Key: rke2.ControlPlaneLabel, Effect: "NoSchedule"}}
		default:
			node.Taints = []spec.Taint{{Key: rke2.EtcdLabel, Effect: "NoExecute"}}
		}
	}
	return readers
}

func (t *translator) chooseBootstrap() {
	canBootstrap := func(n *spec.Node) bool { return n.Role.Etcd || n.Role.ExternalDatastore }
	t.cluster.BootstrapHost = t.cluster.Nodes[slices.IndexFunc(t.cluster.Nodes, canBootstrap)].Host
	if host := t.shared.Text("rke2_bootstrap_server"); host != "" {
		if node := t.cluster.Node(host); node == nil || !canBootstrap(node) {
			t.shared.refuse("rke2_bootstrap_server", "%s is not an etcd member, so it cannot bootstrap the cluster", host).
				instead(fmt.Sprintf("Name a host such as %s, or remove the variable.", t.cluster.BootstrapHost))
			return
		}
		t.cluster.BootstrapHost = host
	}
}
