package kubelet

import (
	"context"
	"errors"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

func (k *kubelet) ownPods() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "spec.nodeName=" + k.name}
}

// sync is one pass over the Node and its Pods.
func (k *kubelet) sync(ctx context.Context) error {
	node, err := k.core.Nodes().Get(ctx, k.name, metav1.GetOptions{})
	if err != nil {
		return unlessOvertaken(err)
	}
	list, err := k.core.Pods("").List(ctx, k.ownPods())
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, pod := range list.Items {
		for _, address := range pod.Status.PodIPs {
			taken[address.IP] = taken[address.IP] || !finished(&pod)
		}
	}
	var errs []error
	var mirrors []*corev1.Pod
	for _, pod := range list.Items {
		if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
			mirrors = append(mirrors, &pod)
		} else {
			errs = append(errs, k.syncPod(ctx, &pod, node.Spec.PodCIDRs, taken))
		}
	}
	return errors.Join(append(errs, unlessOvertaken(k.syncNode(ctx, node)), k.syncMirrors(ctx, node, mirrors))...)
}

// unlessOvertaken drops the errors that come with a change, since the change brings another pass.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (k *kubelet) syncPod(ctx context.Context, pod *corev1.Pod, cidrs []string, taken map[string]bool) error {
	deleted := pod.DeletionTimestamp
	if finished(pod) {
		if deleted == nil {
			return nil
		}
		return k.remove(ctx, pod)
	}
	behaviour := pod.Annotations[catalog.PodBehaviour]
	fate := containerFate(pod, behaviour)
	addresses := k.addresses
	if !pod.Spec.HostNetwork {
		addresses = podAddresses(pod, cidrs, taken)
	}
	switch {
	case deleted != nil && behaviour == catalog.IgnoresTerm && time.Now().Before(deleted.Time):
		time.AfterFunc(time.Until(deleted.Time), k.changed.Raise)
		return nil
	case deleted != nil && fate == running && behaviour != catalog.IgnoresTerm && !inJob(pod):
		fate = succeeded
	case deleted != nil:
		fate = failed
	case pod.Status.Phase == corev1.PodPending && !pod.Spec.HostNetwork && (!networkReady() || len(addresses) == 0):
		fate, addresses = creating, nil
	case fate == crashLooping && pod.Status.StartTime != nil:
		_, untilNext := restartsBy(time.Since(pod.Status.StartTime.Time))
		time.AfterFunc(untilNext, k.changed.Raise)
	case fate == running:
		if err := installNetwork(pod); err != nil {
			return err
		}
	}
	return k.report(ctx, pod, podStatus(pod, fate, k.addresses, addresses, metav1.Now()))
}

// podAddresses keeps a Pod's addresses, or takes a free one from each of the Node's ranges.
func podAddresses(pod *corev1.Pod, cidrs []string, taken map[string]bool) []string {
	var addresses []string
	for _, address := range pod.Status.PodIPs {
		addresses = append(addresses, address.IP)
	}
	if len(addresses) > 0 {
		return addresses
	}
	for _, cidr := range cidrs {
		prefix := netip.MustParsePrefix(cidr) // the API server has checked it
		free := prefix.Addr().Next().Next()
		for taken[free.String()] {
			free = free.Next()
		}
		if !prefix.Contains(free.Next()) {
			return nil
		}
		taken[free.String()] = true
		addresses = append(addresses, free.String())
	}
	return addresses
}

func (k *kubelet) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod.Status = status
	_, err := k.core.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return unlessOvertaken(err)
}

func (k *kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	return unlessOvertaken(k.core.Pods(pod.Namespace).Delete(ctx, pod.Name, options))
}
