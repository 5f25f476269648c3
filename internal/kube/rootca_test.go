package kube

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyPodsThatWereGivenAnEarlierCACount(t *testing.T) {
	at := func(hour int64) *metav1.Time { return new(metav1.NewTime(time.Unix(hour*3600, 0))) }
	published := func(namespace string, created, changed int64) corev1.ConfigMap {
		return corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, CreationTimestamp: *at(created),
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager", Time: at(changed)}, {Manager: "other", Time: at(9)}}}}
	}
	pod := func(namespace, name string, started int64, mounts string) corev1.Pod {
		source := corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: mounts}}}
		volume := corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{source}}}
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: volume}}}, Status: corev1.PodStatus{StartTime: at(started)}}
	}
	client, _ := serve(t, map[string]any{
		"/api/v1/configmaps": corev1.ConfigMapList{Items: []corev1.ConfigMap{published("shop", 1, 5), published("young", 7, 7)}},
		"/api/v1/pods": corev1.PodList{Items: []corev1.Pod{
			pod("shop", "old", 4, rootCAName), pod("shop", "new", 6, rootCAName), pod("shop", "apart", 4, "own"),
			pod("young", "early", 6, rootCAName),
		}},
	})
	for present, want := range map[string]string{"": "[shop/old] <nil>", "not yet published": "[shop/old shop/new young/early] <nil>"} {
		if got := fmt.Sprint(client.PodsFromBeforeCA(t.Context(), []byte(present))); got != want {
			t.Error(got)
		}
	}
}
