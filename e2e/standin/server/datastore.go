package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/balancer"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/pki"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

const (
	localEtcd = "https://127.0.0.1:2379"
	// sqliteEtcd is a private etcd that takes SQLite's place.
	sqliteEtcd = "http://127.0.0.1:2399"
	// apiAddressesKey tells servers without an API server where the others' are.
	apiAddressesKey = "rke2/apiaddresses"
)

func (s *server) etcdEndpoints() []string {
	switch s.datastore {
	case externalEtcd:
		return s.Split("datastore-endpoint")
	case sqlite:
		return []string{sqliteEtcd}
	default:
		return []string{localEtcd}
	}
}

// etcdFiles are the CA, certificate and key of the datastore's clients.
func (s *server) etcdFiles() (ca, cert, key string) {
	if s.datastore == externalEtcd || s.datastore == sqlite {
		return s.String("datastore-cafile"), s.String("datastore-certfile"), s.String("datastore-keyfile")
	}
	return s.data.TLS("etcd/server-ca.crt"), s.data.TLS("etcd/client.crt"), s.data.TLS("etcd/client.key")
}

// dialEtcd makes a client that connects when it is first used.
func (s *server) dialEtcd(endpoints ...string) (_ *clientv3.Client, err error) {
	var secure *tls.Config
	if len(endpoints) > 0 && strings.HasPrefix(endpoints[0], "https:") {
		if secure, err = pki.Config(s.etcdFiles()); err != nil {
			return nil, err
		}
	}
	return clientv3.New(clientv3.Config{
		Endpoints: endpoints, TLS: secure, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.2, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		})},
	})
}

// startDatastore returns once the datastore works and holds the bootstrap data.
func (s *server) startDatastore(ctx context.Context) (err error) {
	switch s.datastore {
	case embeddedEtcd:
		err = s.startEtcd(ctx)
	case remoteEtcd:
		err = s.balanceEtcd(ctx)
	}
	if err != nil {
		return err
	}
	return s.ensureBundle(ctx)
}

// runSQLite keeps the data in a process that ends with the server's, as SQLite's would.
func (s *server) runSQLite(ctx context.Context) error {
	runtime.LockOSThread()
	if err := disk.Write(s.data.Server("db/state.db"), nil, 0o600); err != nil {
		return err
	}
	etcd := exec.CommandContext(ctx, s.Pods.Program(pods.Etcd), "--data-dir", s.data.Server("db/state.db.d"),
		"--listen-client-urls", sqliteEtcd, "--advertise-client-urls", sqliteEtcd, "--listen-peer-urls", "http://127.0.0.1:2400")
	etcd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	logrus.Info("Configuring sqlite3 database connection pooling")
	return errors.Join(etcd.Run(), ctx.Err())
}

// memberList is the answer of /db/info.
type memberList struct {
	Members []*etcdserverpb.Member `json:"members"`
}

func (l memberList) voterURLs() []string {
	var urls []string
	for _, member := range l.Members {
		if !member.IsLearner {
			urls = append(urls, member.ClientURLs...)
		}
	}
	return urls
}

func (s *server) members(ctx context.Context) (memberList, error) {
	response, err := s.etcd.MemberList(ctx)
	if err != nil {
		return memberList{}, err
	}
	return memberList{response.Members}, nil
}

// balanceEtcd makes the other servers' etcd look local.
func (s *server) balanceEtcd(ctx context.Context) error {
	proxy, err := balancer.Start(ctx, s.data, "rke2-etcd-server-load-balancer", 2379, "")
	if err != nil {
		return err
	}
	update := func(list memberList) {
		proxy.Update(strings.Fields(strings.ReplaceAll(strings.Join(list.voterURLs(), " "), "https://", "")))
	}
	err = poll.Until(ctx, "Failed to get etcd client URLs", func(ctx context.Context) error {
		var list memberList
		err := s.peer.Get(ctx, "/db/info", &list)
		update(list)
		return err
	})
	s.background(func() {
		poll.Every(ctx, 2*time.Second, "Failed to get etcd ClientURLs", func(ctx context.Context) error {
			list, err := s.members(ctx)
			update(list)
			return err
		})
	})
	return err
}

func (s *server) storedAPIServers(ctx context.Context) ([]string, error) {
	response, err := s.etcd.Get(ctx, apiAddressesKey)
	if err != nil {
		return nil, err
	}
	if len(response.Kvs) == 0 {
		return nil, errors.New("apiserver addresses not yet set")
	}
	var addresses []string
	err = json.Unmarshal(response.Kvs[0].Value, &addresses)
	return addresses, err
}

func (s *server) publishAPIServers(ctx context.Context) {
	s.api.WatchAPIServers(ctx, func(addresses []string) {
		list := fmt.Sprintf(`["%s"]`, strings.Join(addresses, `","`))
		// This fails only when the server ends.
		_ = poll.Until(ctx, "Failed to store apiserver addresses", func(ctx context.Context) error {
			_, err := s.etcd.Put(ctx, apiAddressesKey, list)
			return err
		})
	})
}

// balanceAPIServers makes the other servers' API look local, and waits until one of them answers.
func (s *server) balanceAPIServers(ctx context.Context) error {
	_, err := balancer.Start(ctx, s.data, agent.SupervisorBalancer, s.Int("lb-server-port"), s.ownAddress()+":"+supervisorPort)
	if err != nil {
		return err
	}
	proxy, err := balancer.Start(ctx, s.data, agent.APIBalancer, s.apiPort(), "")
	if err != nil {
		return err
	}
	s.background(func() {
		poll.Every(ctx, time.Second, "Waiting for apiserver addresses", func(ctx context.Context) error {
			addresses, err := s.storedAPIServers(ctx)
			proxy.Update(addresses)
			return err
		})
	})
	return s.awaitAPI(ctx, proxy.Shun)
}
