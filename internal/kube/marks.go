package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// These list, space-separated, the key of each label and the key:effect of each taint that drover applied.
const (
	ownLabelsAnnotation = "drover-rke2.github.io/labels"
	ownTaintsAnnotation = "drover-rke2.github.io/taints"
)

// systemLabels stay even if drover has written them: RKE2's controllers and local volumes select nodes by them.
var systemLabels = []string{rke2.ControlPlaneLabel, rke2.EtcdLabel, corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}

// Marks are the labels and taints that a Node should carry. One is removed only if drover applied it.
type Marks struct {
	Labels map[string]string
	Taints []spec.Taint
	// Null labels go even if the drover that wrote them noted none.
	Null []string
	// Configured labels are in the node-label that drover writes. RKE2 applies those, and never removes one.
	Configured []string
	// Returning labels would be back at the node's next start, so they stay until their line is gone.
	Returning []string
}

func writtenLabels(object *corev1.Node) (keys []string) {
	for _, entry := range object.ManagedFields {
		var fields struct {
			Metadata struct {
				Labels map[string]any `json:"f:labels"`
			} `json:"f:metadata"`
		}
		if entry.Manager != fieldManager || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		for field := range fields.Metadata.Labels {
			if key, found := strings.CutPrefix(field, "f:"); found {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// sortLabels returns the keys that are drover's once the marks are applied, and those that go.
// A label that someone else had already set to the wanted value stays theirs.
func (m Marks) sortLabels(node Node) (own, dropped []string) {
	own = slices.Clone(m.Configured)
	for key, wanted := range m.Labels {
		if value, set := node.Labels[key]; !set || value != wanted || slices.Contains(node.WrittenLabels, key) {
			own = append(own, key)
		}
	}
	nulled := pick.Where(m.Null, func(key string) bool { return slices.Contains(node.WrittenLabels, key) })
	for _, key := range slices.Concat(node.OwnLabels, nulled) {
		_, wanted := m.Labels[key]
		if wanted || slices.Contains(m.Configured, key) || slices.Contains(m.Returning, key) {
			own = append(own, key)
		} else if _, set := node.Labels[key]; set && !slices.Contains(systemLabels, key) {
			dropped = pick.Add(dropped, key)
		}
	}
	slices.Sort(own)
	return slices.Compact(own), dropped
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
	own, dropped := m.sortLabels(node)
	for _, key := range dropped {
		changes = append(changes, "remove label "+key)
	}
	if changes == nil && !slices.Equal(own, node.OwnLabels) {
		changes = append(changes, "note which labels are drover's")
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
	own, dropped := marks.sortLabels(node)
	for key, value := range marks.Labels {
		metav1.SetMetaDataLabel(&object.ObjectMeta, key, value)
	}
	for _, key := range dropped {
		delete(object.Labels, key)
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
	for annotation, items := range map[string][]string{ownLabelsAnnotation: own, ownTaintsAnnotation: marks.taintIDs()} {
		delete(object.Annotations, annotation)
		if len(items) > 0 {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotation, strings.Join(items, " "))
		}
	}
	if _, err := nodes.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("update the Node: %w", err)
	}
	return nil
}
