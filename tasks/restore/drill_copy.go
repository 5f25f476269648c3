package restore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Copy restores another cluster's snapshot on one blank server, in a form that cannot act on anything.
type Copy struct {
	Host   string
	Source *Source
	// Surroundings are the addresses, ranges and names that the copy must not reach.
	Surroundings []string
	Now          time.Time
}

// ChooseCopyHost returns the server that a copy goes to: the inventory's only one, or the only one within the limit.
func ChooseCopyHost(wanted *spec.Cluster, limit map[string]bool) (*spec.Node, error) {
	servers := slices.DeleteFunc(wanted.Servers(), func(n *spec.Node) bool { return limit != nil && !limit[n.Host] })
	switch {
	case wanted.ExternalDatastore:
		return nil, cluster.ErrExternalDatastore
	case !wanted.Disposable:
		return nil, errors.New("a copy is made only on a host whose inventory says rke2_disposable: true.\n" +
			"Give the drill an inventory of its own, with one blank server.")
	case len(servers) != 1:
		return nil, fmt.Errorf("a copy is made on one server, and there are %d; choose one with --limit", len(servers))
	}
	return servers[0], nil
}

// PlanWipe plans the end of the copy on a host, or returns nil if it has none.
func PlanWipe(in plan.Input, name string) *plan.Plan {
	n := in.View().Named(name)
	if mark := n.Record().Restore; mark == nil || !mark.Copy {
		return nil
	}
	p := plan.New(identity.Blank, rke2.Version{})
	p.Add(host.UninstallTask(n, engine.Gate{
		Phrase: DrillVerb + ":" + identity.Blank, Loss: "The copy that a drill has made on " + name + " is wiped.",
	}, "the copy holds another cluster's Secrets"))
	return p
}

// Plan refuses unless the host is blank.
func (c Copy) Plan(in plan.Input) (*Rebuild, error) {
	n := in.View().Named(c.Host)
	if !n.Reached() {
		return nil, n.Live.Err
	}
	errs := checkRestorable(c.Source.Release, in.Version)
	if n.HasIdentity() {
		errs = append(errs, fmt.Errorf("%s is not blank, and the drill would wipe it: RKE2 has run there.\n"+
			"Choose another host, or 'drover reset' it first.", n.Host))
	}
	for _, other := range c.Source.Nodes {
		if slices.ContainsFunc(other.Addresses, n.HasAddress) {
			errs = append(errs, fmt.Errorf("%s has the address of the snapshot's node %s, so that cluster's nodes would connect to the copy; "+
				"choose another host", n.Host, other.Name))
		}
	}
	if err := cluster.Refusal(append(errs, cluster.HasRoom(n, 2*c.Source.Size), n.CheckCanRestore())...); err != nil {
		return nil, err
	}
	in.Cluster, in.Limit = c.inert(in.Cluster, n.Node), nil
	b := newRebuilder(in, Options{Verb: DrillVerb, Now: c.Now})
	b.source, b.fence = c.Source, c.Surroundings
	b.begin(b.Servers[0], rke2.Tokens{Server: c.Source.Token})
	b.mark.Snapshot, b.mark.Copy = c.Source.Snapshot, true
	// A copy is never continued. Its note comes first, so that whatever of it has reached the host is wiped.
	after := b.planForAfterwards()
	return b.result(b.plan.Build(
		b.measure, after.DownloadAll, b.noteBegin, b.uploadSnapshot,
		after.RollNodes(after.Stage, after.Configure, b.resetLeader, after.Start), b.addGate,
	))
}

// InertSwitches leave an API server, etcd and a kubelet that has no pods.
var InertSwitches = []string{
	"disable-scheduler", "disable-controller-manager", "disable-cloud-controller", "disable-kube-proxy", "etcd-disable-snapshots",
}

// outwardKeys begin the settings that a copy does without.
var outwardKeys = []string{
	"etcd-s3", "etcd-snapshot", "cloud-", "enable-servicelb", "embedded-registry", "tls-san", "audit-policy", "kube-apiserver-",
}

// inert is the cluster of the one host. Of the inventory it keeps what concerns the host: its preparation, registries and proxy.
func (c Copy) inert(cluster *spec.Cluster, host *spec.Node) *spec.Cluster {
	n := *host
	n.Name, n.Role, n.Labels, n.Taints = c.nodeName(), rke2.Role{Etcd: true, ControlPlane: true}, nil, nil
	n.Preparation.CertificateRenewal = ""
	n.Proxy.NoProxy = slices.Concat(n.Proxy.NoProxy, c.Surroundings) // a proxy would lead around the fence
	n.Config = rke2.Config{}
	for key, value := range host.Config {
		if !slices.ContainsFunc(outwardKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			n.Config[key] = value
		}
	}
	for _, key := range rke2.FixedKeys {
		if c.Source.Args != nil {
			n.Config[key] = c.Source.Args.FixedValue(key)
		}
	}
	for _, key := range InertSwitches {
		n.Config[key] = true
	}
	return &spec.Cluster{
		Name: cluster.Name, Nodes: []*spec.Node{&n}, Release: cluster.Release, Network: cluster.Network,
		Operations: cluster.Operations, Local: cluster.Local, Secrets: cluster.Secrets,
	}
}

// nodeName is not in the snapshot: under a name that is, the kubelet would start that node's pods.
func (c Copy) nodeName() string {
	name := fmt.Sprintf("drover-drill-%d", c.Now.Unix())
	for slices.ContainsFunc(c.Source.Nodes, func(n snapshot.Node) bool { return n.Name == name }) {
		name += "x"
	}
	return name
}

// Checks are for the running copy. objects counts the snapshot's, by kind.
func (c Copy) Checks(data rke2.DataDir, objects map[string]int) action.CopyChecks {
	return action.CopyChecks{
		Host: c.Host, NodeName: c.nodeName(), Data: data, Snapshot: c.Source.Snapshot, Objects: objects, Fence: c.Surroundings,
	}
}
