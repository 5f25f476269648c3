package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const historyName = "drover-history"

// MergeHistory replaces the cluster's copy of the history, which snapshots take along, with what merge makes of it.
func (c *Client) MergeHistory(ctx context.Context, key string, merge func(stored []byte) []byte) error {
	configMaps := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	stored, err := configMaps.Get(ctx, historyName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: historyName}, Data: map[string]string{key: string(merge(nil))}}
		_, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
	} else if err == nil {
		if stored.Data == nil {
			stored.Data = map[string]string{}
		}
		stored.Data[key] = string(merge([]byte(stored.Data[key])))
		_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("keep the history in the ConfigMap %s: %w", historyName, err)
	}
	return nil
}
