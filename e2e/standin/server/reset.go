package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
	"github.com/drover-rke2/drover/e2e/standin/snapshots"
)

const resetDone = "Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. " +
	"Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes"

// errFinished ends the server's tasks after a reset, and is no failure.
var errFinished = errors.New("finished")

func (s *server) resetFlag() string { return s.data.Server("db/reset-flag") }

func (s *server) checkReset(restoring bool) error {
	switch token := s.data.Server("token"); {
	case s.String("server") != "":
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	case s.datastore != embeddedEtcd:
		return errNoEtcd
	case restoring && s.String("token") == "" && !disk.Exists(token):
		return errors.New(token + " does not exist, please pass --token to complete the restoration")
	case !restoring && disk.Exists(s.resetFlag()):
		return errors.New("Managed etcd cluster membership was previously reset, please remove the cluster-reset flag and start rke2 normally. " +
			"If you need to perform another cluster reset, you must first manually delete the file at " + s.resetFlag())
	}
	return nil
}

// reset is --cluster-reset: it makes this server the only member, of its own data or of a snapshot's.
func (s *server) reset(ctx context.Context) error {
	path := s.String("cluster-reset-restore-path")
	if err := s.checkReset(path != ""); err != nil {
		return err
	}
	for _, name := range []string{agent.SupervisorBalancer, agent.APIBalancer} {
		if err := os.RemoveAll(s.data.Agent("etc", name+".json")); err != nil {
			return err
		}
	}
	if err := s.startNode(ctx); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(s.data.Etcd("name")), s.nameMember()); err != nil {
		return err
	}
	if path != "" {
		if err := s.restore(ctx, path); err != nil {
			return fmt.Errorf("starting kubernetes: failed to start cluster: start managed database: %w", err)
		}
	}
	logrus.Info("Starting etcd for new cluster, cluster-reset=true")
	if err := errors.Join(disk.Write(s.resetFlag(), nil, 0o600), s.applyEtcd(s.alone(), true)); err != nil {
		return err
	}
	// A failure leaves etcd running, and newer releases do not wait for its end after a success either.
	if err := s.rebootstrap(ctx); errors.Is(err, bootstrap.ErrOtherToken) && s.Release.WrapsShutdown {
		return agent.Shutdown{Reason: fmt.Errorf("failed to save bootstrap data: %w", err)}
	} else if err != nil {
		return err
	}
	if s.Release.WrapsShutdown {
		return agent.Shutdown{Reason: errors.New(strconv.Quote(resetDone))}
	}
	if err := s.Pods.Remove(pods.Etcd); err != nil {
		return err
	}
	logrus.Info(resetDone)
	return errFinished
}

// restore moves the old data aside before it finds out whether the snapshot is any good.
func (s *server) restore(ctx context.Context, name string) error {
	store, err := s.openStore(ctx, snapshots.NewRequest("", s.Values))
	if err != nil {
		return err
	}
	file, err := store.Locate(ctx, name)
	if err != nil {
		return err
	}
	old := stamped(s.data.Etcd() + "-old")
	if err := os.Rename(s.data.Etcd(), old); err != nil {
		return err
	}
	logrus.Infof("Pre-restore etcd database moved to %s", old)
	restore := exec.CommandContext(ctx, s.Pods.Program(pods.Etcd), "restore-snapshot", file, s.data.Etcd(), s.member, s.peerURL())
	if output, err := restore.CombinedOutput(); err != nil {
		return errors.New(strings.TrimSpace(string(output)))
	}
	return disk.Write(s.data.Etcd("name"), []byte(s.member), 0o600)
}

// rebootstrap waits for etcd to stand alone, and replaces the shared files with the datastore's, however new they are.
func (s *server) rebootstrap(ctx context.Context) error {
	var records bootstrap.Records
	err := poll.Until(ctx, "Waiting for etcd to be reset", func(ctx context.Context) error {
		list, err := s.members(ctx)
		if err != nil {
			return err
		}
		if own := list.Members[0]; len(list.Members) == 1 && own.PeerURLs[0] != s.peerURL() {
			_, err = s.etcd.MemberUpdate(ctx, own.ID, []string{s.peerURL()})
		}
		if err := errors.Join(err, s.testEtcd(ctx)); err != nil {
			return err
		}
		if _, err := s.etcd.Delete(ctx, apiAddressesKey); err != nil {
			return err
		}
		records, err = bootstrap.Fetch(ctx, s.etcd)
		return err
	})
	if err != nil {
		return err
	}
	bundle, err := records.Open(s.password)
	if err != nil {
		return err
	}
	backup := stamped(s.data.TLS(""))
	logrus.Infof("Cluster reset: backing up certificates directory to %s", backup)
	if err := errors.Join(os.RemoveAll(backup), os.CopyFS(backup, os.DirFS(s.data.TLS(""))), bundle.Write(s.data.Server())); err != nil {
		return err
	}
	return s.writeCredentials()
}
