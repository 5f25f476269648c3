package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// Stakes are what no other node takes over from a node.
type Stakes struct {
	// Volumes are its local PersistentVolumes, each with its claim. Pods are those without a controller.
	Volumes, Pods []string
}

// Stakes returns those of the nodes, by name. only is empty, or names the one node that matters.
func (c *Client) Stakes(ctx context.Context, nodes map[string]Node, only, podSelector string) (map[string]Stakes, error) {
	volumes, err := c.typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the PersistentVolumes: %w", err)
	}
	options := metav1.ListOptions{LabelSelector: podSelector, Limit: 500}
	if only != "" {
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", only).String()
	}
	stakes, users := map[string]Stakes{}, map[string][]string{}
	for more := true; more; more = options.Continue != "" {
		pods, err := c.typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list the pods: %w", err)
		}
		for _, pod := range slices.DeleteFunc(pods.Items, finished) {
			node := pod.Spec.NodeName
			for _, claim := range claimsOf(pod) {
				users[pod.Namespace+"/"+claim] = append(users[pod.Namespace+"/"+claim], node)
			}
			if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; !mirror && metav1.GetControllerOf(&pod) == nil {
				stakes[node] = Stakes{Pods: append(stakes[node].Pods, podName(pod))}
			}
		}
		options.Continue = pods.Continue
	}
	for _, volume := range volumes.Items {
		name, holders := volume.Name, holdersOf(volume, nodes)
		if ref := volume.Spec.ClaimRef; ref != nil {
			claim := ref.Namespace + "/" + ref.Name
			if name += " (claim " + claim + ")"; volume.Spec.HostPath != nil && volume.Spec.NodeAffinity == nil {
				holders = slices.Compact(slices.Sorted(slices.Values(users[claim])))
			}
		}
		for _, node := range holders {
			stakes[node] = Stakes{Volumes: append(stakes[node].Volumes, name), Pods: stakes[node].Pods}
		}
	}
	return stakes, nil
}

// holdersOf names the nodes on whose own disks a volume lies. A CSI driver for local disks ties it to one node, by a key of its own.
func holdersOf(volume corev1.PersistentVolume, nodes map[string]Node) (holders []string) {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil
	}
	onDisk := volume.Spec.Local != nil || volume.Spec.HostPath != nil
	selects := func(node Node, term corev1.NodeSelectorTerm) (selected bool) {
		for _, required := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			value := node.Labels[required.Key]
			if required.Key == metav1.ObjectNameField {
				value = node.Name
			}
			if required.Operator != corev1.NodeSelectorOpIn {
				continue
			}
			if !slices.Contains(required.Values, value) {
				return false
			}
			selected = selected || onDisk || !strings.HasSuffix(required.Key, "zone") && !strings.HasSuffix(required.Key, "region")
		}
		return selected
	}
	for name, node := range nodes {
		selectsNode := func(term corev1.NodeSelectorTerm) bool { return selects(node, term) }
		if slices.ContainsFunc(volume.Spec.NodeAffinity.Required.NodeSelectorTerms, selectsNode) {
			holders = append(holders, name)
		}
	}
	if !onDisk && len(holders) > 1 {
		return nil
	}
	return holders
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
