package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
