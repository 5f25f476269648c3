package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	parallelEvictions = 8
	// explainTimeout bounds the questions that word a failed drain.
	explainTimeout = 30 * time.Second
)

// These end a drain early. They say nothing against the pods, so deleting those would not help.
var (
	ErrAPIDown     = errors.New("the API is down")
	ErrKubeletDown = errors.New("its kubelet has stopped reporting, so the node does not answer or RKE2 has ended there")
)

// Outage reports whether one of those has ended a drain.
func Outage(err error) bool { return errors.Is(err, ErrAPIDown) || errors.Is(err, ErrKubeletDown) }

// Drain says how to take the pods off one node. As under Kubespray, pods without a controller and emptyDir data go too.
type Drain struct {
	Node, PodSelector string
	// A negative GracePeriod leaves each pod its own, and a zero Timeout sets no limit.
	GracePeriod, Timeout time.Duration
	// Patient waits beyond Timeout for the grace periods of the pods that have been evicted.
	Patient bool
	// Silence is how long the API may fail to list the pods. Timeout is meant for slow pods, and may be hours.
	Silence time.Duration
	// Delete bypasses the eviction API, and so the disruption budgets.
	Delete bool
	// NoKubelet does not wait for pods to end, since nothing would report it. Their containers may still run, and
	// get the whole grace period when the kubelet is back.
	NoKubelet bool
}

// Drain makes one try. Its error names the pods that are left and the budgets that hold them.
//
// kubectl's library chooses the pods. Its own loop is not used: that gives up at one lost answer, follows a pod's
// name to its successor on another node, and can skip the wait only by cutting the grace period short.
func (c *Client) Drain(ctx context.Context, d Drain, say func(string)) error {
	helper := &drain.Helper{
		Ctx: ctx, Client: c.typed, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, PodSelector: d.PodSelector,
	}
	list, errs := helper.GetPodsForDeletion(d.Node)
	if len(errs) > 0 {
		return fmt.Errorf("list the node's pods: %w", errors.Join(errs...))
	}
	e := &evacuation{Drain: d, client: c, say: say, unasked: list.Pods(), left: list.Pods()}
	if len(e.left) == 0 {
		return nil
	}
	say(e.progress().Error())
	err := poll.Until(ctx, cmp.Or(d.Timeout, math.MaxInt64), say, e.advance)
	if period := e.longestPeriod(); d.Patient && err != nil && !Outage(err) && len(e.unasked) == 0 && period > 0 {
		d.Timeout += period
		err = poll.Until(ctx, period, say, e.advance)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case Outage(err):
		return err
	case err != nil:
		still := fmt.Sprintf("after %s the node still has %s", d.Timeout, words.List(pick.Map(e.left, podName)))
		e.failures = append([]string{still}, e.failures...)
	case len(e.failures) == 0:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	blocks, err := c.Blocks(ctx, d.PodSelector)
	if err != nil {
		e.failures = append(e.failures, err.Error())
	}
	for _, block := range blocks[d.Node] {
		e.failures = append(e.failures, block.String())
	}
	return errors.New(strings.Join(e.failures, "; "))
}

type evacuation struct {
	Drain
	client *Client
	say    func(string)
	// left are the pods that are awaited, and unasked those whose eviction has not been accepted yet.
	left, unasked []corev1.Pod
	// failures are the refusals that waiting will not change. Their pods are not awaited.
	failures []string
}

// advance asks for the evictions that are still pending, and returns nil when no pod is left to wait for.
func (e *evacuation) advance(ctx context.Context) error {
	asked := e.unasked
	e.unasked = nil
	evict := func(pod *corev1.Pod) error { return e.evict(ctx, pod) }
	answers := iter.Mapper[corev1.Pod, error]{MaxGoroutines: parallelEvictions}.Map(asked, evict)
	for i, err := range answers {
		switch pod := asked[i]; {
		case err == nil:
		case mayPass(err):
			e.unasked = append(e.unasked, pod)
		default:
			e.failures = append(e.failures, fmt.Sprintf("%s is not evicted: %v", podName(pod), err))
			e.left = slices.DeleteFunc(e.left, samePod(pod))
		}
	}
	var present []corev1.Pod
	if err := poll.Until(ctx, e.Silence, e.say, func(ctx context.Context) (err error) {
		present, err = e.client.podsOn(ctx, e.Node, metav1.NamespaceAll, "")
		return err
	}); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return poll.Permanent(fmt.Errorf("%w: %w", ErrAPIDown, err))
	}
	gone := func(pod corev1.Pod) bool {
		i := slices.IndexFunc(present, samePod(pod))
		return i < 0 || e.NoKubelet && present[i].DeletionTimestamp != nil
	}
	e.left, e.unasked = slices.DeleteFunc(e.left, gone), slices.DeleteFunc(e.unasked, gone)
	if len(e.left) > 0 && !e.NoKubelet && e.kubeletSilent(ctx) {
		return poll.Permanent(ErrKubeletDown)
	}
	return e.progress()
}

// longestPeriod is that of the pods that are left, if it is longer than the wait so far may have been.
func (e *evacuation) longestPeriod() (longest time.Duration) {
	for _, pod := range e.left {
		period := e.GracePeriod
		if own := pod.Spec.TerminationGracePeriodSeconds; period < 0 && own != nil {
			period = time.Duration(*own) * time.Second
		}
		longest = max(longest, period)
	}
	if longest < e.Timeout/2 {
		return 0
	}
	return longest
}

// kubeletSilent is the node controller's verdict. Only a kubelet ends an evicted pod.
func (e *evacuation) kubeletSilent(ctx context.Context) bool {
	node, err := e.client.typed.CoreV1().Nodes().Get(ctx, e.Node, metav1.GetOptions{})
	return err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}

func (e *evacuation) progress() error {
	if len(e.left) == 0 {
		return nil
	}
	return errors.New("moving " + words.List(pick.Map(e.left, podName)))
}

// evict names the pod by its UID too, since a StatefulSet gives its successor the same name.
func (e *evacuation) evict(ctx context.Context, pod *corev1.Pod) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	if e.GracePeriod >= 0 {
		options.GracePeriodSeconds = new(int64(e.GracePeriod.Seconds()))
	}
	pods := e.client.typed.CoreV1().Pods(pod.Namespace)
	if e.Delete {
		return pods.Delete(ctx, pod.Name, options)
	}
	return pods.EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options,
	})
}

// mayPass tells whether a refused eviction may yet succeed, or become needless: a budget is spent for now, the pod
// is gone or goes with its namespace, or the API is in trouble. Only its text tells the 500 for a pod under two budgets.
func mayPass(err error) bool {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return true
	}
	switch code := refusal.ErrStatus.Code; code {
	case http.StatusTooManyRequests, http.StatusNotFound, http.StatusConflict, http.StatusUnauthorized:
		return true
	case http.StatusForbidden:
		return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	case http.StatusInternalServerError:
		return !strings.Contains(refusal.ErrStatus.Message, "more than one PodDisruptionBudget")
	default:
		return code > http.StatusInternalServerError
	}
}

func samePod(pod corev1.Pod) func(corev1.Pod) bool {
	return func(other corev1.Pod) bool { return other.UID == pod.UID }
}
