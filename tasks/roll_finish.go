package tasks

import (
	"context"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// inCluster reports whether a node of this run will be running in the cluster at its end.
func (c *converger) inCluster(n *node) bool {
	return c.up[n] != "" || (c.work[n] != nil && n.standing == member && n.unit().Active())
}

// apiAtEnd is apiServer that also counts on a running server whose API is away for the moment. The run ends by waiting
// for that API, so it must not end without what needs it.
func (c *converger) apiAtEnd() (*node, string) {
	if server, up := c.apiServer(); server != nil || len(c.plan.Held) > 0 {
		return server, up
	}
	return pick.First(c.servers, func(n *node) bool { return n.Role.ControlPlane && n.standing == member && n.unit().Active() }), ""
}

func (c *converger) addLabels() {
	server, apiUp := c.apiAtEnd()
	if server == nil || !c.in.selects(spec.StepLabels) {
		return
	}
	for _, n := range pick.Where(c.nodes, c.inCluster) {
		marks := kube.Marks{Labels: n.Labels, Taints: n.Taints}
		var object kube.Node
		if n.object != nil {
			object = *n.object
		}
		if changes := marks.Changes(object); len(changes) > 0 {
			c.plan.add(Task{Kind: KindLabel, Host: n.Host, Title: "apply labels and taints", Reasons: changes, action: applyMarks{n.Name, marks}}, apiUp, c.up[n])
		}
	}
}

func (c *converger) addExports() {
	server, _ := c.apiAtEnd()
	if server == nil || !c.in.selects(spec.StepKubeconfig) {
		return
	}
	local, export := c.cluster.Local, c.kubeconfigExport()
	// It stays with its server while that is a member, so one that joins ahead of it in the inventory leaves nothing to do.
	if !slices.ContainsFunc(c.servers, func(n *node) bool {
		return n.Role.ControlPlane && n.standing == member && c.exportThrough(n).Current(c.in.Local.Kubeconfig, server.host.Files[rke2.KubeconfigPath].Content)
	}) {
		path, reason := kubeconfigPath(local), "it is out of date"
		if c.in.Local.Kubeconfig == nil {
			reason = "it does not exist"
		}
		c.plan.add(Task{
			Kind: KindKubeconfig, Title: "export the kubeconfig to " + path, Reasons: []string{reason},
			action: exportKubeconfig{server.Host, path, export},
		}, c.up[server])
	}
	if path := kubectlPath(local); local.FetchKubectl && !c.in.Local.HasKubectl {
		c.plan.add(Task{
			Kind: KindKubectl, Title: "copy kubectl to " + path, Reasons: []string{"kubectl_localhost is set"},
			action: fetchFile{server.Host, rke2.DataDir(server.DataDir).Kubectl(), path, 0o755},
		}, c.up[server])
	}
}

// addHealthy also serves a run that changes nothing in a cluster that is not well yet: the run before it may have been cut short.
func (c *converger) addHealthy() {
	wait := awaitHealthy{noCNI: c.cluster.Network.LacksCNI(), checkData: c.datastoreCheck()}
	var unwell []string
	for _, n := range pick.Where(c.nodes, c.inCluster) {
		wait.include(n.Host, n.Role.Etcd, n.Role.ControlPlane)
		wait.nodes = append(wait.nodes, n.Name)
		if n.Role.Server() || c.up[n] != "" {
			wait.units = append(wait.units, nodeUnit{n.Host, n.Role.Unit(), n.dataOnHost()})
		}
		if n.object == nil || (!n.object.Ready && !wait.noCNI) || n.host.Etcd.OK != n.Role.Etcd || n.host.API.OK != n.Role.ControlPlane {
			unwell = append(unwell, n.Host)
		}
	}
	reason := "nodes were started or restarted"
	if len(c.up) == 0 {
		reason = "not healthy: " + words.List(unwell)
	}
	// Without a control plane no Node can appear, as when only the etcd hosts of a new cluster are started.
	noAPI := !slices.ContainsFunc(c.servers, func(n *node) bool { return n.Role.ControlPlane && (n.standing == member || c.up[n] != "") })
	if noAPI || (len(c.up) == 0 && (len(unwell) == 0 || len(c.plan.Held) > 0)) {
		return
	}
	c.plan.add(Task{Kind: KindHealthy, Title: "wait until the cluster is healthy", Reasons: []string{reason}, action: wait}, slices.Collect(maps.Values(c.up))...)
}

// applyMarks labels and taints a Node once it exists.
type applyMarks struct {
	nodeName string
	marks    kube.Marks
}

func (a applyMarks) run(ctx context.Context, env *Env, report reporter) error {
	return env.await(ctx, report, func(ctx context.Context) error {
		err := env.API.ApplyMarks(ctx, a.nodeName, a.marks)
		if kube.Rejected(err) {
			return poll.Hopeless(err)
		}
		return err
	})
}
