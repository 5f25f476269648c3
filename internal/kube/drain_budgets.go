package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Block is a disruption budget that lets none of these pods be evicted now.
type Block struct {
	Budget string
	// Others are further budgets that select the same pods, which the eviction API does not allow.
	Others []string
	Pods   []string
}

func (b Block) String() string {
	if len(b.Others) > 0 {
		return fmt.Sprintf("the disruption budgets %s overlap, which forbids any eviction of %s",
			words.List(append([]string{b.Budget}, b.Others...)), words.List(b.Pods))
	}
	return fmt.Sprintf("the disruption budget %s allows no eviction of %s", b.Budget, words.List(b.Pods))
}

// Blocks returns, by node name, what would hold up a drain of the pods that match podSelector.
func (c *Client) Blocks(ctx context.Context, podSelector string) (map[string][]Block, error) {
	if _, err := labels.Parse(podSelector); err != nil {
		return nil, fmt.Errorf("drain_pod_selector: %w", err)
	}
	list, err := c.typed.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the disruption budgets: %w", err)
	}
	blocks := map[string][]Block{}
	for rest := list.Items; len(rest) > 0; {
		namespace := rest[0].Namespace
		inNamespace := func(budget policyv1.PodDisruptionBudget) bool { return budget.Namespace == namespace }
		budgets := pick.Where(rest, inNamespace)
		rest = slices.DeleteFunc(rest, inNamespace)
		if len(budgets) == 1 && budgets[0].Status.DisruptionsAllowed > 0 {
			continue
		}
		pods, err := c.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: podSelector})
		if err != nil {
			return nil, fmt.Errorf("list the pods of %s: %w", namespace, err)
		}
		for _, pod := range pods.Items {
			node, names := pod.Spec.NodeName, budgetsHolding(pod, budgets)
			if len(names) == 0 {
				continue
			}
			i := slices.IndexFunc(blocks[node], func(block Block) bool { return block.Budget == names[0] && slices.Equal(block.Others, names[1:]) })
			if i < 0 {
				i, blocks[node] = len(blocks[node]), append(blocks[node], Block{Budget: names[0], Others: names[1:]})
			}
			blocks[node][i].Pods = append(blocks[node][i].Pods, podName(pod))
		}
	}
	return blocks, nil
}

// budgetsHolding follows the eviction API's rules, for the pods that a drain evicts.
func budgetsHolding(pod corev1.Pod, budgets []policyv1.PodDisruptionBudget) []string {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(&pod)
	if mirror || (owner != nil && owner.Kind == "DaemonSet" && owner.APIVersion == "apps/v1") || finished(pod) ||
		pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil
	}
	var names []string
	allowed := false
	for _, budget := range budgets {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		names = append(names, budget.Namespace+"/"+budget.Name)
		status, policy := budget.Status, budget.Spec.UnhealthyPodEvictionPolicy
		sparesUnready := (policy != nil && *policy == policyv1.AlwaysAllow) ||
			(status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy)
		allowed = status.DisruptionsAllowed > 0 || (!ready(pod) && sparesUnready)
	}
	// A pod under two budgets can never be evicted.
	if len(names) == 1 && allowed {
		return nil
	}
	return names
}
