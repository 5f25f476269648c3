package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/kubectl/pkg/drain"

	"github.com/drover-rke2/drover/internal/words"
)

const (
	evictionPause = 2 * time.Second
	// explainTimeout bounds the questions that word a failed drain.
	explainTimeout = 30 * time.Second
)

// Drain says how to take the pods off one node. As under Kubespray, pods without a controller and emptyDir data go too.
type Drain struct {
	Node, PodSelector    string
	GracePeriod, Timeout time.Duration
	// Delete bypasses the eviction API, and so the disruption budgets.
	Delete bool
	// NoKubelet does not wait for pods to end, since nothing would report it.
	NoKubelet bool
}

// Drain makes one try. Its error names the pods that are left and the budgets that hold them.
func (c *Client) Drain(ctx context.Context, d Drain, say func(string)) error {
	helper := &drain.Helper{
		Ctx: ctx, Client: c.typed, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, PodSelector: d.PodSelector,
		GracePeriodSeconds: int(d.GracePeriod.Seconds()), Timeout: d.Timeout, DisableEviction: d.Delete, EvictErrorRetryDelay: evictionPause,
	}
	if d.NoKubelet {
		// The library counts from the end of the grace period.
		helper.SkipWaitForDeleteTimeoutSeconds, helper.GracePeriodSeconds = 1, 1
	}
	pods, err := podsToDrain(helper, d.Node)
	if err != nil || len(pods) == 0 {
		return err
	}
	say("moving " + words.List(podNames(pods)))
	began := time.Now()
	if err = helper.DeleteOrEvictPods(pods); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if d.Timeout == 0 || time.Since(began) < d.Timeout {
		return err
	}
	var cancel context.CancelFunc
	helper.Ctx, cancel = context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	left, listErr := podsToDrain(helper, d.Node)
	if listErr != nil || len(left) == 0 {
		return listErr
	}
	lines := []string{fmt.Sprintf("after %s the node still has %s", d.Timeout, words.List(podNames(left)))}
	blocks, _ := c.Blocks(helper.Ctx, d.PodSelector) // the pods alone say enough
	for _, block := range blocks[d.Node] {
		lines = append(lines, block.String())
	}
	return errors.New(strings.Join(lines, "; "))
}

func podsToDrain(helper *drain.Helper, node string) ([]corev1.Pod, error) {
	list, errs := helper.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return nil, fmt.Errorf("list the node's pods: %w", errors.Join(errs...))
	}
	return list.Pods(), nil
}

func podName(pod corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []corev1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = podName(pod)
	}
	return names
}

func finished(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ready(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

func (c *Client) podsOn(ctx context.Context, node, namespace, selector string) ([]corev1.Pod, error) {
	list, err := c.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: selector, FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(),
	})
	if err != nil {
		return nil, fmt.Errorf("list the node's pods: %w", err)
	}
	return list.Items, nil
}

// SystemPodsReady returns nil when the node has pods of kube-system with those labels, and all are Ready.
func (c *Client) SystemPodsReady(ctx context.Context, node, selector string) error {
	pods, err := c.podsOn(ctx, node, metav1.NamespaceSystem, selector)
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		return fmt.Errorf("the node has no pod with %s", selector)
	}
	if late := slices.DeleteFunc(pods, ready); len(late) > 0 {
		return fmt.Errorf("not Ready: %s", words.List(podNames(late)))
	}
	return nil
}

// LeftoverVolumes names the volumes that are attached to a node although none of its pods uses them.
// Those of the pods that a drain leaves, such as a DaemonSet's, never detach.
func (c *Client) LeftoverVolumes(ctx context.Context, node string) ([]string, error) {
	attachments, err := c.typed.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the volume attachments: %w", err)
	}
	var volumes []string
	for _, attachment := range attachments.Items {
		if name := attachment.Spec.Source.PersistentVolumeName; attachment.Spec.NodeName == node && name != nil {
			volumes = append(volumes, *name)
		}
	}
	if len(volumes) == 0 {
		return nil, nil
	}
	pods, err := c.podsOn(ctx, node, metav1.NamespaceAll, "")
	if err != nil {
		return nil, err
	}
	for _, pod := range slices.DeleteFunc(pods, finished) {
		for _, name := range claimsOf(pod) {
			if claim, err := c.typed.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				volumes = slices.DeleteFunc(volumes, func(volume string) bool { return volume == claim.Spec.VolumeName })
			}
		}
	}
	return volumes, nil
}

func claimsOf(pod corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}
