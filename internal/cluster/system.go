package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// System judges what pods need beyond Ready Nodes: the packaged charts' Helm jobs, the CNI and the DNS.
type System struct {
	Network     spec.Network
	Disabled    []string
	NoKubeProxy bool
}

func SystemOf(c *spec.Cluster) System {
	return System{c.Network, c.Disabled, slices.ContainsFunc(c.Nodes, func(n *spec.Node) bool { return n.Config.Bool("disable-kube-proxy") })}
}

// SystemProblems is empty while no API server answers.
func (s *View) SystemProblems() []string {
	if s.State.System == nil {
		return nil
	}
	return pick.Map(SystemOf(s.Spec).Problems(s.State.System, s.State.Nodes), func(p kube.Problem) string { return p.Text })
}

// Problems lists causes before what follows from them.
func (s System) Problems(live *kube.System, nodes map[string]kube.Node) (problems []kube.Problem) {
	for _, chart := range live.Failed {
		if s.deploys(chart) {
			problems = append(problems, kube.Problem{Text: fmt.Sprintf(
				"the Helm release %[1]s has failed; 'drover converge' tries it again, and shows Helm's error", chart)})
		}
	}
	for _, job := range live.Jobs {
		if !job.Complete && !slices.Contains(live.Failed, job.Chart) && (job.Bootstrap || s.TakesPods(nodes)) {
			problems = append(problems, kube.Problem{Text: fmt.Sprintf(
				"the Helm job %[1]s is not complete; see 'kubectl -n kube-system logs job/%[1]s'", job.Name)})
		}
	}
	cni := "rke2-" + s.Network.CNI
	if s.deploys(cni) && !slices.ContainsFunc(live.Workloads, func(w kube.Workload) bool { return w.DaemonSet && w.Chart == cni }) {
		problems = append(problems, kube.Problem{Text: "the CNI " + s.Network.CNI + " has no DaemonSet"})
	}
	for _, chart := range []string{cni, "rke2-multus", rke2.DNSChart} {
		for _, w := range live.Workloads {
			if w.DaemonSet && w.Chart == chart && s.deploys(chart) {
				problems = append(problems, s.Rollout(w, nodes)...)
			}
		}
	}
	// Until the user adds a CNI, no DNS pod can start.
	if !s.Network.LacksCNI() || len(nodes) > notReady(nodes) {
		problems = append(problems, s.DNSProblems(live)...)
	}
	return problems
}

func (s System) deploys(chart string) bool {
	return slices.Contains(rke2.PackagedCharts, chart) && !slices.Contains(s.Disabled, chart)
}

// DNSProblems has one problem at most.
func (s System) DNSProblems(live *kube.System) []kube.Problem {
	if !s.deploys(rke2.DNSChart) || len(s.Network.ClusterDNS) == 0 {
		return nil
	}
	address := s.Network.ClusterDNS[0].String()
	ready, exists := live.Endpoints[address]
	// Where Cilium hands queries to node-local DNS, later charts make only the Service through which that reaches CoreDNS.
	if !exists && s.Network.CNI == "cilium" && s.NoKubeProxy {
		ready, exists = live.Endpoints["kube-dns-upstream"]
	}
	var servers kube.Workload
	for _, w := range live.Workloads {
		if w.Chart == rke2.DNSChart && !w.DaemonSet && !strings.HasSuffix(w.Name, "-autoscaler") {
			servers = w
		}
	}
	switch {
	case !exists:
		return []kube.Problem{{Text: "the DNS Service is missing: none in kube-system has the address " + address}}
	case ready > 0:
		return nil
	case servers.Name != "" && servers.Wanted == 0:
		return []kube.Problem{{Text: "the DNS Service has no endpoint: " + servers.String() + " is scaled to 0"}}
	}
	return []kube.Problem{{Text: "the DNS Service has no ready endpoint", Workload: servers}}
}

// Rollout has one problem at most. A DaemonSet must run on every Node that is up. A Deployment needs only one pod
// of its present template, as a small cluster has no room for all its replicas.
func (System) Rollout(w kube.Workload, nodes map[string]kube.Node) []kube.Problem {
	var text string
	switch down := notReady(nodes); {
	case w.Unseen:
		text = "has a change that is not under way yet"
	case w.DaemonSet && w.Ready < w.Wanted-down:
		text = fmt.Sprintf("has %d of %d pods ready", w.Ready, w.Wanted)
	case w.DaemonSet && w.Old > 0 && down == 0: // a Node that is down holds up the rollout
		text = fmt.Sprintf("has %d of %d pods up to date", w.Wanted-w.Old, w.Wanted)
	case !w.DaemonSet && w.Wanted > 0 && w.Ready <= w.Old:
		text = "has no new pod that is ready"
	default:
		return nil
	}
	return []kube.Problem{{Text: w.String() + " " + text, Workload: w}}
}

func notReady(nodes map[string]kube.Node) (count int) {
	for _, node := range nodes {
		if !node.Ready {
			count++
		}
	}
	return count
}

// TakesPods reports whether a pod without tolerations has a Node to go to. Kubernetes' own taints lag behind Ready.
func (System) TakesPods(nodes map[string]kube.Node) bool {
	for _, node := range nodes {
		if node.Ready && !node.Cordoned && !slices.ContainsFunc(node.Taints, func(t spec.Taint) bool {
			return t.Effect != "PreferNoSchedule" && !strings.HasPrefix(t.Key, "node.kubernetes.io/") &&
				!strings.HasPrefix(t.Key, "node.cloudprovider.")
		}) {
			return true
		}
	}
	return false
}
