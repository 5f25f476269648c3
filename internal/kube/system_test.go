package kube

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSystemKeepsToThePackagedCharts(t *testing.T) {
	const apps = "/apis/apps/v1/namespaces/"
	of := func(namespace, name, release string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Generation: 2, Annotations: map[string]string{releaseAnnotation: release}}
	}
	revision := func(chart, number, status string) metav1.PartialObjectMetadata {
		return metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"name": chart, "version": number, "status": status}},
		}
	}
	client, _ := serve(t, map[string]any{
		"/apis/batch/v1/namespaces/kube-system/jobs": batchv1.JobList{},
		apps + "kube-system/daemonsets": appsv1.DaemonSetList{
			Items: []appsv1.DaemonSet{{ObjectMeta: of("kube-system", "mine", "mine")}},
		},
		apps + "calico-system/daemonsets": appsv1.DaemonSetList{Items: []appsv1.DaemonSet{{
			ObjectMeta: of("calico-system", "calico-node", ""),
			Status: appsv1.DaemonSetStatus{
				ObservedGeneration: 2, DesiredNumberScheduled: 3, CurrentNumberScheduled: 3, UpdatedNumberScheduled: 1,
			},
		}}},
		apps + "kube-system/deployments": appsv1.DeploymentList{
			Items: []appsv1.Deployment{{ObjectMeta: of("kube-system", "dns", "rke2-coredns")}},
		},
		"/api/v1/namespaces/kube-system/services": corev1.ServiceList{Items: []corev1.Service{
			{ObjectMeta: metav1.ObjectMeta{Name: "dns"}, Spec: corev1.ServiceSpec{ClusterIPs: []string{"10.43.0.10"}}},
		}},
		"/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices": discoveryv1.EndpointSliceList{Items: []discoveryv1.EndpointSlice{{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: "dns"}},
			Endpoints:  []discoveryv1.Endpoint{{}, {Conditions: discoveryv1.EndpointConditions{Ready: new(false)}}},
		}}},
		"/api/v1/namespaces/kube-system/secrets": metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"},
			Items: []metav1.PartialObjectMetadata{
				revision("rke2-canal", "10", "deployed"), revision("rke2-canal", "9", "failed"),
				revision("rke2-coredns", "2", "failed"), revision("rke2-coredns", "1", "deployed"), revision("mine", "1", "failed"),
			},
		},
	})
	system, err := client.System(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(system.Failed, system.Endpoints)
	for _, w := range system.Workloads {
		got += fmt.Sprintf("; %s of %s: %d wanted, %d old, unseen %t", w, w.Chart, w.Wanted, w.Old, w.Unseen)
	}
	const want = "[rke2-coredns] map[10.43.0.10:1 dns:1]; Deployment kube-system/dns of rke2-coredns: 1 wanted, 0 old, unseen true; " +
		"DaemonSet calico-system/calico-node of rke2-calico: 3 wanted, 2 old, unseen false"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
