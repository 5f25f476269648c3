package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBudgetsHoldWhatTheEvictionAPIWouldRefuse(t *testing.T) {
	budget := func(name string, allowed, healthy int32) policyv1.PodDisruptionBudget {
		return policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: healthy, DesiredHealthy: 2},
		}
	}
	tight, loose, short := budget("tight", 0, 2), budget("loose", 1, 3), budget("short", 0, 1)
	unready := func(pod *corev1.Pod) { pod.Status.Conditions = nil }
	for name, c := range map[string]struct {
		edit    func(*corev1.Pod)
		budgets []policyv1.PodDisruptionBudget
		want    []string
	}{
		"no disruption left":          {nil, []policyv1.PodDisruptionBudget{tight}, []string{"shop/tight"}},
		"one left":                    {nil, []policyv1.PodDisruptionBudget{loose}, nil},
		"two budgets":                 {nil, []policyv1.PodDisruptionBudget{loose, loose}, []string{"shop/loose", "shop/loose"}},
		"other labels":                {func(pod *corev1.Pod) { pod.Labels = nil }, []policyv1.PodDisruptionBudget{tight}, nil},
		"unready, with enough others": {unready, []policyv1.PodDisruptionBudget{tight}, nil},
		"unready, with too few":       {unready, []policyv1.PodDisruptionBudget{short}, []string{"shop/short"}},
		"a DaemonSet's": {func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		}, []policyv1.PodDisruptionBudget{tight}, nil},
	} {
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		if c.edit != nil {
			c.edit(&pod)
		}
		if got := budgetsHolding(pod, c.budgets); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
