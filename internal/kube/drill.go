package kube

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// markerLabel is on the ConfigMaps that drills write.
const markerLabel = "drover-rke2.github.io/drill"

func (c *Client) PutMarker(ctx context.Context, name string) error {
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{markerLabel: "marker"}}}
	_, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, marker, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("write the ConfigMap %s: %w", name, err)
	}
	return nil
}

func (c *Client) HasMarker(ctx context.Context, name string) (bool, error) {
	_, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// DeleteMarkers deletes those of all drills.
func (c *Client) DeleteMarkers(ctx context.Context) error {
	return c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: markerLabel})
}

// CountAt counts a resource's objects as they were at an etcd revision. The API server decrypts and decodes each of them.
func (c *Client) CountAt(ctx context.Context, resource schema.GroupVersionResource, revision int64) (count int, err error) {
	const page = 500
	options := metav1.ListOptions{
		Limit: page, ResourceVersion: strconv.FormatInt(revision, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	}
	for {
		list, err := c.metadata.Resource(resource).List(ctx, options)
		if err != nil {
			return 0, fmt.Errorf("list %s: %w", resource.Resource, err)
		}
		if count += len(list.Items); list.Continue == "" {
			return count, nil
		}
		options = metav1.ListOptions{Limit: page, Continue: list.Continue}
	}
}
