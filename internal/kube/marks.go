package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

// ownTaintsAnnotation lists, space-separated, the key:effect of each taint that drover applied.
const ownTaintsAnnotation = "drover-rke2.github.io/taints"

// Marks are the labels and taints that a Node should carry. Labels are never removed, as under Kubespray.
// A taint is removed only if drover applied it.
type Marks struct {
	Labels map[string]string
	Taints []spec.Taint
}

func taintID(taint spec.Taint) string { return taint.Key + ":" + taint.Effect }

func (m Marks) taintIDs() []string { return slices.Sorted(slices.Values(pick.Map(m.Taints, taintID))) }

// drops reports whether a taint must go: drover's own that is no longer wanted, or a wanted one with another value.
func (m Marks) drops(taint spec.Taint, own []string) bool {
	id := taintID(taint)
	return !slices.Contains(m.Taints, taint) && (slices.Contains(own, id) || slices.Contains(m.taintIDs(), id))
}

// Changes says in words what applying the marks would do to a Node; nothing if it has them.
func (m Marks) Changes(node Node) []string {
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if value, set := node.Labels[key]; !set || value != m.Labels[key] {
			changes = append(changes, "label "+key+"="+m.Labels[key])
		}
	}
	for _, taint := range node.Taints {
		if m.drops(taint, node.OwnTaints) {
			changes = append(changes, "remove taint "+taint.String())
		}
	}
	for _, taint := range m.Taints {
		if !slices.Contains(node.Taints, taint) || !slices.Contains(node.OwnTaints, taintID(taint)) {
			changes = append(changes, "taint "+taint.String())
		}
	}
	return changes
}

// ApplyMarks updates a Node once. It fails if the Node does not exist or was changed meanwhile.
func (c *Client) ApplyMarks(ctx context.Context, name string, marks Marks) error {
	nodes := c.typed.CoreV1().Nodes()
	object, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("get the Node: %w", err)
	}
	node := summarize(object)
	for key, value := range marks.Labels {
		metav1.SetMetaDataLabel(&object.ObjectMeta, key, value)
	}
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
		return marks.drops(specTaint(taint), node.OwnTaints)
	})
	for _, taint := range marks.Taints {
		if !slices.Contains(node.Taints, taint) {
			object.Spec.Taints = append(object.Spec.Taints,
				corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
		}
	}
	delete(object.Annotations, ownTaintsAnnotation)
	if len(marks.Taints) > 0 {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, ownTaintsAnnotation, strings.Join(marks.taintIDs(), " "))
	}
	if _, err := nodes.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("update the Node: %w", err)
	}
	return nil
}
