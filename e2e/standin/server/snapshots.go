package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/poll"
	"github.com/drover-rke2/drover/e2e/standin/snapshots"
)

const snapshotFiles = "/apis/k3s.cattle.io/v1/etcdsnapshotfiles"

func (s *server) openStore(ctx context.Context, request snapshots.Request) (*snapshots.Store, error) {
	if request.S3 != nil && request.S3.ConfigSecret != "" {
		if !s.reachedAPI.Load() {
			return nil, errors.New("cannot use S3 config secret when restoring snapshot; configuration must be set in CLI or config file")
		}
		var secret corev1.Secret
		if err := s.api.Get(ctx, kube.Secrets+"/"+request.S3.ConfigSecret, &secret); err != nil {
			return nil, fmt.Errorf("failed to initialize S3 client: failed to get config from etcd-s3-config-secret: %w", err)
		}
		request.S3 = snapshots.S3FromSecret(secret.Data)
	}
	if request.S3 != nil && s.reachedAPI.Load() {
		var system corev1.Namespace
		if err := s.api.Get(ctx, "/api/v1/namespaces/kube-system", &system); err != nil {
			return nil, fmt.Errorf("failed to set S3 snapshot cluster ID: %w", err)
		}
		request.S3.ClusterID = string(system.UID)
	}
	return snapshots.Open(ctx, request, s.Name, s.data.Server("db/snapshots"))
}

func (s *server) serveSnapshots(r *http.Request) (any, error) {
	if s.datastore != embeddedEtcd {
		return nil, errNoEtcd
	}
	var request snapshots.Request
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	return s.snapshot(r.Context(), request)
}

func (s *server) snapshot(ctx context.Context, request snapshots.Request) (any, error) {
	store, err := s.openStore(ctx, request)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	var result snapshots.Result
	switch operation := request.Operation; {
	case operation == "list":
		files, err := store.List(ctx)
		return snapshots.List{APIVersion: "v1", Kind: "List", Items: files}, hidden(err)
	case len(request.Name) == 0:
		err = errors.New("no snapshot name given")
	case operation == "save":
		result, err = s.save(ctx, store)
	case operation == "prune":
		result = store.Prune(ctx)
	case operation == "delete":
		result, err = store.Delete(ctx)
	default:
		err = errors.New("invalid snapshot operation")
	}
	if err != nil {
		return nil, hidden(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := s.recordSnapshots(ctx, store, result.Failed); err != nil {
		logrus.Warnf("Failed to sync ETCDSnapshotFile: %v", err)
	}
	return result, nil
}

// hidden keeps the cause of a failure in the server's log, and gives the caller only a number to look for.
func hidden(err error) error {
	if err == nil {
		return nil
	}
	id := 10000 + rand.IntN(90000)
	logrus.Errorf("error ID %d: %v", id, err)
	return fmt.Errorf("Internal error occurred: error ID %d", id)
}

func (s *server) save(ctx context.Context, store *snapshots.Store) (snapshots.Result, error) {
	if !s.saving.TryLock() {
		return snapshots.Result{}, errors.New("snapshot save already in progress")
	}
	defer s.saving.Unlock()
	if !s.reachedAPI.Load() {
		return snapshots.Result{}, errNoAPI
	}
	check, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := s.etcd.Status(check, localEtcd); err != nil {
		return snapshots.Result{}, fmt.Errorf("failed to check etcd status for snapshot: %w", err)
	}
	return store.Save(ctx, s.etcd)
}

// recordSnapshots makes the ETCDSnapshotFile objects agree with the store.
func (s *server) recordSnapshots(ctx context.Context, store *snapshots.Store, failed []snapshots.File) error {
	var recorded snapshots.List
	files, err := store.List(ctx)
	if err := errors.Join(err, s.api.Get(ctx, snapshotFiles, &recorded)); err != nil {
		return err
	}
	missing := map[string]snapshots.File{}
	for _, file := range append(files, failed...) {
		sum := sha256.Sum256([]byte(file.Spec.NodeName + file.Spec.Location))
		file.Metadata.Name = fmt.Sprintf("%s-%x", strings.ToLower(strings.ReplaceAll(file.Metadata.Name, "_", "-")), sum[:3])
		missing[file.Metadata.Name] = file
	}
	for _, file := range recorded.Items {
		if _, exists := missing[file.Metadata.Name]; !exists && store.Covers(file) {
			err = errors.Join(err, s.api.Delete(ctx, snapshotFiles+"/"+file.Metadata.Name))
		}
		delete(missing, file.Metadata.Name)
	}
	for _, file := range missing {
		err = errors.Join(err, s.api.Create(ctx, snapshotFiles, file))
	}
	return err
}

func (s *server) defineSnapshotFiles(ctx context.Context) error {
	return s.api.Create(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", kube.Object{
		"metadata": kube.Object{"name": "etcdsnapshotfiles.k3s.cattle.io"},
		"spec": kube.Object{
			"group": "k3s.cattle.io", "scope": "Cluster",
			"names": kube.Object{"kind": "ETCDSnapshotFile", "plural": "etcdsnapshotfiles"},
			"versions": []kube.Object{{
				"name": "v1", "served": true, "storage": true,
				"schema": kube.Object{"openAPIV3Schema": kube.Object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	})
}

// scheduleSnapshots records the snapshots that are already there, and then takes new ones until ctx ends.
func (s *server) scheduleSnapshots(ctx context.Context) {
	request := snapshots.NewRequest("save", s.Values, s.String("etcd-snapshot-name"))
	if !s.Bool("etcd-disable-snapshots") {
		schedule := cron.New()
		// As in RKE2, a schedule that does not parse just never fires.
		_, _ = schedule.AddFunc(cmp.Or(s.String("etcd-snapshot-schedule-cron"), "0 */12 * * *"), func() {
			if _, err := s.snapshot(ctx, request); err != nil {
				logrus.Errorf("Failed to take scheduled snapshot: %v", err)
			}
		})
		schedule.Start()
		defer schedule.Stop()
	}
	poll.Every(ctx, s.Duration("etcd-snapshot-reconcile-interval"), "Failed to record snapshots for cluster", func(ctx context.Context) error {
		store, err := s.openStore(ctx, request)
		if err != nil {
			return err
		}
		return poll.Until(ctx, "Waiting for ETCDSnapshotFile resources", func(ctx context.Context) error {
			return s.recordSnapshots(ctx, store, nil)
		})
	})
}
