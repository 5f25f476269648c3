package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// initialized reports whether etcd has ever run here.
func (s *server) initialized() bool { return disk.Exists(s.data.Etcd("member/wal")) }

// bootstrap puts the cluster's shared files on disk. It leaves a bootstrapping server to make its own.
func (s *server) bootstrap(ctx context.Context) error {
	if s.datastore == externalEtcd || s.datastore == sqlite {
		return s.bootstrapFromDatastore(ctx)
	}
	// RKE2 honours this file, but only k3s's built-in etcd writes it.
	if s.datastore == embeddedEtcd && disk.Exists(s.data.Etcd("tombstone")) {
		if s.String("server") == "" {
			return errors.New("tombstone file has been detected but --server is empty: " +
				"backup and delete ${datadir}/server/db to create a new cluster, or set --server to rejoin the cluster")
		}
		logrus.Info("tombstone file has been detected, removing ${datadir}/server/db to rejoin the cluster")
		if err := errors.Join(s.Pods.Remove(pods.Etcd), os.Rename(s.data.Etcd(), stamped(s.data.Etcd()+"-backup"))); err != nil {
			return err
		}
	}
	switch {
	case s.datastore == embeddedEtcd && s.initialized():
		logrus.Info("Managed etcd cluster bootstrap already complete and initialized")
		return s.bootstrapMember(ctx)
	case s.String("server") == "":
		logrus.Info("Managed etcd cluster initializing")
		return nil
	case s.token == "":
		return errors.New("token is required to join a cluster")
	}
	logrus.Info("Managed etcd cluster not yet initialized")
	if s.ownCA() == nil {
		access.WarnIfUnpinned(s.token)
	}
	if err := s.reachPeer(ctx, 20*time.Second); err != nil {
		return fmt.Errorf("failed to validate token: %w", err)
	}
	if err := s.compareSettings(ctx); err != nil {
		return fmt.Errorf("failed to validate server configuration: %w", err)
	}
	return s.bootstrapFromPeer(ctx)
}

func stamped(path string) string { return fmt.Sprintf("%s-%d", path, time.Now().Unix()) }

func (s *server) reachPeer(ctx context.Context, patience time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.peer, err = access.ConnectKnowing(ctx, s.String("server"), s.token, "server", s.ownCA())
	return err
}

// ownCA is nil before the first join.
func (s *server) ownCA() []byte {
	ca, _ := os.ReadFile(s.data.TLS("server-ca.crt"))
	return ca
}

// compareSettings asks as a node, with the agent token if there is one. That token is checked against the CA by itself.
func (s *server) compareSettings(ctx context.Context) error {
	token, err := s.Secret("agent-token")
	if err != nil {
		return err
	}
	if token != "" && s.ownCA() == nil {
		access.WarnIfUnpinned(token)
	}
	peer, err := access.ConnectKnowing(ctx, s.String("server"), cmp.Or(token, s.token), "node", s.ownCA())
	if err != nil {
		return err
	}
	var peers config.Cluster
	if err := peer.Get(ctx, "/v1-rke2/config", &peers); err != nil {
		logrus.Warnf("Skipping cluster configuration validation: %v", err)
		return nil
	}
	return s.cluster.Compare(peers.Critical)
}

func (s *server) bootstrapFromPeer(ctx context.Context) error {
	var bundle bootstrap.Bundle
	if err := s.peer.Get(ctx, "/v1-rke2/server-bootstrap", &bundle); err != nil {
		return err
	}
	return bundle.Reconcile(s.data.Server())
}

