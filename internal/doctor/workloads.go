package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	dnsChart = "rke2-coredns"
	dnsName  = "rke2-coredns-rke2-coredns"
)

// cniDaemonSets has each plugin's DaemonSet. Its namespace varies.
var cniDaemonSets = map[string]string{"canal": "rke2-canal", "calico": "calico-node", "cilium": "cilium", "flannel": "kube-flannel-ds"}

func (w *Workload) isCNI() bool {
	return w.Kind == "DaemonSet" && (slices.Contains(slices.Collect(maps.Values(cniDaemonSets)), w.Name.Name) || w.Release == "rke2-multus")
}

func (w *Workload) isDNS() bool {
	return w.Name == Name{systemNamespace, dnsName} || w.Name == Name{systemNamespace, "node-local-dns"}
}

func (o *Objects) chart(name string) *Chart {
	return pick.First(o.Charts, func(c *Chart) bool { return c.Name.Name == name })
}

func (o *Objects) jobOf(chart *Chart) *Job {
	name := chart.sibling(cmp.Or(chart.Status.JobName, "helm-install-"+chart.Name.Name))
	return pick.First(o.Jobs, func(j *Job) bool { return j.Name == name })
}

// isAddon reports whether RKE2 made the workload, from a manifest or a HelmChart.
func (o *Objects) isAddon(w *Workload) bool { return w.Addon != "" || o.chart(w.Release) != nil }

func (p *Pod) String() string {
	if p.Node == "" {
		return "Pod " + p.Name.Name + " " + p.Trouble
	}
	return "Pod " + p.Name.Name + " on " + p.Node + " " + p.Trouble
}

// describePods adds to a finding what the Pods say, and points its command at the first that fails.
func (e *exam) describePods(f *Finding, pods []*Pod) {
	if len(pods) == 0 {
		return
	}
	f.Evidence = append(f.Evidence, pick.Map(pods[:min(len(pods), quotedLines)], (*Pod).String)...)
	worst := cmp.Or(pick.First(pods, func(p *Pod) bool { return p.Failing }), pods[0])
	if event := e.Objects.lastEvent("Pod", worst.Name); event != nil && worst.Node != "" {
		f.Evidence = append(f.Evidence, event.String())
	}
	f.Evidence = append(f.Evidence, prefixed("log: ", complaints(last(worst.Log, 50)))...)
	if f.Next = kubectl(worst.Namespace, "describe", "pod", worst.Name.Name); worst.Restarts > 0 {
		f.Next = kubectl(worst.Namespace, "logs", worst.Name.Name, "-c", worst.Container)
	}
}

func (e *exam) chartFinding(chart *Chart, job *Job, cause, remedy string) *Finding {
	f := Finding{
		Code: ChartFailed, Subject: "HelmChart " + chart.String(), Cause: cause, Remedy: remedy,
		Evidence: []string{"the Job " + job.Name.Name + " is not complete"}, Next: kubectl(job.Namespace, "describe", "job", job.Name.Name),
	}
	e.describePods(&f, job.Pods)
	e.brokenCharts[chart.Name.Name] = e.add(f)
	return e.brokenCharts[chart.Name.Name]
}

func (e *exam) checkFailedCharts() {
	// A chart of CRDs comes before the chart that needs them.
	needed := pick.Where(e.Objects.Charts, func(c *Chart) bool { return strings.HasSuffix(c.Name.Name, "-crd") })
	for _, chart := range append(needed, pick.Where(e.Objects.Charts, func(c *Chart) bool { return !slices.Contains(needed, c) })...) {
		job := e.Objects.jobOf(chart)
		if job == nil || job.Complete {
			continue
		}
		failing := pick.First(job.Pods, func(p *Pod) bool { return p.Failing })
		switch crds := chart.Name.Name + "-crd"; {
		case failing == nil && !job.Failed:
		case e.brokenCharts[crds].explains("HelmChart %s fails too", chart.Name):
			e.brokenCharts[chart.Name.Name] = e.brokenCharts[crds]
		case failing != nil && failing.Restarts < loopRestarts && e.young(job.Created) && e.Objects.chart(crds) != nil:
			// Both jobs start together, so the first tries fail for want of the CRDs.
		default:
			e.chartFinding(chart, job, "its Helm job fails", "Correct the chart's source, version or values; the job then runs again by itself.")
		}
	}
}

