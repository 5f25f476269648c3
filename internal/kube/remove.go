package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// ErrRegisteredAgain is a Node that is back after its deletion.
var ErrRegisteredAgain = errors.New("the Node has registered again; stop RKE2 on its host, and run again")

// AskMemberRemoval has RKE2's controller remove an etcd member, which it can do only for one that a Node names.
func (c *Client) AskMemberRemoval(ctx context.Context, node, member string) error {
	named := false
	err := c.editNode(ctx, node, func(object *corev1.Node) bool {
		if named = member != "" && object.Annotations[rke2.MemberAnnotation] == member; named {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, rke2.RemoveMemberAnnotation, "true")
		}
		return named
	})
	if err == nil && !named {
		return errors.New("no Node names that member, so RKE2's controller cannot remove it")
	}
	return err
}

// ReleaseLeadership lets another server take over RKE2's controllers from a host on which RKE2 has ended. RKE2 exits before
// it has given up their Leases, and until those run out nobody lifts a deleted Node's finalizers.
func (c *Client) ReleaseLeadership(ctx context.Context, hostname string) error {
	leases := c.typed.CoordinationV1().Leases(metav1.NamespaceSystem)
	for _, name := range rke2.ControllerLeases {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err == nil && lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == hostname {
			lease.Spec.HolderIdentity = new("")
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		// A conflict is another server that has taken it meanwhile.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("release the Lease %s: %w", name, err)
		}
	}
	return nil
}

// DeleteNode asks for a Node's deletion. It is no error if there is none.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	if err := c.typed.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the Node: %w", err)
	}
	return nil
}

// ForgetNode returns nil once a Node is gone, and the Secret with its password. RKE2 deletes that Secret when it sees
// the Node go, but not for a host that never got one, so it is deleted here.
func (c *Client) ForgetNode(ctx context.Context, name string) error {
	object, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil && object.DeletionTimestamp == nil:
		return ErrRegisteredAgain
	case err == nil:
		return fmt.Errorf("the Node waits for its finalizers: %s", words.List(object.Finalizers))
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("get the Node: %w", err)
	}
	switch err := c.secrets(metav1.NamespaceSystem).Delete(ctx, name+rke2.NodePasswordSuffix, metav1.DeleteOptions{}); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("delete the node password: %w", err)
	}
	return errors.New("the node password is being deleted")
}

// DeletePassword lets the next host that asks for a node's name have it. It is no error if there is none.
func (c *Client) DeletePassword(ctx context.Context, node string) error {
	err := c.secrets(metav1.NamespaceSystem).Delete(ctx, node+rke2.NodePasswordSuffix, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the node password of %s: %w", node, err)
	}
	return nil
}

// DeletePasswordFromBefore is DeletePassword, unless the node has registered its password since a time.
func (c *Client) DeletePasswordFromBefore(ctx context.Context, node string, since time.Time) error {
	switch secret, err := c.secrets(metav1.NamespaceSystem).Get(ctx, node+rke2.NodePasswordSuffix, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("look for the node password of %s: %w", node, err)
	case secret.CreationTimestamp.After(since):
		return nil
	}
	return c.DeletePassword(ctx, node)
}