// bootstrapMember refreshes the shared files through server: if it can, and otherwise from its own copy of the datastore.
func (s *server) bootstrapMember(ctx context.Context) error {
	if s.String("server") != "" && s.token != "" && s.reachPeer(ctx, 3*time.Second) == nil {
		err := s.bootstrapFromPeer(ctx)
		if _, isNewer := errors.AsType[*bootstrap.NewerError](err); err == nil || isNewer {
			return err
		}
		logrus.Warnf("Unable to reconcile with remote datastore: %v", err)
	}
	password, err := s.knownPassword()
	if err != nil || password == "" {
		return err
	}
	records, err := s.localRecords(ctx)
	if err != nil {
		return err
	}
	bundle, err := records.Open(password)
	if err != nil {
		return fmt.Errorf("Failed to reconcile with temporary etcd: %w", err)
	}
	return bundle.Reconcile(s.data.Server())
}

// localRecords needs no quorum. A running etcd locks its file, so it is asked, or failing that its file is copied.
func (s *server) localRecords(ctx context.Context) (bootstrap.Records, error) {
	database := s.data.Etcd("member/snap/db")
	if !pods.Running(pods.Etcd) {
		return bootstrap.Extract(database)
	}
	if etcd, err := s.dialEtcd(localEtcd); err == nil {
		defer etcd.Close()
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if records, err := bootstrap.Fetch(ctx, etcd, clientv3.WithSerializable()); err == nil {
			return records, nil
		}
	}
	copied := s.data.Server("db/etcd-tmp")
	defer os.Remove(copied)
	content, err := os.ReadFile(database)
	if err := errors.Join(err, disk.Write(copied, content, 0o600)); err != nil {
		return nil, err
	}
	return bootstrap.Extract(copied)
}

// bootstrapFromDatastore lets the first server claim the datastore, and makes the others wait for its files.
func (s *server) bootstrapFromDatastore(ctx context.Context) error {
	if s.datastore == sqlite {
		s.tasks.Go(func() error { return s.runSQLite(ctx) })
	}
	known, err := s.knownPassword()
	if err != nil {
		return err
	}
	s.password = cmp.Or(known, disk.RandomHex(32))
	etcd, err := s.dialEtcd(s.etcdEndpoints()...)
	if err != nil {
		return err
	}
	defer etcd.Close()
	for {
		bundle, claimed, err := s.fetchOrClaim(ctx, etcd)
		if err != nil || claimed {
			return err
		}
		if bundle != nil {
			return bundle.Reconcile(s.data.Server())
		}
		logrus.Info("Bootstrap key is locked - waiting for data to be populated by another server")
		poll.Sleep(ctx, time.Second)
	}
}

func (s *server) fetchOrClaim(ctx context.Context, etcd *clientv3.Client) (bundle bootstrap.Bundle, claimed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if bundle, err = s.storedBundle(ctx, etcd); err != nil || bundle != nil {
		return bundle, false, err
	}
	claimed, err = bootstrap.Claim(ctx, etcd, s.password)
	return nil, claimed, err
}

func (s *server) storedBundle(ctx context.Context, etcd clientv3.KV) (bootstrap.Bundle, error) {
	records, err := bootstrap.Fetch(ctx, etcd)
	if err != nil {
		return nil, err
	}
	return records.Open(s.password)
}

// saveBundle stores the shared files as they are on disk.
func (s *server) saveBundle(ctx context.Context) error {
	bundle, err := bootstrap.Read(s.data.Server())
	if err != nil {
		return err
	}
	logrus.Info("Saving cluster bootstrap data to datastore")
	return bundle.Store(ctx, s.etcd, s.password)
}

// ensureBundle stores the shared files unless the datastore has them, and fails if it belongs to another token.
func (s *server) ensureBundle(ctx context.Context) error {
	var otherToken error
	err := poll.Until(ctx, "Failed to save bootstrap data", func(ctx context.Context) error {
		s.changing.Lock()
		defer s.changing.Unlock()
		bundle, err := s.storedBundle(ctx, s.etcd)
		switch {
		case errors.Is(err, bootstrap.ErrOtherToken):
			otherToken = err
			return nil
		case err != nil || bundle != nil:
			return err
		}
		return s.saveBundle(ctx)
	})
	return errors.Join(err, otherToken)
}
