package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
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
		"another API's DaemonSet's": {func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps.kruise.io/v1alpha1", Kind: "DaemonSet", Controller: new(true)}}
		}, []policyv1.PodDisruptionBudget{tight}, []string{"shop/tight"}},
		"a DaemonSet's": {func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Controller: new(true)}}
		}, []policyv1.PodDisruptionBudget{tight}, nil},
	} {
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			},
		}
		if c.edit != nil {
			c.edit(&pod)
		}
		if got := budgetsHolding(pod, c.budgets); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// evictionAPI has the pod shop/db-0, and answers its evictions from a list whose last entry repeats. Nil accepts.
type evictionAPI struct {
	answers []*apierrors.StatusError
	budgets []string
	// lingers keeps an evicted pod, as a node without a kubelet does.
	lingers bool
	// fails answers no listing after the first eviction.
	fails bool
	// ready is the status of the Node's condition.
	ready corev1.ConditionStatus

	evictions []policyv1.Eviction
	evicted   bool
}

func (a *evictionAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var answer any
	switch path.Base(r.URL.Path) {
	case "pods":
		if a.fails && len(a.evictions) > 0 {
			http.Error(w, "etcd is gone", http.StatusServiceUnavailable)
			return
		}
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0", UID: "first"}, Spec: corev1.PodSpec{NodeName: "a1"}}
		if a.evicted && a.lingers {
			pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Hour)))
		} else if a.evicted {
			pod.UID = "successor"
		}
		answer = corev1.PodList{Items: []corev1.Pod{pod}}
	case "a1":
		answer = corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: a.ready}}}}
	case "poddisruptionbudgets":
		var list policyv1.PodDisruptionBudgetList
		for _, name := range a.budgets {
			list.Items = append(list.Items, policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			})
		}
		answer = list
	case "eviction":
		var eviction policyv1.Eviction
		_ = json.NewDecoder(r.Body).Decode(&eviction)
		status := metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
		refusal := a.answers[min(len(a.evictions), len(a.answers)-1)]
		if a.evictions, a.evicted = append(a.evictions, eviction), refusal == nil; !a.evicted {
			status = refusal.ErrStatus
		}
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		answer = status
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func TestDrain(t *testing.T) {
	spent, restarting := apierrors.NewTooManyRequests("the budget is spent", 0), apierrors.NewServiceUnavailable("restarting")
	denied := apierrors.NewForbidden(corev1.Resource("pods"), "db-0", errors.New("a webhook says no"))
	terminating := apierrors.NewForbidden(corev1.Resource("pods"), "db-0", errors.New("the namespace is going"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	overlap := apierrors.NewInternalError(errors.New("This pod has more than one PodDisruptionBudget"))
	type answers = []*apierrors.StatusError
	for name, c := range map[string]struct {
		api       evictionAPI
		drain     Drain
		evictions int
		want      string
	}{
		"refusals that pass":  {api: evictionAPI{answers: answers{spent, restarting, terminating, nil}}, evictions: 4},
		"the pod's own grace": {api: evictionAPI{answers: answers{nil}}, drain: Drain{GracePeriod: -time.Second}, evictions: 1},
		"no kubelet":          {api: evictionAPI{answers: answers{nil}, lingers: true}, drain: Drain{NoKubelet: true}, evictions: 1},
		"denied":              {api: evictionAPI{answers: answers{denied}}, evictions: 1, want: "a webhook says no"},
		"the kubelet fails": {api: evictionAPI{answers: answers{nil}, lingers: true, ready: corev1.ConditionUnknown}, evictions: 1,
			want: "its kubelet has stopped reporting"},
		"the API fails": {api: evictionAPI{answers: answers{spent}, fails: true}, drain: Drain{Silence: 50 * time.Millisecond}, evictions: 1,
			want: "the API is down: gave up after 50ms"},
		"two budgets": {api: evictionAPI{answers: answers{overlap}, budgets: []string{"a", "b"}}, evictions: 1,
			want: "the disruption budgets shop/a and shop/b overlap, which forbids any eviction of shop/db-0"},
		"held": {api: evictionAPI{answers: answers{spent}, budgets: []string{"a"}}, drain: Drain{Timeout: 50 * time.Millisecond},
			want: "after 50ms the node still has shop/db-0; the disruption budget shop/a allows no eviction of shop/db-0"},
	} {
		t.Run(name, func(t *testing.T) {
			var turn sync.Mutex
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				turn.Lock()
				defer turn.Unlock()
				c.api.ServeHTTP(w, r)
			}))
			client := &Client{
				typed: kubernetes.NewForConfigOrDie(&rest.Config{
					Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"},
				}),
			}
			c.drain.Node, c.drain.GracePeriod = "a1", cmp.Or(c.drain.GracePeriod, 5*time.Minute)
			c.drain.Silence = cmp.Or(c.drain.Silence, time.Minute)
			err := client.Drain(t.Context(), c.drain, func(string) {})
			server.Close()
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if c.evictions > 0 && len(c.api.evictions) != c.evictions {
				t.Errorf("%d evictions, want %d", len(c.api.evictions), c.evictions)
			}
			want := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions("first")}
			if c.drain.GracePeriod > 0 {
				want.GracePeriodSeconds = new(int64(300))
			}
			for _, eviction := range c.api.evictions {
				if !reflect.DeepEqual(*eviction.DeleteOptions, want) {
					t.Errorf("evicted with %s", eviction.DeleteOptions)
				}
			}
		})
	}
}
