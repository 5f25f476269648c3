package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// rootCAName is the ConfigMap through which each namespace's pods get the server CA.
const rootCAName = "kube-root-ca.crt"

// PodsFromBeforeCA names the pods that were given an earlier server CA than the present one. Most programs read it only once.
func (c *Client) PodsFromBeforeCA(ctx context.Context, present []byte) (names []string, err error) {
	published, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", rootCAName).String(),
	})
	if err != nil {
		return nil, fmt.Errorf("list the ConfigMaps %s: %w", rootCAName, err)
	}
	// A namespace is behind for a while after a rotation, until the controller manager is back.
	changed, behind := map[string]time.Time{}, map[string]bool{}
	for _, config := range published.Items {
		behind[config.Namespace] = config.Data["ca.crt"] != string(present)
		for _, write := range config.ManagedFields {
			// A pod may be older than its namespace's first copy, which it then waits for.
			if write.Manager == "kube-controller-manager" && write.Time != nil && write.Time.After(config.CreationTimestamp.Time) {
				changed[config.Namespace] = write.Time.Time
			}
		}
	}
	options := metav1.ListOptions{Limit: 500}
	for more := true; more; more = options.Continue != "" {
		pods, err := c.typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list the pods: %w", err)
		}
		for _, pod := range slices.DeleteFunc(pods.Items, finished) {
			since := pod.Status.StartTime
			if since != nil && (behind[pod.Namespace] || since.Time.Before(changed[pod.Namespace])) && mountsRootCA(pod) {
				names = append(names, podName(pod))
			}
		}
		options.Continue = pods.Continue
	}
	return names, nil
}

func mountsRootCA(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.ConfigMap != nil && v.ConfigMap.Name == rootCAName ||
			v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(source corev1.VolumeProjection) bool {
				return source.ConfigMap != nil && source.ConfigMap.Name == rootCAName
			})
	})
}
