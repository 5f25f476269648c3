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
		if slices.ContainsFunc(volume.Spec.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool { return selects(node, term) }) {
			holders = append(holders, name)
		}
	}
	if !onDisk && len(holders) > 1 {
		return nil
	}
	return holders
}
