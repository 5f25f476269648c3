package kube

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const (
	fieldManager = "drover"
	// cordonAnnotation names the operation for which drover cordoned the Node.
	cordonAnnotation = "drover-rke2.github.io/cordoned-for"
	// ForMaintenance is the one operation that marks a Node even under someone else's cordon.
	ForMaintenance = "maintenance"
)

// cordonedFor returns the operation for which drover set the Node's present cordon, or nothing. The annotation alone
// would outlive a kubectl uncordon, and then claim someone's later cordon.
func cordonedFor(object *corev1.Node) string {
	ours := slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == fieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
	if !object.Spec.Unschedulable || !ours {
		return ""
	}
	return object.Annotations[cordonAnnotation]
}

// Cordon marks a Node unschedulable for an operation. Someone else's cordon stays theirs.
func (c *Client) Cordon(ctx context.Context, name, operation string) error {
	return c.editNode(ctx, name, func(object *corev1.Node) bool {
		if object.Spec.Unschedulable && cordonedFor(object) == "" && operation != ForMaintenance {
			return false
		}
		object.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, cordonAnnotation, operation)
		return true
	})
}

// Uncordon undoes drover's cordon for that operation, and no other.
func (c *Client) Uncordon(ctx context.Context, name, operation string) error {
	return c.editNode(ctx, name, func(object *corev1.Node) bool {
		if object.Annotations[cordonAnnotation] != operation {
			return false
		}
		if cordonedFor(object) == operation {
			object.Spec.Unschedulable = false
		}
		delete(object.Annotations, cordonAnnotation)
		return true
	})
}

// editNode stores the Node if edit reports a change. A Node that does not exist needs none.
func (c *Client) editNode(ctx context.Context, name string, edit func(*corev1.Node) bool) error {
	nodes := c.typed.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err == nil && edit(object) {
			_, err = nodes.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("update the Node: %w", err)
	}
	return nil
}
