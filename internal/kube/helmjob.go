package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	// mostFailures is how often a job or a pod may fail before drover stops waiting. The first tries often meet an API that is not ready.
	mostFailures = 3
	helmLogLines = 25
	logTimeout   = 10 * time.Second
)

// HelmJob is the Job through which the Helm controller installs, or uninstalls, a HelmChart.
type HelmJob struct {
	// Chart is nil if there is no such HelmChart, and UID empty if it has no Job.
	Chart addon.Object
	UID   string
	// Problem is nil once the Job is complete. Failing says that it has failed too often to wait for.
	Problem error
	Failing bool

	pod *corev1.Pod
}

func (c *Client) HelmJob(ctx context.Context, namespace, name string) (state HelmJob, err error) {
	ref := addon.Ref{APIVersion: rke2.HelmAPI, Kind: addon.KindChart.Kind, Namespace: namespace, Name: name}
	if state.Chart, err = c.Get(ctx, ref); state.Chart == nil {
		return state, err
	}
	namespace = state.Chart.Ref().Namespace
	jobName := cmp.Or(state.Chart.Text("status", "jobName"), "helm-install-"+name)
	job, err := c.typed.BatchV1().Jobs(namespace).Get(ctx, jobName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// The controller makes no new Job for a release that is as it should be.
		deployed, err := c.typed.CoreV1().Secrets(releaseNamespace(state.Chart)).List(ctx,
			metav1.ListOptions{LabelSelector: "owner=helm,status=deployed,name=" + name})
		if err == nil && len(deployed.Items) == 0 {
			state.Problem = errors.New("the Helm controller has not made the job " + jobName + " yet")
		}
		return state, err
	} else if err != nil {
		return state, err
	}
	if state.UID = string(job.UID); jobHas(job, batchv1.JobComplete) {
		return state, nil
	}
	pods, err := c.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + state.UID})
	if err != nil {
		return state, err
	}
	doing, failures := "has no Pod yet", job.Status.Failed
	if len(pods.Items) > 0 {
		state.pod = new(slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
		var restarts int32
		doing, restarts = describePod(state.pod)
		failures += restarts
	}
	if state.Failing = jobHas(job, batchv1.JobFailed) || failures >= mostFailures; state.Failing {
		doing = "has failed"
	}
	state.Problem = fmt.Errorf("the Helm job %s/%s %s", namespace, jobName, doing)
	return state, nil
}

func jobHas(job *batchv1.Job, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// ChartBehind says why the outcome of a live HelmChart's Job is not that of its present chart and values, or is nil.
// The controller writes the Job's inputs and replaces the Job in one go, and it may be away for a minute after a restart.
func (c *Client) ChartBehind(ctx context.Context, chart, config addon.Object) error {
	ref, core := chart.Ref(), c.typed.CoreV1()
	values, valuesErr := core.Secrets(ref.Namespace).Get(ctx, "chart-values-"+ref.Name, metav1.GetOptions{})
	content, contentErr := core.ConfigMaps(ref.Namespace).Get(ctx, "chart-content-"+ref.Name, metav1.GetOptions{})
	switch err := cmp.Or(valuesErr, contentErr); {
	case apierrors.IsNotFound(err): // the controller keeps none for a chart that it does not manage
		return nil
	case err != nil:
		return err
		// The second key is that of the releases before v1.32.4.
	case cmp.Or(string(values.Data["HelmChartConfigValuesContent"]),
		string(values.Data["values-10_HelmChartConfig.yaml"])) != config.Text("spec", "valuesContent"),
		content.Data[ref.Name+".tgz.base64"] != chart.Text("spec", "chartContent"):
		return errors.New("the Helm controller has not begun on " + ref.Name)
	}
	return nil
}

func describePod(pod *corev1.Pod) (doing string, restarts int32) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "cannot be scheduled: " + condition.Message, 0
		}
	}
	doing = "is running"
	for _, container := range pod.Status.ContainerStatuses {
		restarts += container.RestartCount
	}
	for _, container := range pod.Status.InitContainerStatuses {
		restarts += container.RestartCount
	}
	if container := worstContainer(pod); container.State.Waiting != nil {
		doing = "is in " + container.State.Waiting.Reason
	}
	return doing, restarts
}

// worstContainer is the first that is not ready, which holds up the rest. It has no name if all are.
func worstContainer(pod *corev1.Pod) corev1.ContainerStatus {
	all := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, []corev1.ContainerStatus{{}})
	return all[slices.IndexFunc(all, func(s corev1.ContainerStatus) bool { return !s.Ready })]
}

// WithLog adds the end of a job's log to an error.
func (c *Client) WithLog(ctx context.Context, job HelmJob, problem error) error {
	return c.withPodLog(ctx, job.pod, problem)
}

func (c *Client) withPodLog(ctx context.Context, pod *corev1.Pod, problem error) error {
	if problem == nil || pod == nil || pod.Spec.NodeName == "" || errors.Is(problem, context.Canceled) {
		return problem
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	container := worstContainer(pod)
	options := &corev1.PodLogOptions{
		Container: container.Name, TailLines: new(int64(4 * helmLogLines)),
		// A container that has just been started again has said nothing yet.
		Previous: container.RestartCount > 0 && container.State.Running != nil,
	}
	log, err := c.typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx).Raw()
	if err != nil {
		return fmt.Errorf("%w\nThe log of its Pod %s cannot be read: %w", problem, pod.Name, err)
	}
	// A Helm job's shell echoes its script up to this line, and then traces each of its commands.
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	lines = pick.Where(lines[slices.Index(lines, "set +v -x")+1:], func(line string) bool { return !strings.HasPrefix(line, "+") })
	return fmt.Errorf("%w\nThe log of its Pod %s ends:\n%s", problem, pod.Name, strings.Join(lines[max(0, len(lines)-helmLogLines):], "\n"))
}

// Abandon deletes a live HelmChart and leaves its release installed. The controller passes over a chart that is
// marked unmanaged, and the delete holds only for the very version that has lost its finalizer.
func (c *Client) Abandon(ctx context.Context, chart addon.Object) error {
	freed, err := c.Merge(ctx, chart.Ref(), map[string]any{"metadata": map[string]any{
		"annotations": map[string]any{"helmcharts.helm.cattle.io/unmanaged": "true"}, "finalizers": nil,
	}})
	if err != nil {
		return fmt.Errorf("release %s: %w", chart.Ref(), err)
	}
	return c.Delete(ctx, chart.Ref(), freed.Text("metadata", "resourceVersion"))
}

// Charts names the HelmCharts and the HelmChartConfigs in kube-system, where RKE2 keeps its own.
func (c *Client) Charts(ctx context.Context) (charts, configs []string, err error) {
	if charts, err = c.helmNames(ctx, "helmcharts"); err == nil {
		configs, err = c.helmNames(ctx, "helmchartconfigs")
	}
	return charts, configs, err
}

func (c *Client) helmNames(ctx context.Context, resource string) ([]string, error) {
	kind := schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: resource}
	list, err := c.metadata.Resource(kind).Namespace(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list the %s: %w", resource, err)
	}
	return pick.Map(list.Items, func(object metav1.PartialObjectMetadata) string { return object.Name }), nil
}
