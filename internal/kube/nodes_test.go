package kube

import (
	"errors"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	nodePath     = "/api/v1/nodes/a1"
	passwordPath = "/api/v1/namespaces/kube-system/secrets/a1" + rke2.NodePasswordSuffix
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// cordonedBy is a Node that a field manager has cordoned, with drover's note of an operation.
func cordonedBy(manager, operation string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: named("a1"), Spec: corev1.NodeSpec{Unschedulable: true}}
	node.Annotations = map[string]string{cordonAnnotation: operation}
	node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
	return node
}

func TestOnlyDroversOwnCordonIsChanged(t *testing.T) {
	for name, c := range map[string]struct {
		node               *corev1.Node
		uncordon, cordoned bool
		note               string
	}{
		"cordon a free Node":           {&corev1.Node{ObjectMeta: named("a1")}, false, true, "upgrade"},
		"cordon over someone's":        {cordonedBy("kubectl", ""), false, true, ""},
		"cordon over drover's":         {cordonedBy(fieldManager, "removal"), false, true, "upgrade"},
		"uncordon its own":             {cordonedBy(fieldManager, "upgrade"), true, false, ""},
		"uncordon another operation's": {cordonedBy(fieldManager, "removal"), true, true, "removal"},
		"uncordon with a stale note":   {cordonedBy("kubectl", "upgrade"), true, true, ""},
	} {
		client, fake := serve(t, map[string]any{nodePath: c.node})
		fake.refusals = map[string][]int{"PUT": {409}}
		change := client.Cordon
		if c.uncordon {
			change = client.Uncordon
		}
		err := change(t.Context(), "a1", "upgrade")
		if node := fake.get(nodePath).(*corev1.Node); err != nil || node.Spec.Unschedulable != c.cordoned ||
			node.Annotations[cordonAnnotation] != c.note {
			t.Errorf("%s: cordoned is %v with %v: %v", name, node.Spec.Unschedulable, node.Annotations, err)
		}
		wantError(t, change(t.Context(), "gone", "upgrade"), "")
	}
}

func TestMarksLeaveWhatOthersSet(t *testing.T) {
	object := &corev1.Node{ObjectMeta: named("a1")}
	object.Labels, object.Annotations = map[string]string{"theirs": "1"}, map[string]string{ownTaintsAnnotation: "old:NoSchedule"}
	for _, key := range []string{"theirs", "old", "gpu"} {
		object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: key, Effect: "NoSchedule"})
	}
	marks := Marks{Labels: map[string]string{"zone": "a"}, Taints: []spec.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}}}
	if changes := marks.Changes(summarize(object)); len(changes) != 4 {
		t.Errorf("want a label, two removals and a taint: %q", changes)
	}
	client, _ := serve(t, map[string]any{nodePath: object})
	wantError(t, client.ApplyMarks(t.Context(), "a1", marks), "")
	node, _ := client.Node(t.Context(), "a1")
	want := []spec.Taint{{Key: "theirs", Effect: "NoSchedule"}, marks.Taints[0]}
	if !slices.Equal(node.Taints, want) || len(node.Labels) != 2 || marks.Changes(node) != nil {
		t.Errorf("got %+v", node)
	}
	wantError(t, client.ApplyMarks(t.Context(), "gone", marks), "get the Node")
}

func password(created time.Time) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"},
		ObjectMeta: metav1.ObjectMeta{Name: "a1" + rke2.NodePasswordSuffix, CreationTimestamp: metav1.NewTime(created)},
	}
}

func TestAPasswordIsForgottenOnlyAfterItsNode(t *testing.T) {
	node := &corev1.Node{}
	client, fake := serve(t, map[string]any{nodePath: node, passwordPath: password(time.Now())})
	if err := client.ForgetNode(t.Context(), "a1"); !errors.Is(err, ErrRegisteredAgain) {
		t.Errorf("with a live Node: %v", err)
	}
	node.DeletionTimestamp, node.Finalizers = new(metav1.Now()), []string{"wrangler"}
	wantError(t, client.ForgetNode(t.Context(), "a1"), "finalizers: wrangler")
	if fake.get(passwordPath) == nil {
		t.Fatal("the password went before the Node")
	}
	wantError(t, client.DeleteNode(t.Context(), "a1"), "")
	wantError(t, client.ForgetNode(t.Context(), "a1"), "being deleted")
	wantError(t, client.ForgetNode(t.Context(), "a1"), "")
}

func TestAPasswordRegisteredSinceARestoreStays(t *testing.T) {
	restored := time.Now()
	for age, stays := range map[time.Duration]bool{-time.Hour: false, time.Hour: true} {
		client, fake := serve(t, map[string]any{passwordPath: password(restored.Add(age))})
		for range 2 {
			wantError(t, client.DeletePasswordFromBefore(t.Context(), "a1", restored), "")
		}
		if (fake.get(passwordPath) != nil) != stays {
			t.Errorf("made %v after the restore: %v", age, fake.requests)
		}
	}
}

func TestOnlyTheMemberThatANodeNamesIsRemoved(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a1", Annotations: map[string]string{rke2.MemberAnnotation: "a1-new"}}}
	client, fake := serve(t, map[string]any{nodePath: node})
	wantError(t, client.AskMemberRemoval(t.Context(), "a1", "a1-old"), "no Node names that member")
	wantError(t, client.AskMemberRemoval(t.Context(), "a1", "a1-new"), "")
	if fake.count("PUT") != 1 || fake.get(nodePath).(*corev1.Node).Annotations[rke2.RemoveMemberAnnotation] != "true" {
		t.Errorf("got %v", fake.requests)
	}
}

func TestALeaseThatAnotherServerTookMeanwhileIsNoFailure(t *testing.T) {
	lease := coordinationv1.Lease{ObjectMeta: named("rke2"), Spec: coordinationv1.LeaseSpec{HolderIdentity: new("s1")}}
	client, fake := serve(t, map[string]any{"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/rke2": lease})
	fake.refusals = map[string][]int{"PUT": {409, 403}}
	wantError(t, client.ReleaseLeadership(t.Context(), "s1"), "")
	wantError(t, client.ReleaseLeadership(t.Context(), "s1"), "release the Lease rke2")
}
