package kube

import (
	"net/http"
	"reflect"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func shopPod(name string) corev1.Pod {
	return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.PodSpec{NodeName: "a1"}}
}

func TestStakesAreBarePodsAndHostPathsInUse(t *testing.T) {
	owned, done := shopPod("owned"), shopPod("done")
	owned.OwnerReferences, done.Status.Phase = []metav1.OwnerReference{{Controller: new(true)}}, corev1.PodSucceeded
	owned.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	owned.Spec.Volumes[0].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
	volume := corev1.PersistentVolume{ObjectMeta: named("disk")}
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "data"}
	shared := volume
	volume.Spec.HostPath = &corev1.HostPathVolumeSource{}
	client, _ := serve(t, map[string]any{
		"/api/v1/pods":              corev1.PodList{Items: []corev1.Pod{shopPod("bare"), owned, done}},
		"/api/v1/persistentvolumes": corev1.PersistentVolumeList{Items: []corev1.PersistentVolume{volume, shared}},
	})
	want := map[string]Stakes{"a1": {Volumes: []string{"disk (claim shop/data)"}, Pods: []string{"shop/bare"}}}
	if got, err := client.Stakes(t.Context(), nil, "", ""); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPatientDrainOutwaitsItsTimeoutForAGracePeriod(t *testing.T) {
	for patient, want := range map[bool]string{true: "", false: "still has shop/db"} {
		pod := shopPod("db")
		pod.Spec.TerminationGracePeriodSeconds = new(int64(60))
		fake := &fakeAPI{objects: map[string]any{
			"/api/v1/pods": corev1.PodList{Items: []corev1.Pod{pod}}, "/api/v1/namespaces/shop/pods/db/eviction": metav1.Status{},
		}}
		const timeout = time.Second
		var ends time.Time
		client := clientOf(t, newHost(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fake.mu.Lock()
			if r.Method == http.MethodPost && ends.IsZero() {
				ends = time.Now().Add(2 * timeout)
			} else if !ends.IsZero() && time.Now().After(ends) {
				fake.objects["/api/v1/pods"] = corev1.PodList{}
			}
			fake.mu.Unlock()
			fake.ServeHTTP(w, r)
		})))
		drain := Drain{Node: "a1", GracePeriod: -1, Timeout: timeout, Silence: time.Minute, Patient: patient}
		wantError(t, client.Drain(t.Context(), drain, func(string) {}), want)
	}
}

func TestHelmJob(t *testing.T) {
	job := func(condition batchv1.JobConditionType) *batchv1.Job {
		return &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: condition, Status: corev1.ConditionTrue}}}}
	}
	restarted := func(times int32) []corev1.Pod {
		return []corev1.Pod{{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{RestartCount: times}}}}}
	}
	for name, c := range map[string]struct {
		job      *batchv1.Job
		pods     []corev1.Pod
		releases int
		problem  string
		failing  bool
	}{
		"no job yet":        {problem: "has not made the job helm-install-web"},
		"no job is needed":  {releases: 1},
		"complete":          {job: job(batchv1.JobComplete), pods: restarted(mostFailures)},
		"no Pod":            {job: job(""), problem: "has no Pod yet"},
		"the first tries":   {job: job(""), pods: restarted(mostFailures - 1), problem: "is running"},
		"too many tries":    {job: job(""), pods: restarted(mostFailures), problem: "has failed", failing: true},
		"the job has ended": {job: job(batchv1.JobFailed), problem: "has failed", failing: true},
	} {
		t.Run(name, func(t *testing.T) {
			const helm = "/apis/helm.cattle.io/v1"
			objects := map[string]any{
				helm: metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "helmcharts", Kind: "HelmChart", Namespaced: true}}},
				helm + "/namespaces/kube-system/helmcharts/web": map[string]any{
					"metadata": map[string]any{"namespace": "kube-system"}, "spec": map[string]any{"targetNamespace": "shop"},
				},
				"/api/v1/namespaces/kube-system/pods": corev1.PodList{Items: c.pods},
				"/api/v1/namespaces/shop/secrets":     corev1.SecretList{Items: make([]corev1.Secret, c.releases)},
			}
			if c.job != nil {
				objects["/apis/batch/v1/namespaces/kube-system/jobs/helm-install-web"] = c.job
			}
			client, _ := serve(t, objects)
			state, err := client.HelmJob(t.Context(), "kube-system", "web")
			if wantError(t, state.Problem, c.problem); err != nil || state.Chart == nil || state.Failing != c.failing {
				t.Errorf("got %+v, %v", state, err)
			}
		})
	}
}
