package kube

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyDroversLabelsGo(t *testing.T) {
	const role = "node-role.kubernetes.io/etcd"
	wanted := func(key string) map[string]string { return map[string]string{key: "1"} }
	for name, c := range map[string]struct {
		noted         string
		marks         Marks
		changes, gone string
		notedAfter    string
	}{
		"it left the inventory":           {"ours", Marks{}, "remove label ours", "ours", ""},
		"it is null":                      {"ours", Marks{Null: []string{"ours"}}, "remove label ours", "ours", ""},
		"it is null, and was never noted": {"", Marks{Null: []string{"ours", "theirs"}}, "remove label ours", "ours", ""},
		"it left before any was noted":    {"", Marks{}, "", "", ""},
		"an earlier drover wrote it":      {"", Marks{Labels: wanted("ours")}, "note which labels are drover's", "", "ours"},
		"someone else was first":          {"", Marks{Labels: wanted("theirs")}, "", "", ""},
		"it is new":                       {"ours", Marks{Labels: wanted("new")}, "label new=1, remove label ours", "ours", "new"},
		"it moved to node-label":          {"ours", Marks{Configured: []string{"ours"}}, "", "", "ours"},
		"a start would bring it back":     {"ours", Marks{Returning: []string{"ours", "theirs"}}, "", "", "ours"},
		"someone has removed it":          {"lost", Marks{}, "note which labels are drover's", "", ""},
		"RKE2 needs it":                   {role, Marks{}, "note which labels are drover's", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			object := &corev1.Node{ObjectMeta: named("a1")}
			object.Labels = map[string]string{"ours": "1", "theirs": "1", role: "true"}
			object.Annotations = map[string]string{ownLabelsAnnotation: c.noted}
			for manager, key := range map[string]string{fieldManager: "ours", "kubectl-label": "theirs"} {
				fields := metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{".":{},"f:` + key + `":{}}}}`)
				object.ManagedFields = append(object.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: fields})
			}
			want := maps.Clone(object.Labels)
			maps.Copy(want, c.marks.Labels)
			delete(want, c.gone)
			if got := strings.Join(c.marks.Changes(summarize(object)), ", "); got != c.changes {
				t.Errorf("the changes are %q", got)
			}
			client, _ := serve(t, map[string]any{nodePath: object})
			wantError(t, client.ApplyMarks(t.Context(), "a1", c.marks), "")
			node, _ := client.Node(t.Context(), "a1")
			if !maps.Equal(node.Labels, want) || !slices.Equal(node.OwnLabels, strings.Fields(c.notedAfter)) || c.marks.Changes(node) != nil {
				t.Errorf("got %+v", node)
			}
		})
	}
}
