package action

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/traffic"
	"github.com/drover-rke2/drover/internal/words"
)

// Check is one thing that a drill has looked at.
type Check = traffic.Check

type PutMarker struct{ Name string }

func (p PutMarker) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return env.API.PutMarker(ctx, p.Name) })
}

// SaveOnHost takes a snapshot that stays on its server, and sets File to its path.
type SaveOnHost struct {
	Source SnapshotSource
	Name   string
	File   *string
}

func (s SaveOnHost) Run(ctx context.Context, env *Env, _ Reporter) (err error) {
	*s.File, _, err = s.Source.save(ctx, env, s.Name)
	return err
}

// DrillChecks looks at a cluster that a drill has restored. Before and After are the markers' names.
type DrillChecks struct {
	Before, After string
	Nodes         []string
	NoCNI         bool
}

func (d DrillChecks) Check(ctx context.Context, env *Env) []Check {
	marker := func(title, name string, wanted bool) Check {
		has, err := env.API.HasMarker(ctx, name)
		if err == nil && has != wanted {
			err = errors.New(map[bool]string{true: "it is missing", false: "it is there"}[wanted])
		}
		return Check{Name: title, Found: "ConfigMap kube-system/" + name, Err: err}
	}
	ready := Check{Name: "every node is Ready"}
	objects, err := env.API.Nodes(ctx)
	late := notReady(d.Nodes, objects, d.NoCNI)
	if ready.Found, ready.Err = fmt.Sprintf("%d of %d", len(d.Nodes)-len(late), len(d.Nodes)), err; err == nil && len(late) > 0 {
		ready.Err = errors.New("not Ready: " + words.List(late))
	}
	return []Check{marker("the first marker is back", d.Before, true), marker("the second marker is gone", d.After, false), ready}
}

type CleanDrill struct {
	Source SnapshotSource
	File   string
}

func (c CleanDrill) Run(ctx context.Context, env *Env, report Reporter) error {
	if err := env.AwaitBriefly(ctx, report, env.API.DeleteMarkers); err != nil {
		return err
	}
	return env.do(ctx, c.Source.Host, ScriptTimeout, step("delete-snapshot", c.Source.Binary, path.Base(c.File), c.File))
}

// servedKinds are read through the API server. The names are those of snapshot.Contents.Objects.
var servedKinds = []schema.GroupVersionResource{
	{Version: "v1", Resource: "namespaces"}, {Version: "v1", Resource: "nodes"}, {Version: "v1", Resource: "pods"},
	{Version: "v1", Resource: "secrets"}, {Version: "v1", Resource: "configmaps"}, {Version: "v1", Resource: "services"},
	{Version: "v1", Resource: "serviceaccounts"}, {Version: "v1", Resource: "persistentvolumes"},
	{Version: "v1", Resource: "persistentvolumeclaims"},
	{Group: "apps", Version: "v1", Resource: "deployments"}, {Group: "apps", Version: "v1", Resource: "statefulsets"},
	{Group: "apps", Version: "v1", Resource: "daemonsets"}, {Group: "batch", Version: "v1", Resource: "cronjobs"},
}

// CopyChecks compares a drill's copy with its snapshot. It reads at the snapshot's revision, so what the copy has written
// since does not blur the counts.
type CopyChecks struct {
	Host, NodeName string
	Data           rke2.DataDir
	Snapshot       record.Snapshot
	Objects        map[string]int
	Fence          []string
}

func (c CopyChecks) Check(ctx context.Context, env *Env) []Check {
	compare := func(name string, wanted, count int, err error) Check {
		if err == nil && count != wanted {
			err = fmt.Errorf("the copy has %d, and the snapshot %d", count, wanted)
		}
		return Check{Name: name, Found: fmt.Sprintf("%d of %d", count, wanted), Err: err}
	}
	count, err := etcd.Gateway{Host: env.Hosts[c.Host], Data: c.Data}.CountAt(ctx, snapshot.APIKeys, c.Snapshot.Revision)
	checks := []Check{compare("etcd has the snapshot's keys, of "+words.Count(len(c.Objects), "kind"), c.Snapshot.Keys, count, err)}
	for _, kind := range servedKinds {
		count, err := env.API.CountAt(ctx, kind, c.Snapshot.Revision)
		checks = append(checks, compare("the API serves the "+kind.Resource, c.Objects[kind.Resource], count, err))
	}
	active, err := env.run(ctx, c.Host, ScriptTimeout, step("active-pods", c.Data.PodManifests()))
	if err == nil && active != "" {
		err = errors.New("it runs " + words.List(strings.Fields(active)))
	}
	open, fenceErr := env.run(ctx, c.Host, ScriptTimeout, testFenceScript(c.Fence))
	if fenceErr == nil && open != "" {
		fenceErr = errors.New("it has a route to " + words.List(strings.Fields(open)))
	}
	return append(checks,
		Check{Name: "the copy runs no scheduler, controller or proxy", Found: "Node " + c.NodeName, Err: err},
		Check{Name: "the copy has no route to the snapshot's nodes and endpoints", Found: words.Count(len(c.Fence), "target"), Err: fenceErr})
}
