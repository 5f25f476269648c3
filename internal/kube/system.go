package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sourcegraph/conc/pool"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	chartLabel        = "helmcharts.helm.cattle.io/chart"
	releaseAnnotation = "meta.helm.sh/release-name"
	// Calico's operator, and not Helm, makes its DaemonSet.
	calicoNamespace, calicoDaemonSet = "calico-system", "calico-node"
	// SystemRequests is how many requests System sends at once.
	SystemRequests = 7
)

// System is what RKE2's packaged charts have made.
type System struct {
	Jobs []ChartJob
	// Failed names the charts whose last revision has failed, which under the policy retry their jobs do not show.
	Failed    []string
	Workloads []Workload
	// Endpoints counts the ready endpoints of kube-system's Services, by cluster address and by name.
	Endpoints map[string]int
}

// ChartJob is the Job that installs or uninstalls a packaged chart.
type ChartJob struct {
	Chart, Name, Image string
	Complete           bool
	// Bootstrap says that it runs on a server, even one that takes no other pod.
	Bootstrap bool
}

// Workload is a Deployment or a DaemonSet of a packaged chart.
type Workload struct {
	Chart, Namespace, Name, Selector string
	DaemonSet                        bool
	// Old counts the pods of an earlier template, which may be among the Ready.
	Wanted, Ready, Old int
	// Unseen says that its controller has yet to act on its last change.
	Unseen bool
}

func (w Workload) String() string {
	return map[bool]string{false: "Deployment ", true: "DaemonSet "}[w.DaemonSet] + w.Namespace + "/" + w.Name
}

// System costs one round trip, and reads no pod.
func (c *Client) System(ctx context.Context) (*System, error) {
	var (
		jobs            *batchv1.JobList
		deployments     *appsv1.DeploymentList
		daemons, calico *appsv1.DaemonSetList
		services        *corev1.ServiceList
		endpoints       *discoveryv1.EndpointSliceList
		revisions       *metav1.PartialObjectMetadataList
	)
	const system = metav1.NamespaceSystem
	requests, apps := pool.New().WithContext(ctx).WithFirstError(), c.typed.AppsV1()
	requests.Go(listInto(&jobs, c.typed.BatchV1().Jobs(system).List, chartLabel))
	requests.Go(listInto(&deployments, apps.Deployments(system).List, ""))
	requests.Go(listInto(&daemons, apps.DaemonSets(system).List, ""))
	requests.Go(listInto(&calico, apps.DaemonSets(calicoNamespace).List, ""))
	requests.Go(listInto(&services, c.typed.CoreV1().Services(system).List, ""))
	requests.Go(listInto(&endpoints, c.typed.DiscoveryV1().EndpointSlices(system).List, ""))
	requests.Go(listInto(&revisions, c.secrets(system).List, "owner=helm"))
	if err := requests.Wait(); err != nil {
		return nil, fmt.Errorf("read what the packaged charts have made: %w", err)
	}
	s := &System{Endpoints: readyEndpoints(services.Items, endpoints.Items), Failed: failedCharts(revisions.Items)}
	for _, job := range jobs.Items {
		if pod := job.Spec.Template.Spec; slices.Contains(rke2.PackagedCharts, job.Labels[chartLabel]) && len(pod.Containers) > 0 {
			s.Jobs = append(s.Jobs, ChartJob{
				Chart: job.Labels[chartLabel], Name: job.Name, Image: pod.Containers[0].Image,
				Complete: jobHas(&job, batchv1.JobComplete), Bootstrap: pod.HostNetwork,
			})
		}
	}
	for _, d := range deployments.Items {
		s.add(d.ObjectMeta, d.Spec.Selector, d.Status.ObservedGeneration, Workload{
			Wanted: int(*cmp.Or(d.Spec.Replicas, new(int32(1)))), Ready: int(d.Status.ReadyReplicas),
			Old: int(d.Status.Replicas - d.Status.UpdatedReplicas),
		})
	}
	for _, d := range slices.Concat(daemons.Items, calico.Items) {
		w := Workload{DaemonSet: true, Wanted: int(d.Status.DesiredNumberScheduled), Ready: int(d.Status.NumberReady)}
		if d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
			w.Old = int(d.Status.CurrentNumberScheduled - d.Status.UpdatedNumberScheduled)
		}
		s.add(d.ObjectMeta, d.Spec.Selector, d.Status.ObservedGeneration, w)
	}
	return s, nil
}

func listInto[L any](list *L, request func(context.Context, metav1.ListOptions) (L, error), selector string) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		*list, err = request(ctx, metav1.ListOptions{LabelSelector: selector})
		return err
	}
}

func (s *System) add(meta metav1.ObjectMeta, selector *metav1.LabelSelector, observed int64, w Workload) {
	if w.Chart = meta.Annotations[releaseAnnotation]; meta.Namespace == calicoNamespace && meta.Name == calicoDaemonSet {
		w.Chart = "rke2-calico"
	}
	if slices.Contains(rke2.PackagedCharts, w.Chart) {
		w.Namespace, w.Name, w.Selector, w.Unseen = meta.Namespace, meta.Name, metav1.FormatLabelSelector(selector), observed < meta.Generation
		s.Workloads = append(s.Workloads, w)
	}
}

func failedCharts(revisions []metav1.PartialObjectMetadata) []string {
	newest, failed := map[string]int{}, map[string]bool{}
	for _, secret := range revisions {
		name := secret.Labels["name"]
		if number, _ := strconv.Atoi(secret.Labels["version"]); number > newest[name] {
			newest[name], failed[name] = number, secret.Labels["status"] == releaseFailed
		}
	}
	return pick.Where(rke2.PackagedCharts, func(chart string) bool { return failed[chart] })
}

func readyEndpoints(services []corev1.Service, sets []discoveryv1.EndpointSlice) map[string]int {
	byName, byAddress := map[string]int{}, map[string]int{}
	for _, set := range sets {
		for _, endpoint := range set.Endpoints {
			if endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				byName[set.Labels[discoveryv1.LabelServiceName]]++
			}
		}
	}
	for _, service := range services {
		for _, address := range append(service.Spec.ClusterIPs, service.Name) {
			byAddress[address] = byName[service.Name]
		}
	}
	return byAddress
}

// ErrPodFails is a pod that will not run as it is.
var ErrPodFails = errors.New("a pod cannot run")

// Trouble says what keeps a workload's worst pod from being ready, with the end of its log if it crashes. It is nil if all are.
func (c *Client) Trouble(ctx context.Context, w Workload) error {
	list, err := c.typed.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return err
	}
	var trouble error
	for _, pod := range list.Items {
		if ready(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		doing, restarts := describePod(&pod)
		trouble = fmt.Errorf("%s %s", pod.Name, doing)
		if restarts >= mostFailures && strings.HasSuffix(doing, "CrashLoopBackOff") {
			return c.withPodLog(ctx, &pod, fmt.Errorf("%w: %w", ErrPodFails, trouble))
		}
	}
	return trouble
}

// Problem names the Workload whose pods may say more, if there is one.
type Problem struct {
	Text     string
	Workload Workload
}
