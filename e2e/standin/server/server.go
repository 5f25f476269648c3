// Package server is `rke2 server`: the supervisor, which runs etcd and the control plane and lets other nodes in.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

type datastore int

const (
	embeddedEtcd datastore = iota
	// remoteEtcd is the embedded etcd of other servers.
	remoteEtcd
	externalEtcd
	sqlite
)

type server struct {
	*agent.Node
	data      disk.Data
	cluster   config.Cluster
	datastore datastore
	// token is as configured, and may be empty.
	token string
	// logins are the passwords of the users server and node, as they were at the start.
	logins map[string]string
	// peer is the supervisor that server: names, if it was reached.
	peer *access.Client
	// member is this server's name in etcd.
	member string
	etcd   *clientv3.Client
	api    *kube.Client
	// reachedAPI is set once an API server has answered, and stays set.
	reachedAPI atomic.Bool
	// admitted maps the names of nodes let in before that to their passwords.
	admitted sync.Map
	nodes    nodeCache
	tasks    *errgroup.Group
	saving   sync.Mutex

	// changing guards password, and changes to the shared files.
	changing sync.Mutex
	// password encrypts the bootstrap data.
	password string
}

// Run is `rke2 server`.
func Run(ctx context.Context, node *agent.Node) (err error) {
	s := &server{Node: node, data: node.Data()}
	switch {
	case s.String("datastore-endpoint") != "":
		s.datastore = externalEtcd
	case s.Bool("disable-etcd") && s.IsSet("server"):
		s.datastore = remoteEtcd
	case s.Bool("disable-etcd"):
		s.datastore = sqlite
	}
	if err := s.CheckCharts(); err != nil {
		return err
	}
	// RKE2 stops pods before it looks at most of its settings, so even a refused reset takes etcd down.
	if err := s.removeUnwantedPods(); err != nil {
		return err
	}
	if err := s.checkSettings(); err != nil {
		return err
	}
	logrus.Infof("Starting rke2 %s", s.Release.Version)
	s.extendNoProxy()
	if err := errors.Join(os.MkdirAll(string(s.data), 0o755), os.MkdirAll(s.data.Server(), 0o700)); err != nil {
		return err
	}
	// Relative paths in the settings count from here.
	if err := os.Chdir(s.data.Server()); err != nil {
		return err
	}
	s.tasks, ctx = errgroup.WithContext(ctx)
	s.tasks.Go(func() error { return s.start(ctx) })
	s.tasks.Go(func() error {
		<-ctx.Done()
		return ctx.Err()
	})
	if err := s.tasks.Wait(); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

func (s *server) checkSettings() (err error) {
	if s.token, err = s.Secret("token"); err != nil {
		return err
	}
	switch endpoint := s.String("datastore-endpoint"); {
	case s.String("cluster-reset-restore-path") != "" && !s.Bool("cluster-reset"):
		return errors.New("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
	case s.datastore == remoteEtcd && s.String("server") == "":
		return errors.New("invalid flag use; --server is required with --disable-etcd")
	case endpoint != "" && s.Bool("disable-apiserver"):
		return errors.New("invalid flag use; cannot use --disable-apiserver with --datastore-endpoint")
	case endpoint != "" && !strings.HasPrefix(endpoint, "http"):
		return errors.New("the stand-in takes only etcd as an external datastore")
	case s.Duration("etcd-snapshot-reconcile-interval") <= 0:
		return errors.New("etcd-snapshot-reconcile-interval must be greater than 0s")
	case s.Bool("etcd-s3") && s.Duration("etcd-s3-timeout") <= 0:
		return errors.New("etcd-s3-timeout must be greater than 0s")
	}
	s.cluster, err = s.Cluster(s.IPs[0])
	return err
}

func (s *server) removeUnwantedPods() error {
	forced := os.Remove(s.data.ForceRestart()) == nil
	resetting := s.Bool("cluster-reset") || s.datastore == embeddedEtcd && !disk.Exists(s.data.Etcd("name"))
	unwanted := map[string]bool{
		pods.Etcd:              resetting || s.datastore != embeddedEtcd,
		pods.APIServer:         resetting || s.Bool("disable-apiserver"),
		pods.ControllerManager: s.Bool("disable-controller-manager"),
		pods.Scheduler:         s.Bool("disable-scheduler"),
	}
	if s.String("cluster-reset-restore-path") != "" {
		if err := disk.Write(s.data.ForceRestart(), nil, 0o600); err != nil {
			return err
		}
	}
	return s.Pods.Remove(slices.DeleteFunc(slices.Clone(pods.ServerPods), func(name string) bool { return !forced && !unwanted[name] })...)
}

func (s *server) extendNoProxy() {
	entries := []string{
		cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy")), ".svc", "." + s.cluster.ClusterDomain,
		config.Join(s.cluster.ClusterIPRanges), config.Join(s.cluster.ServiceIPRanges),
	}
	// These fail only for a malformed name.
	_ = os.Unsetenv("no_proxy")
	_ = os.Setenv("NO_PROXY", strings.Trim(strings.Join(entries, ","), ","))
}

func (s *server) start(ctx context.Context) error {
	if s.Bool("cluster-reset") {
		return s.reset(ctx)
	}
	if err := s.bootstrap(ctx); err != nil {
		return fmt.Errorf("preparing server: failed to bootstrap cluster data: %w", err)
	}
	checked := pods.APIServer
	if s.datastore == embeddedEtcd {
		checked = pods.Etcd
	}
	reconciled := s.Pods.Reconcile(ctx, checked)
	if err := s.startNode(ctx); err != nil {
		return err
	}
	if err := s.startDatastore(ctx); err != nil {
		return err
	}
	if s.Bool("disable-apiserver") {
		if err := agent.NotifyReady("rke2 is up and running"); err != nil {
			return err
		}
		if err := s.balanceAPIServers(ctx); err != nil {
			return err
		}
		return s.startControllers(ctx)
	}
	if err := s.startControlPlane(ctx, reconciled); err != nil {
		return err
	}
	if err := s.startControllers(ctx); err != nil {
		return err
	}
	return agent.NotifyReady("rke2 is up and running")
}

// startNode writes the credentials, opens the supervisor's port, and enrolls this node through it.
func (s *server) startNode(ctx context.Context) (err error) {
	if err := s.writeCredentials(); err != nil {
		return fmt.Errorf("preparing server: %w", err)
	}
	if s.api, err = kube.New(s.login("client-supervisor")); err != nil {
		return err
	}
	if s.etcd, err = s.dialEtcd(s.etcdEndpoints()...); err != nil {
		return err
	}
	if err := s.listen(ctx); err != nil {
		return err
	}
	supervisor := "https://" + net.JoinHostPort(s.ownAddress(), supervisorPort)
	if _, _, err := s.Enroll(ctx, supervisor, "K10::node:"+s.logins["node"], s.apiPort()); err != nil {
		return err
	}
	return s.StartKubelet(ctx, s.cluster)
}

// ownAddress is where this host reaches its own supervisor.
func (s *server) ownAddress() string {
	if ip := net.ParseIP(s.String("bind-address")); ip != nil && !ip.IsUnspecified() {
		return ip.String()
	}
	return "127.0.0.1"
}

// apiPort is the loopback port of the API server, or of the balancer in its place.
func (s *server) apiPort() int {
	if s.Bool("disable-apiserver") {
		return s.Int("lb-server-port") - 1
	}
	return 6443
}

// background runs work that lasts until the server ends.
func (s *server) background(work func()) {
	s.tasks.Go(func() error {
		work()
		return nil
	})
}

func (s *server) awaitAPI(ctx context.Context, failed func()) error {
	return poll.Until(ctx, "Waiting for API server to become available", func(ctx context.Context) error {
		if !s.Bool("disable-apiserver") {
			if err := s.Pods.Current(pods.APIServer); err != nil {
				return err
			}
		}
		err := s.api.Ready(ctx)
		if err != nil {
			failed()
		}
		return err
	})
}
