package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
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
func ChooseCopyHost(cluster *spec.Cluster, limit map[string]bool) (*spec.Node, error) {
	servers := slices.DeleteFunc(cluster.Servers(), func(n *spec.Node) bool { return limit != nil && !limit[n.Host] })
	switch {
	case cluster.ExternalDatastore:
		return nil, ErrExternalDatastore
	case !cluster.Disposable:
		return nil, errors.New("a copy is made only on a host whose inventory says rke2_disposable: true.\nGive the drill an inventory of its own, with one blank server.")
	case len(servers) != 1:
		return nil, fmt.Errorf("a copy is made on one server, and there are %d; choose one with --limit", len(servers))
	}
	return servers[0], nil
}

// PlanWipe plans the end of the copy on a host, or returns nil if it has none.
func PlanWipe(in Input, host string) *Plan {
	n := newSurvey(in.Cluster, in.State).named(host)
	if mark := n.noted().Restore; mark == nil || !mark.Copy {
		return nil
	}
	plan := &Plan{ClusterID: observe.Blank}
	plan.add(n.uninstallTask(engine.Gate{Phrase: DrillVerb + ":" + observe.Blank, Loss: "The copy that a drill has made on " + host + " is wiped."}, "the copy holds another cluster's Secrets"))
	return plan
}

// Plan refuses unless the host is blank.
func (c Copy) Plan(in Input) (*Rebuild, error) {
	n := newSurvey(in.Cluster, in.State).named(c.Host)
	if !n.host.Reached() {
		return nil, n.host.Err
	}
	errs := checkRestorable(c.Source.Release, in.Version)
	if m := n.host.Membership; m.Any() || n.running() || n.unit().Starting() {
		errs = append(errs, fmt.Errorf("%s is not blank, and the drill would wipe it: RKE2 has run there.\nChoose another host, or 'drover reset' it first.", n.Host))
	}
	for _, other := range c.Source.Nodes {
		if slices.ContainsFunc(other.Addresses, n.hasAddress) {
			errs = append(errs, fmt.Errorf("%s has the address of the snapshot's node %s, so that cluster's nodes would connect to the copy; choose another host", n.Host, other.Name))
		}
	}
	if err := multierror.Append(nil, append(errs, hasRoom(n, 2*c.Source.Size), n.checkCanRestore())...).ErrorOrNil(); err != nil {
		return nil, err
	}
	in.Cluster, in.Limit = c.inert(in.Cluster, n.Node), nil
	b := newRebuilder(in, Outage{Verb: DrillVerb, Now: c.Now})
	b.source, b.fence = c.Source, raiseFenceScript(c.Surroundings)
	b.begin(b.servers[0], rke2.Tokens{Server: c.Source.Token})
	b.mark.Snapshot, b.mark.Copy = c.Source.Snapshot, true
	return b.rebuild()
}

// inertSwitches leave an API server, etcd and a kubelet that has no pods.
var inertSwitches = []string{"disable-scheduler", "disable-controller-manager", "disable-cloud-controller", "disable-kube-proxy", "etcd-disable-snapshots"}

// inert is the cluster of the one host. Of the inventory it keeps what concerns the host: its preparation, registries and proxy.
func (c Copy) inert(cluster *spec.Cluster, host *spec.Node) *spec.Cluster {
	n := *host
	n.Name, n.Role, n.Labels, n.Taints = c.nodeName(), rke2.Role{Etcd: true, ControlPlane: true}, nil, nil
	n.Preparation.CertificateRenewal = ""
	n.Proxy.NoProxy = slices.Concat(n.Proxy.NoProxy, c.Surroundings) // a proxy would lead around the fence
	n.Config = rke2.Config{}
	for key, value := range host.Config {
		if !hasAnyPrefix(key, "etcd-s3", "etcd-snapshot", "cloud-", "enable-servicelb", "embedded-registry", "tls-san", "audit-policy", "kube-apiserver-") {
			n.Config[key] = value
		}
	}
	for _, key := range rke2.FixedKeys {
		if c.Source.Args != nil {
			n.Config[key] = c.Source.Args.FixedValue(key)
		}
	}
	for _, key := range inertSwitches {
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

// servedKinds are read through the API server. The names are those of snapshot.Contents.Objects.
var servedKinds = []schema.GroupVersionResource{
	{Version: "v1", Resource: "namespaces"}, {Version: "v1", Resource: "nodes"}, {Version: "v1", Resource: "pods"},
	{Version: "v1", Resource: "secrets"}, {Version: "v1", Resource: "configmaps"}, {Version: "v1", Resource: "services"},
	{Version: "v1", Resource: "serviceaccounts"}, {Version: "v1", Resource: "persistentvolumes"}, {Version: "v1", Resource: "persistentvolumeclaims"},
	{Group: "apps", Version: "v1", Resource: "deployments"}, {Group: "apps", Version: "v1", Resource: "statefulsets"},
	{Group: "apps", Version: "v1", Resource: "daemonsets"}, {Group: "batch", Version: "v1", Resource: "cronjobs"},
}

// Check compares the running copy with the snapshot. It reads at the snapshot's revision, so what the copy has written
// since does not blur the counts.
func (c Copy) Check(ctx context.Context, env *Env, data rke2.DataDir, objects map[string]int) []Check {
	compare := func(name string, wanted, count int, err error) Check {
		if err == nil && count != wanted {
			err = fmt.Errorf("the copy has %d, and the snapshot %d", count, wanted)
		}
		return Check{Name: name, Found: fmt.Sprintf("%d of %d", count, wanted), Err: err}
	}
	count, err := etcd.Gateway{Host: env.Hosts[c.Host], Data: data}.CountAt(ctx, snapshot.APIKeys, c.Source.Revision)
	checks := []Check{compare("etcd has the snapshot's keys, of "+words.Count(len(objects), "kind"), c.Source.Keys, count, err)}
	for _, kind := range servedKinds {
		count, err := env.API.CountAt(ctx, kind, c.Source.Revision)
		checks = append(checks, compare("the API serves the "+kind.Resource, objects[kind.Resource], count, err))
	}
	active, err := env.run(ctx, c.Host, scriptTimeout, fmt.Sprintf(`cd %s && for pod in kube-scheduler kube-controller-manager cloud-controller-manager kube-proxy; do [ ! -e $pod.yaml ] || echo $pod; done`,
		remote.Quote(data.PodManifests())))
	if err == nil && active != "" {
		err = errors.New("it runs " + words.List(strings.Fields(active)))
	}
	open, fenceErr := env.run(ctx, c.Host, scriptTimeout, testFenceScript(c.Surroundings))
	if fenceErr == nil && open != "" {
		fenceErr = errors.New("it has a route to " + words.List(strings.Fields(open)))
	}
	return append(checks,
		Check{Name: "the copy runs no scheduler, controller or proxy", Found: "Node " + c.nodeName(), Err: err},
		Check{Name: "the copy has no route to the snapshot's nodes and endpoints", Found: words.Count(len(c.Surroundings), "target"), Err: fenceErr})
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
