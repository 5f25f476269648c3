package server

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/deploy"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

const (
	controlPlaneLabel       = "node-role.kubernetes.io/control-plane"
	etcdLabel               = "node-role.kubernetes.io/etcd"
	memberNameAnnotation    = "etcd.rke2.cattle.io/node-name"
	memberAddressAnnotation = "etcd.rke2.cattle.io/node-address"
	encryptionAnnotation    = "rke2.io/encryption-config-hash"
)

// startControllers starts everything that needs an API server.
func (s *server) startControllers(ctx context.Context) error {
	if err := poll.Until(ctx, "Failed to run startup hooks", s.runHooks); err != nil {
		return err
	}
	s.reachedAPI.Store(true)
	s.checkAdmitted(ctx)
	s.tasks.Go(func() error {
		for poll.Sleep(ctx, 5*time.Second) {
			s.checkAdmitted(ctx)
		}
		return nil
	})
	s.tasks.Go(func() error { return s.Annotate(ctx, s.apiPort(), func() {}) })
	s.tasks.Go(func() error {
		if err := poll.Until(ctx, "Unable to set node role labels", s.describeNode); err != nil {
			return err
		}
		s.watchNodes(ctx)
		return nil
	})
	if s.datastore == embeddedEtcd {
		s.background(func() { s.scheduleSnapshots(ctx) })
	}
	if s.Bool("disable-apiserver") {
		return nil
	}
	s.background(func() { poll.Every(ctx, 300*time.Millisecond, "Error syncing nodes", s.syncNodes) })
	if s.datastore == embeddedEtcd || s.datastore == remoteEtcd {
		s.background(func() { s.publishAPIServers(ctx) })
	}
	return s.startDeploy(ctx)
}

func (s *server) runHooks(ctx context.Context) error {
	// After a restore, this node's password may not be the one in the snapshot.
	if disk.Exists(s.resetFlag()) {
		if err := s.api.Delete(ctx, kube.Secrets+"/"+passwordSecret(s.Name)); err != nil {
			return err
		}
		if err := os.Remove(s.resetFlag()); err != nil {
			return err
		}
	}
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	metadata := kube.Object{"name": "system:rke2-controller"}
	return errors.Join(
		s.defineSnapshotFiles(ctx),
		s.api.Create(ctx, rbac+"clusterroles", kube.Object{"metadata": metadata, "rules": []kube.Object{
			{"apiGroups": []string{""}, "resources": []string{"endpoints", "nodes"}, "verbs": []string{"get", "list", "watch"}},
		}}),
		s.api.Create(ctx, rbac+"clusterrolebindings", kube.Object{
			"metadata": metadata,
			"roleRef":  kube.Object{"kind": "ClusterRole", "name": metadata["name"]},
			"subjects": []kube.Object{{"kind": "User", "name": metadata["name"]}},
		}))
}

// describeNode gives this server's Node its roles, once the kubelet has registered it.
func (s *server) describeNode(ctx context.Context) error {
	labels := kube.Object{etcdLabel: nil}
	annotations := kube.Object{memberNameAnnotation: nil, memberAddressAnnotation: nil}
	if s.datastore == embeddedEtcd {
		labels[etcdLabel] = "true"
		annotations = kube.Object{memberNameAnnotation: s.member, memberAddressAnnotation: s.IPs[0].String()}
	}
	if !s.Bool("disable-apiserver") {
		labels[controlPlaneLabel] = "true"
	}
	mark, err := disk.Text(s.data.Server(bootstrap.EncryptionState))
	if err != nil {
		return err
	}
	annotations[encryptionAnnotation] = mark
	return s.api.PatchNode(ctx, s.Name, kube.Object{"labels": labels, "annotations": annotations})
}

func (s *server) startDeploy(ctx context.Context) error {
	dir := s.data.Server("manifests")
	err := deploy.Stage(dir, map[string]string{
		"global.clusterCIDR":               config.Join(s.cluster.ClusterIPRanges),
		"global.serviceCIDR":               config.Join(s.cluster.ServiceIPRanges),
		"global.clusterDNS":                config.Join(s.cluster.ClusterDNSs),
		"global.clusterDomain":             s.cluster.ClusterDomain,
		"global.rke2DataDir":               string(s.data),
		"global.systemDefaultRegistry":     s.cluster.SystemDefaultRegistry,
		"global.systemDefaultIngressClass": append(s.Split("ingress-controller"), "")[0],
	})
	if err != nil {
		return err
	}
	disabled := append(s.Split("disable"), deploy.Unchosen(s.Split("cni"), s.Split("ingress-controller"), s.String("cloud-provider-name"))...)
	logrus.Infof("Starting deploy controller on %s", dir)
	s.tasks.Go(func() error { return deploy.Run(ctx, s.api.Config, deploy.Options{Dir: dir, Disabled: disabled}) })
	return nil
}