func (e *exam) checkWaitingCharts() {
	for _, chart := range e.Objects.Charts {
		job := e.Objects.jobOf(chart)
		if job == nil || job.Complete || e.brokenCharts[chart.Name.Name] != nil {
			continue
		}
		cause := e.cni
		for _, pod := range job.Pods {
			cause = cmp.Or(cause, e.podExcuse(pod))
		}
		switch {
		case slices.ContainsFunc(job.Pods, func(p *Pod) bool { return p.Succeeded }):
			// As after a restore, until a controller manager leads again.
			e.note("HelmChart %s is installed, and the controller manager has yet to mark its job complete", chart.Name)
		case cause.explains("HelmChart %s is not installed", chart.Name):
			e.brokenCharts[chart.Name.Name] = cause
		case e.young(job.Created):
			e.note("HelmChart %s is still being installed", chart.Name)
		default:
			e.chartFinding(chart, job, "its Helm job has not finished in "+span(e.Now.Sub(job.Created)),
				"The job needs a Ready Node whose taints it tolerates.")
		}
	}
}

// podExcuse returns the finding that accounts for a Pod that is not ready: its host's, or the one that leaves it no Node.
func (e *exam) podExcuse(pod *Pod) *Finding {
	if pod.Node != "" {
		if node := e.State.Nodes[pod.Node]; !node.Ready && !lacksNetwork(node.Reason) {
			return cmp.Or(e.nodeAiling(pod.Node), e.finding(NodeWithoutHost, pod.Node))
		}
		if disks := e.fullDisks[e.hostOfNode(pod.Node)]; len(disks) > 0 && disks[0].vital && !pod.Failing {
			return disks[0].finding
		}
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(e.State.Nodes)) {
		if node := e.State.Nodes[name]; !node.Ready && strings.Contains(pod.Trouble, "taint") && e.nodeAiling(name) != nil {
			return e.nodeAiling(name)
		} else if node.Cordoned && strings.Contains(pod.Trouble, "unschedulable") {
			return e.finding(NodeCordoned, cmp.Or(e.hostOfNode(name), name))
		}
	}
	return nil
}

// judgeRollout reports a workload whose Pods are not all ready, and returns the finding that accounts for it.
// That is nil while it is well, or may yet become so. excuse is what would keep all its Pods from starting.
func (e *exam) judgeRollout(w *Workload, f Finding, excuse *Finding) *Finding {
	if known := e.brokenWorkloads[w]; known != nil || w.Ready >= w.Wanted {
		return known
	}
	var excused *Finding
	var pods []*Pod
	for _, pod := range w.Pods {
		// A dead Node's Pods are marked not ready, and say nothing about the workload.
		switch cause := e.podExcuse(pod); {
		case pod.Ready:
		case cause != nil:
			excused = cause
		case excuse != nil && !pod.Failing:
			excused = excuse
		case pod.Node != "" && !e.State.Nodes[pod.Node].Ready && !lacksNetwork(e.State.Nodes[pod.Node].Reason):
		default:
			pods = append(pods, pod)
		}
	}
	stuck := slices.ContainsFunc(pods, func(p *Pod) bool { return p.Failing || !e.young(p.Since) })
	switch {
	case stuck, w.Refusal != "", len(w.Pods) == 0 && !e.young(w.Created):
		f.Evidence = []string{fmt.Sprintf("%s: %d of %s ready", w, w.Ready, words.Count(int(w.Wanted), "Pod")), w.Refusal}
		f.Next = kubectl(w.Namespace, "describe", strings.ToLower(w.Kind), w.Name.Name)
		e.describePods(&f, pods)
		e.brokenWorkloads[w] = e.add(f)
	case excused.explains("%s is not ready", w) && !w.Serving:
		e.brokenWorkloads[w] = excused
	case len(pods) > 0 || len(w.Pods) == 0:
		e.note("%s is still rolling out", w)
	}
	return e.brokenWorkloads[w]
}

