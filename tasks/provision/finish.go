package provision

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Finish takes the steps that follow a roll which has carried the inventory to the nodes.
func (c *Set) Finish() {
	for _, step := range []func(){c.addAddonFiles, c.AddLabels, c.AddExports, c.AddDatastoreNote, c.addWorking, c.GuardProtections} {
		step()
	}
}

// InCluster reports whether a node of this run will be running in the cluster at its end.
func (c *Set) InCluster(n *cluster.Node) bool {
	return c.Roll.Up[n] != "" || (c.Work[n] != nil && n.IsMember() && n.Unit().Active())
}

// EndsAsMember also counts the members that this run leaves alone.
func (c *Set) EndsAsMember(n *cluster.Node) bool { return n.IsMember() || c.Roll.Up[n] != "" }

// apiAtEnd is APIServer that also counts on a running server whose API is away for the moment. The run ends by waiting
// for that API, so it must not end without what needs it.
func (c *Set) apiAtEnd() (*cluster.Node, string) {
	if server, up := c.APIServer(); server != nil || len(c.Plan.Held) > 0 {
		return server, up
	}
	return c.Servers.First(func(n *cluster.Node) bool { return n.ControlPlaneMember() && n.Unit().Active() }), ""
}

func (c *Set) AddLabels() {
	server, apiUp := c.apiAtEnd()
	if server == nil || !c.In.Selects(spec.StepLabels) {
		return
	}
	for _, n := range c.Nodes.Where(c.InCluster) {
		marks := c.marks(n)
		if changes := marks.Changes(*cmp.Or(n.Object, &kube.Node{})); len(changes) > 0 {
			c.Plan.Add(plan.NewTask(plan.KindLabel, "apply labels and taints", action.ApplyMarks{NodeName: n.Name, Marks: marks}).On(n.Host).
				Because(changes...), apiUp, c.Roll.Up[n])
		}
	}
}

func (c *Set) AddExports() {
	server, _ := c.apiAtEnd()
	if server == nil || !c.In.Selects(spec.StepKubeconfig) {
		return
	}
	local := c.Spec.Local
	// It stays with its server while that is a member, so one that joins ahead of it in the inventory leaves nothing to do.
	source := server.Live.Files[rke2.KubeconfigPath].Content
	if !c.ControlPlane().Any(func(n *cluster.Node) bool {
		return (n.IsMember() || n.InMaintenance()) && c.ExportThrough(n).Current(c.In.Local.Kubeconfig, source)
	}) {
		reason := "it is out of date"
		if c.In.Local.Kubeconfig == nil {
			reason = "it does not exist"
		}
		c.Plan.Add(c.ExportTask(server, reason), c.Roll.Up[server])
	}
	if path := local.KubectlPath(); local.FetchKubectl && !c.In.Local.HasKubectl {
		c.Plan.Add(plan.NewTask(plan.KindKubectl, "copy kubectl to "+path,
			action.FetchFile{Host: server.Host, From: rke2.DataDir(server.DataDir).Kubectl(), To: path, Mode: 0o755}).
			Because("kubectl_localhost is set"), c.Roll.Up[server])
	}
}

func (c *Set) ExportTask(from *cluster.Node, reason string) plan.Task {
	path := c.Spec.Local.KubeconfigPath()
	return plan.NewTask(plan.KindKubeconfig, "export the kubeconfig to "+path,
		action.ExportKubeconfig{Host: from.Host, Path: path, Export: c.KubeconfigExport()}).Because(reason)
}

// AddHealthy also serves a run that changes nothing in a cluster that is not well yet: the run before it may have been cut short.
func (c *Set) AddHealthy() {
	if task, needed := c.HealthyTask(); needed {
		c.Plan.Add(task, slices.Collect(maps.Values(c.Roll.Up))...)
	}
}

func (c *Set) HealthyTask() (task plan.Task, needed bool) {
	wait := action.AwaitHealthy{NoCNI: c.Spec.Network.LacksCNI(), CheckData: c.DatastoreCheck()}
	var unwell []string
	for _, n := range c.Nodes.Where(c.InCluster) {
		wait.Include(n.Host, n.Role.Etcd, n.Role.ControlPlane)
		wait.Nodes = append(wait.Nodes, n.Name)
		if n.Role.Server() || c.Roll.Up[n] != "" {
			wait.Units = append(wait.Units, action.NodeUnit{Host: n.Host, Unit: n.Role.Unit(), Data: n.DataDirInUse()})
		}
		if n.Object == nil || (!n.Object.Ready && !wait.NoCNI) || n.Live.Etcd.OK != n.Role.Etcd || n.Live.API.OK != n.Role.ControlPlane {
			unwell = append(unwell, n.Host)
		}
	}
	reason := "nodes were started or restarted"
	if len(c.Roll.Up) == 0 {
		reason = "not healthy: " + words.List(unwell)
	}
	// Without a control plane no Node can appear, as when only the etcd hosts of a new cluster are started.
	needed = c.ControlPlane().Any(c.EndsAsMember) && (len(c.Roll.Up) > 0 || len(unwell) > 0 && len(c.Plan.Held) == 0)
	return plan.NewTask(plan.KindHealthy, "wait until the cluster is healthy", wait).Because(reason), needed
}

// addAddonFiles gives a control plane server the add-on files that the others have, whatever the inventory now says of them.
func (c *Set) addAddonFiles() {
	delivered := c.DeliveredAddons()
	for _, n := range c.ControlPlane().Where(c.InCluster) {
		var changes []action.FileChange
		for _, name := range slices.Sorted(maps.Keys(delivered)) {
			if _, exists := n.Manifest(addon.FileOf(name)); !exists {
				changes = append(changes, action.FileChange{Path: n.ManifestPath(addon.FileOf(name)), After: new(delivered[name]), Opaque: true})
			}
		}
		if changes != nil && c.In.Selects(spec.StepServerConfig) {
			c.Plan.Add(plan.NewTask(plan.KindAddonFiles, "copy the other servers' add-on files", action.WriteFiles{Host: n.Host, Changes: changes}).
				On(n.Host).Because(reasonsOf(changes)...), c.Roll.Up[n])
		}
	}
}

// AddDatastoreNote has the servers note the datastore, once there is an API.
func (c *Set) AddDatastoreNote() {
	server, apiUp := c.apiAtEnd()
	ours := c.Identity()
	lacking := c.Servers.Where(func(n *cluster.Node) bool { return c.InCluster(n) && n.NotedDatastore(ours) == "" })
	if server == nil || len(lacking) == 0 || !c.In.Selects(spec.StepServerConfig) {
		return
	}
	note := action.NoteDatastore{Hosts: lacking.Hosts(), Source: server.Node, Check: c.DatastoreCheck()}
	needs := pick.Map(lacking, func(n *cluster.Node) string { return c.Roll.Up[n] })
	c.Plan.Add(plan.NewTask(plan.KindDatastore, "note on "+words.List(note.Hosts)+" which data the cluster has", note).
		Because("so that an empty datastore is never taken for the cluster"), append(needs, apiUp, c.Roll.Up[server])...)
}
