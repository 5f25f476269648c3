package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const apiTimeout = 30 * time.Second

// DialAhead opens the connections that ReadCluster will need, while the hosts are still being read.
func (o *Observer) DialAhead(nodes []*spec.Node) {
	api := fmt.Sprint("127.0.0.1:", rke2.APIPort)
	forLists := slices.Repeat([]string{api}, 3+kube.SystemRequests)
	for _, node := range nodes {
		connection := o.view(node.Host)
		if connection != nil && node.Role.Etcd {
			connection.dialAhead(etcd.Addresses()...)
		}
		if connection != nil && node.Role.ControlPlane {
			connection.dialAhead(append(forLists, api)...)
			forLists = nil
		}
	}
}

// API is the part of the Kubernetes client that only reads.
type API interface {
	Ready(ctx context.Context, host string) error
	Nodes(context.Context) (map[string]kube.Node, error)
	NodePasswords(context.Context) (map[string]bool, error)
	Charts(context.Context) (charts, configs []string, err error)
	Datastore(context.Context) (kube.Datastore, error)
	System(context.Context) (*kube.System, error)
}

// ReadCluster asks each server how its etcd and API are, and one of them for the Nodes.
func (o *Observer) ReadCluster(ctx context.Context, cluster *spec.Cluster, client API) error {
	var first *Host
	for _, node := range cluster.Nodes {
		if host := o.State.Hosts[node.Host]; node.Role.ControlPlane && host.Reached() {
			first = cmp.Or(first, host)
		}
	}
	// The first server is usually ready, so it is asked for the lists beside its health. If not, they are not waited for.
	withCharts := slices.ContainsFunc(slices.Collect(maps.Values(o.State.Hosts)), (*Host).ConfiguredByOthers)
	hopeful, giveUp := context.WithCancel(ctx)
	defer giveUp()
	early := make(chan lists, 1)
	if first != nil && first.Membership.Server {
		go func() { early <- readLists(hopeful, client, withCharts) }()
	}
	if apiReady := o.readHealth(ctx, cluster, client); !apiReady {
		return nil
	}
	var read lists
	if first.API.OK {
		read = <-early
	}
	if giveUp(); !first.API.OK || read.err != nil {
		read = readLists(ctx, client, withCharts)
	}
	o.State.Nodes, o.State.NodePasswords, o.State.Charts = read.nodes, read.passwords, read.charts
	o.State.Datastore, o.State.System, o.State.Unread = read.datastore, read.system, read.err
	return read.err
}

// readHealth reports whether any API server is ready.
func (o *Observer) readHealth(ctx context.Context, cluster *spec.Cluster, client API) (apiReady bool) {
	var questions conc.WaitGroup
	for _, node := range cluster.Nodes {
		host, connection := o.State.Hosts[node.Host], o.view(node.Host)
		if !host.Reached() {
			continue
		}
		if host.Membership.EtcdData {
			questions.Go(func() { host.Etcd = healthOf(connection.etcdStatus(ctx)) })
			questions.Go(func() { host.Members, _ = connection.etcdMembers(ctx) }) // nil says it
		}
		if node.Role.ControlPlane && host.Membership.Server {
			questions.Go(func() { host.API = healthOf(client.Ready(ctx, node.Host)) })
		}
	}
	questions.Wait()

	membersFromQuorum := false
	for _, node := range cluster.Nodes {
		host := o.State.Hosts[node.Host]
		if !host.Reached() {
			continue
		}
		apiReady = apiReady || host.API.OK
		if host.Members != nil && !membersFromQuorum {
			o.State.Members, membersFromQuorum = host.Members, host.Etcd.OK
		}
	}
	return apiReady
}

// lists is what the API says of the whole cluster.
type lists struct {
	nodes     map[string]kube.Node
	passwords map[string]bool
	charts    *Charts
	datastore kube.Datastore
	system    *kube.System
	err       error
}

func readLists(ctx context.Context, client API, withCharts bool) (read lists) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var nodesErr, passwordsErr, chartsErr, datastoreErr, systemErr error
	var requests conc.WaitGroup
	if withCharts {
		requests.Go(func() {
			var charts Charts
			if charts.Deployed, charts.Configured, chartsErr = client.Charts(ctx); chartsErr == nil {
				read.charts = &charts
			}
		})
	}
	requests.Go(func() { read.nodes, nodesErr = client.Nodes(ctx) })
	requests.Go(func() { read.passwords, passwordsErr = client.NodePasswords(ctx) })
	requests.Go(func() { read.datastore, datastoreErr = client.Datastore(ctx) })
	requests.Go(func() { read.system, systemErr = client.System(ctx) })
	requests.Wait()
	read.err = errors.Join(nodesErr, passwordsErr, chartsErr, datastoreErr, systemErr)
	return read
}

func healthOf(err error) Health {
	if err == nil {
		return Health{OK: true, Running: true}
	}
	return Health{OK: errors.Is(err, etcd.ErrNoSpace), Running: !errors.Is(err, etcd.ErrDown), Problem: err.Error()}
}