// judgePackaged is judgeRollout for the main workload of a packaged chart, which may be missing.
// lag is how long after its job it may appear.
func (e *exam) judgePackaged(chartName string, w *Workload, lag time.Duration, f Finding, excuse *Finding) *Finding {
	chart := e.Objects.chart(chartName)
	var job *Job
	if chart != nil {
		job = e.Objects.jobOf(chart)
	}
	f.Next = kubectl(systemNamespace, "describe", "helmchart", chartName)
	switch {
	case w != nil && w.Wanted > 0:
		return e.judgeRollout(w, f, excuse)
	case w != nil:
		f.Evidence = []string{w.String() + " wants no Pods: it is scaled to zero, or no Node fits it"}
		f.Next = kubectl(w.Namespace, "describe", strings.ToLower(w.Kind), w.Name.Name)
	case cmp.Or(e.brokenCharts[chartName], e.brokenAddons[chartName], excuse).explains("%s is not rolled out", f.Subject):
		return cmp.Or(e.brokenCharts[chartName], e.brokenAddons[chartName], excuse)
	case job == nil && e.justStarted(), job != nil && (!job.Complete && e.young(job.Created) || e.Now.Sub(job.Created) < lag):
		return nil
	case chart == nil:
		f.Evidence, f.Next = []string{"there is no HelmChart " + chartName + ", and no workload of it"}, e.drover("plan")
		f.Remedy = "See that the chart is not disabled. A restart of a server applies it again."
	case job != nil && !job.Complete:
		f.Evidence = []string{"the Job " + job.Name.Name + " has not finished in " + span(e.Now.Sub(job.Created))}
		e.describePods(&f, job.Pods)
	default:
		f.Evidence = []string{"the HelmChart " + chartName + " is there, and its workload is not"}
		if job != nil {
			f.Remedy, f.Next = "Have the Helm controller install the chart again.", kubectl(job.Namespace, "delete", "job", job.Name.Name)
		}
	}
	return e.add(f)
}

// justStarted reports whether no server has been up for long.
func (e *exam) justStarted() bool {
	return !slices.ContainsFunc(e.appliers(), func(n *spec.Node) bool { return e.host(n.Host).Since >= settling })
}

// liveWords returns a list from the configuration that the servers have, whatever the inventory says by now.
func (e *exam) liveWords(key string) []string {
	for _, n := range e.appliers() {
		return e.State.Hosts[n.Host].Config.Words(key)
	}
	return nil
}

func (e *exam) checkCNI() {
	plugin := cmp.Or(append(last(e.liveWords("cni"), 1), "canal")...)
	f := Finding{Code: CNINotRolledOut, Subject: "CNI " + plugin, Cause: "it does not run on every Node, and Pods there get no network",
		Remedy: "Fix what its Pods report."}
	if name, packaged := cniDaemonSets[plugin]; packaged && !slices.Contains(e.liveWords("disable"), "rke2-"+plugin) {
		var lag time.Duration
		if plugin == "calico" {
			lag = settling // its chart installs an operator, which makes the DaemonSet
		}
		e.cni = e.judgePackaged("rke2-"+plugin,
			pick.First(e.Objects.Workloads, func(w *Workload) bool { return w.isCNI() && w.Name.Name == name }), lag, f, nil)
		return
	}
	for _, w := range pick.Where(e.Objects.Workloads, (*Workload).isCNI) {
		e.cni = cmp.Or(e.judgeRollout(w, f, nil), e.cni)
	}
	for _, name := range slices.Sorted(maps.Keys(e.State.Nodes)) {
		if reason := e.State.Nodes[name].Reason; lacksNetwork(reason) {
			f.Evidence = append(f.Evidence, name+": "+reason)
		}
	}
	if e.cni == nil && len(f.Evidence) > 0 {
		f.Cause, f.Remedy = "RKE2 installs no CNI here, and no other has started", "Install one, as an entry of rke2_addons."
		f.Next = kubectl("", "get", "daemonsets", "--all-namespaces")
		e.cni = e.add(f)
	}
}

func (e *exam) checkDNS() {
	if slices.Contains(e.liveWords("disable"), dnsChart) {
		return
	}
	f := Finding{Code: DNSNotRolledOut, Subject: "CoreDNS", Cause: "its Pods are not all ready, so names may not resolve in the cluster",
		Remedy: "Fix what its Pods report."}
	e.dns = e.judgePackaged(dnsChart,
		pick.First(e.Objects.Workloads, func(w *Workload) bool { return w.Name == Name{systemNamespace, dnsName} }), 0, f, e.cni)
	f.Subject = "node-local DNS"
	for _, w := range pick.Where(e.Objects.Workloads, func(w *Workload) bool { return w.isDNS() && w.Name.Name != dnsName }) {
		e.dns = cmp.Or(e.dns, e.judgeRollout(w, f, e.cni))
	}
}

func (e *exam) checkAddonWorkloads() {
	for _, w := range e.Objects.Workloads {
		// The controller of External Secrets has a finding of its own, where it is missed.
		missed := w.Controller != nil && !w.Serving && len(e.Objects.ExternalSecrets) > 0
		if e.Objects.isAddon(w) && !w.isDNS() && (!w.isCNI() || w.Release == "rke2-multus") && !missed {
			e.judgeRollout(w, Finding{
				Code: AddonNotReady, Subject: w.String(),
				Cause:  "the add-on " + cmp.Or(w.Release, w.Addon) + " is applied, but its Pods do not become ready",
				Remedy: "Fix what its Pods report.",
			}, cmp.Or(e.cni, e.dns))
		}
	}
}
