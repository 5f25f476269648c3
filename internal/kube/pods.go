package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

func podName(pod corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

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
		return fmt.Errorf("not Ready: %s", words.List(pick.Map(late, podName)))
	}
	return nil
}
