package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

func (e *exam) checkVersions() {
	hosts := map[rke2.Version][]string{}
	var evidence []string
	var servers, all []rke2.Version
	for _, n := range e.Cluster.Nodes {
		var installed rke2.Version
		if host := e.State.Hosts[n.Host]; host.Reached() && e.view.Named(n.Host).Status != cluster.NotJoined {
			installed = host.Install.Version
		}
		running := cmp.Or(e.State.Nodes[n.Name].Version, installed)
		if running.IsZero() {
			continue
		}
		if hosts[running], all = append(hosts[running], n.Host), append(all, running); n.Role.ControlPlane {
			servers = append(servers, running)
		}
		if !installed.IsZero() && installed != running {
			evidence = append(evidence, fmt.Sprintf("%s runs %s, and its next start will run %s", n.Host, running, installed))
		}
	}
	if len(hosts) < 2 && len(evidence) == 0 {
		return
	}
	for _, version := range slices.SortedFunc(maps.Keys(hosts), rke2.Version.Compare) {
		evidence = append(evidence, version.String()+": "+words.List(hosts[version]))
	}
	cause := "the nodes are not all on one release, as after an upgrade that was not finished"
	if len(servers) > 0 {
		oldest, newest := slices.MinFunc(servers, rke2.Version.Compare).Minor, slices.MaxFunc(servers, rke2.Version.Compare).Minor
		outOfStep := func(v rke2.Version) bool { return v.Minor > newest || v.Minor < newest-rke2.MostKubeletLag }
		if newest-oldest > 1 || slices.ContainsFunc(all, outOfStep) {
			cause = "the nodes' releases are further apart than Kubernetes supports, or a kubelet is newer than the API servers"
		}
	}
	e.add(Finding{
		Code: VersionSkew, Subject: "cluster", Cause: cause, Evidence: evidence,
		Remedy: "Set rke2_version to the newest of them, and upgrade.", Next: e.drover("upgrade", "--dry-run"),
	})
}

// lacksNetwork reports whether the kubelet gives the CNI as its reason for not being Ready.
func lacksNetwork(reason string) bool { return strings.Contains(reason, "NetworkPluginNotReady") }

func (e *exam) checkNodes() {
	for _, n := range e.Cluster.Nodes {
		node, exists := e.State.Nodes[n.Name]
		if e.State.Hosts[n.Host] == nil || node.Ready || (lacksNetwork(node.Reason) && e.cni.explains("%s: its Node is not Ready", n.Host)) {
			continue
		}
		if lacksNetwork(node.Reason) && e.ailing[n.Host] == nil && e.networkOnItsWay(n) {
			e.note("%s is not Ready until the CNI has started there", n.Host)
			continue
		}
		log := last(e.kubeletLog(n), 50)
		f := Finding{
			Code: NodeNotReady, Subject: n.Host, Cause: "its Node is not Ready",
			Evidence: append([]string{node.Reason}, prefixed("kubelet: ", complaints(log))...),
			Remedy:   "Read the Node's conditions, and the kubelet's log on the host.", Next: kubectl("", "describe", "node", n.Name),
		}
		if !exists {
			f.Cause, f.Evidence[0] = "it has no Node", "the API lists no Node "+n.Name
			f.Remedy, f.Next = "A kubelet registers only when it starts, so restart the unit.", onHost(n.Host, "systemctl", "restart", n.Role.Unit())
		}
		e.blameUnlessExplained(n.Host, log, f)
	}
	for _, name := range e.view.StrayNodes() {
		switch node := e.State.Nodes[name]; {
		case e.finding(EtcdMemberWithoutHost, name).explains("the inventory lacks the Node %s", name):
		case node.Ready:
			e.note("the inventory lacks the Node %s, so its host was not examined", name)
		default:
			e.add(Finding{
				Code: NodeWithoutHost, Subject: name, Cause: "this Node is not Ready, and the inventory has no host for it",
				Evidence: []string{node.Reason},
				Remedy:   "Add it to the inventory if it lives. If it is gone, remove it.", Next: e.drover("node", "remove", name, "--dead"),
			})
		}
	}
}

// networkOnItsWay reports whether the CNI may yet start on a node that has only just come up.
func (e *exam) networkOnItsWay(n *spec.Node) bool { return e.host(n.Host).Since < settling }

func (e *exam) checkCordons() {
	for _, name := range slices.Sorted(maps.Keys(e.State.Nodes)) {
		node, host := e.State.Nodes[name], e.hostOfNode(name)
		if !node.Cordoned || node.Maintenance || node.CordonedFor == string(cluster.OpReboot) || (host != "" && e.State.Hosts[host] == nil) ||
			e.finding(NodeWithoutHost, name) != nil {
			continue
		}
		f := Finding{
			Code: NodeCordoned, Subject: cmp.Or(host, name), Cause: "its Node is cordoned, so it gets no new Pods",
			Evidence: []string{"spec.unschedulable is set, and not by drover"}, Remedy: "Uncordon it, unless work on it is under way.",
			Next: kubectl("", "uncordon", name),
		}
		if node.CordonedFor != "" {
			f.Evidence = []string{"drover cordoned it for its " + node.CordonedFor}
			f.Remedy, f.Next = "Unless that is running now, run it again: it goes on where it stopped.", e.drover("node", "remove", f.Subject)
		}
		if node.CordonedFor == "upgrade" {
			f.Next = e.drover("upgrade")
		}
		e.add(f)
	}
}
