package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

const (
	removeAnnotation  = "etcd.rke2.cattle.io/remove"
	removedAnnotation = "etcd.rke2.cattle.io/removed-node-name"
	memberFinalizer   = "wrangler.cattle.io/managed-etcd-controller"
	passwordFinalizer = "wrangler.cattle.io/node"
	// passwordLinger is how long a node's password outlives the Node.
	passwordLinger = time.Second
	// departureGrace is how long a departing server leaves the others to remove its member, before it stops etcd anyway.
	departureGrace = 15 * time.Second
)

// nodeCache holds the cluster's Nodes as last seen.
type nodeCache struct {
	mu     sync.Mutex
	byName map[string]corev1.Node
}

func (c *nodeCache) list() []corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.byName))
}

func (c *nodeCache) apply(event kube.Event[corev1.Node]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch event.Type {
	case kube.Reset:
		c.byName = map[string]corev1.Node{}
	case kube.Deleted:
		delete(c.byName, event.Object.Name)
	default:
		c.byName[event.Object.Name] = event.Object
	}
}

func (s *server) watchNodes(ctx context.Context) {
	depart := sync.OnceFunc(func() { s.tasks.Go(func() error { return s.depart(ctx) }) })
	kube.Watch(ctx, s.api, kube.Nodes, "", func(event kube.Event[corev1.Node]) {
		s.nodes.apply(event)
		if event.Type == kube.Deleted {
			s.background(func() { s.forgetPassword(ctx, event.Object.Name) })
		}
		if node := event.Object; node.Name == s.Name && (node.DeletionTimestamp != nil || s.askedToLeave(node)) {
			depart()
		}
	})
}

// askedToLeave overlooks a request that was carried out on an earlier member of this Node.
func (s *server) askedToLeave(node corev1.Node) bool {
	removed := node.Annotations[removedAnnotation]
	return node.Annotations[removeAnnotation] == "true" && (removed == "" || removed == s.member)
}

// depart takes down this server's etcd and control plane, even if etcd refused to let it go.
func (s *server) depart(ctx context.Context) error {
	logrus.Info("Local Node deleted or removed from etcd cluster, cleaning up server static pods")
	for deadline := time.Now().Add(departureGrace); poll.Sleep(ctx, time.Second); {
		if !pods.Running(pods.Etcd) || time.Now().After(deadline) {
			return s.Pods.Remove(pods.ServerPods...)
		}
	}
	return nil
}

// syncNodes runs on every server with an API server, where RKE2 elects one. Its writes fail if another was first.
func (s *server) syncNodes(ctx context.Context) (errs error) {
	for _, node := range s.nodes.list() {
		change, err := s.syncNode(ctx, node)
		if change != nil {
			change["resourceVersion"] = node.ResourceVersion
			err = errors.Join(err, s.api.PatchNode(ctx, node.Name, change))
		}
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", node.Name, err))
		}
	}
	return errs
}

// syncNode returns what to change in a Node's metadata, if anything.
func (s *server) syncNode(ctx context.Context, node corev1.Node) (kube.Object, error) {
	own := []string{passwordFinalizer, memberFinalizer}
	others := slices.DeleteFunc(slices.Clone(node.Finalizers), func(name string) bool { return slices.Contains(own, name) })
	held := len(others) < len(node.Finalizers)
	name, removed := node.Annotations[memberNameAnnotation], node.Annotations[removedAnnotation]
	switch isEtcd := node.Labels[etcdLabel] != ""; {
	case node.DeletionTimestamp == nil && !held:
		return kube.Object{"finalizers": append(others, own...)}, nil
	case node.DeletionTimestamp != nil && held:
		if isEtcd && (name != "" || removed == "") {
			if err := s.removeMember(ctx, node); err != nil {
				return nil, err
			}
		}
		return kube.Object{"finalizers": others}, nil
	case !isEtcd || name == "":
		return nil, nil
	case removed != "" && removed != name:
		logrus.Infof("Resetting removed node flag of %s, which is a member again", node.Name)
		return kube.Object{"annotations": kube.Object{removedAnnotation: nil, removeAnnotation: nil}}, nil
	case removed == "" && strings.EqualFold(node.Annotations[removeAnnotation], "true"):
		return s.removeOnRequest(ctx, node)
	}
	return nil, nil
}

func (s *server) removeOnRequest(ctx context.Context, node corev1.Node) (kube.Object, error) {
	annotations := kube.Object{}
	if s.Release.ClearsRemoveRequest {
		annotations[removeAnnotation] = nil
	}
	switch err := s.removeMember(ctx, node); {
	case errors.Is(err, rpctypes.ErrMemberNotEnoughStarted) && s.Release.ClearsRemoveRequest:
		return kube.Object{"annotations": annotations}, err
	case err != nil:
		return nil, err
	}
	maps.Copy(annotations, kube.Object{
		removedAnnotation: node.Annotations[memberNameAnnotation], memberNameAnnotation: nil, memberAddressAnnotation: nil,
	})
	return kube.Object{"annotations": annotations}, nil
}

// removeMember succeeds if no member has both the name and the address in the Node's annotations.
func (s *server) removeMember(ctx context.Context, node corev1.Node) error {
	name, address := node.Annotations[memberNameAnnotation], node.Annotations[memberAddressAnnotation]
	if name == "" || address == "" {
		return fmt.Errorf("node name annotation for node %s not found", node.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	list, err := s.members(ctx)
	member := list.find(name)
	if member == nil || !slices.Contains(member.PeerURLs, "https://"+net.JoinHostPort(address, "2380")) {
		return err
	}
	logrus.Infof("Removing name=%s id=%d address=%s from etcd", name, member.ID, address)
	if _, err = s.etcd.MemberRemove(ctx, member.ID); errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil
	}
	return err
}

func (s *server) forgetPassword(ctx context.Context, node string) {
	poll.Sleep(ctx, passwordLinger)
	if err := s.api.Delete(ctx, kube.Secrets+"/"+passwordSecret(node)); err != nil {
		logrus.Warnf("Unable to remove node password: %v", err)
	}
}
