package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const probeTimeout = time.Minute

// Observer fills a State. Its methods are called one at a time.
type Observer struct {
	State State

	view func(host string) *view
	// asked holds the inputs of the probe that each host last answered.
	asked map[string]string
}

// NewObserver reads through these connections, to which the caller may add.
func NewObserver[C Connection](connections map[string]C) *Observer {
	view := func(host string) *view { return viewOf(connections[host]) }
	return &Observer{State: State{Hosts: map[string]*Host{}}, view: view, asked: map[string]string{}}
}

// ReadHosts probes all connected nodes at once. Called again, it probes only those of which
// the cluster now asks something else.
func (o *Observer) ReadHosts(ctx context.Context, cluster *spec.Cluster) {
	hosts, inputs := make([]*Host, len(cluster.Nodes)), make([]string, len(cluster.Nodes))
	var probes conc.WaitGroup
	for i, node := range cluster.Nodes {
		connection := o.view(node.Host)
		if connection == nil {
			continue
		}
		probes.Go(func() {
			q := queryFor(cluster, node)
			if inputs[i] = fmt.Sprint(q.vars(), shell.Args(q.paths()...)); inputs[i] != o.asked[node.Host] {
				hosts[i] = readHost(ctx, connection.read, node.Host, q)
			}
		})
	}
	probes.Wait()
	for i, host := range hosts {
		if name := cluster.Nodes[i].Host; host != nil {
			o.State.Hosts[name], o.asked[name] = host, inputs[i]
		}
	}
}

func queryFor(cluster *spec.Cluster, node *spec.Node) query {
	q := query{data: rke2.DataDir(node.DataDir), settings: prepare.For(node).Settings, server: node.Role.Server(), site: node.Site}
	files, _ := cluster.Files(node, rke2.Tokens{}) // the planner reports what cannot be rendered
	q.files = pick.Map(files, func(file rke2.File) string { return file.Path })
	return q
}

// readHost needs a second probe only when the first shows where else to look.
func readHost(ctx context.Context, read reader, name string, q query) *Host {
	host, err := probe(ctx, read, name, q)
	if err != nil {
		return &Host{Err: err}
	}
	further := q
	// A node whose data lives elsewhere must not look blank.
	if host.Membership.NodePassword && !host.Membership.Identity.Known() {
		further.data = host.Config.DataDir()
	}
	if host.Record != nil {
		further.files = slices.AppendSeq(slices.Clone(q.files), maps.Keys(host.Record.Files))
	}
	further.files = slices.Concat(further.files, host.toDiff(q.site))
	further.adopting = host.ConfiguredByOthers() || further.data != q.data
	if further.adopting || !slices.Equal(further.paths(), q.paths()) {
		if host, err = probe(ctx, read, name, further); err != nil {
			return &Host{Err: err}
		}
	}
	return host
}

func probe(ctx context.Context, read reader, name string, q query) (*Host, error) {
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	asked := time.Now()
	answer, err := read(limited, "probe", q.vars(), q.paths()...)
	answered := time.Now()
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return nil, fmt.Errorf("%s: %w: the probe got no answer within %s; look for a hung disk or systemd",
			name, remote.ErrUnreachable, probeTimeout)
	}
	if err != nil {
		return nil, err
	}
	host, err := q.parse(answer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	host.System.Clock.Asked, host.System.Clock.Answered = asked, answered
	return host, nil
}
