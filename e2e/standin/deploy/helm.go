package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/internal/wake"
)

const (
	chartLabel     = "helmcharts.helm.cattle.io/chart"
	configHashKey  = "helmcharts.helm.cattle.io/configHash"
	unmanagedKey   = "helmcharts.helm.cattle.io/unmanaged"
	chartFinalizer = "wrangler.cattle.io/on-helm-chart-remove"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// followed is in the order of reading. Jobs come before charts, so that a server never takes for outdated a Job
// that another server made from a newer chart. That is why the servers need elect no leader.
var followed = []struct {
	resource schema.GroupVersionResource
	selector string
}{{jobs, chartLabel}, {pods, chartLabel}, {helmCharts, ""}, {chartConfigs, ""}}

// helm is the Helm controller. Each chart gets a Job. Once the Job's Pod runs, the controller does the Pod's work
// and tells the kubelet how it ended.
type helm struct {
	*api
	changed wake.Signal
	retry   *time.Timer
}

func newHelm(a *api) *helm {
	changed := wake.New()
	return &helm{api: a, changed: changed, retry: time.AfterFunc(scanInterval, changed.Raise)}
}

func (h *helm) run(ctx context.Context) {
	for _, f := range followed {
		go h.changed.Follow(ctx, h.Resource(f.resource), metav1.ListOptions{LabelSelector: f.selector})
	}
	h.changed.Loop(ctx, h.sync, func(err error) { logrus.Errorf("error syncing HelmCharts: %v, requeuing", err) })
}

type snapshot map[schema.GroupVersionResource][]object

func (s snapshot) find(resource schema.GroupVersionResource, namespace, name string) *object {
	for _, o := range s[resource] {
		if o.GetNamespace() == namespace && o.GetName() == name {
			return &o
		}
	}
	return nil
}

func (h *helm) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	seen := snapshot{}
	for _, f := range followed {
		list, err := h.Resource(f.resource).List(ctx, metav1.ListOptions{LabelSelector: f.selector})
		if err != nil {
			return err
		}
		seen[f.resource] = list.Items
	}
	var errs []error
	for _, chart := range seen[helmCharts] {
		if err := h.syncChart(ctx, &chart, seen); err != nil {
			errs = append(errs, fmt.Errorf("%s/%s: %w", chart.GetNamespace(), chart.GetName(), err))
		}
	}
	for _, job := range seen[jobs] {
		if chart := seen.find(helmCharts, job.GetNamespace(), job.GetLabels()[chartLabel]); chart == nil || jobName(chart) != job.GetName() {
			errs = append(errs, h.remove(ctx, jobs, &job))
		}
	}
	return errors.Join(errs...)
}

func jobName(chart *object) string {
	if chart.GetDeletionTimestamp() != nil {
		return "helm-delete-" + chart.GetName()
	}
	return "helm-install-" + chart.GetName()
}

func (h *helm) setFinalizers(ctx context.Context, chart *object, finalizers []string) error {
	return unlessOvertaken(h.patch(ctx, helmCharts, chart,
		fields{"metadata": fields{"finalizers": finalizers, "resourceVersion": chart.GetResourceVersion()}}))
}

func (h *helm) syncChart(ctx context.Context, chart *object, seen snapshot) error {
	if _, unmanaged := chart.GetAnnotations()[unmanagedKey]; unmanaged {
		return nil
	}
	if !slices.Contains(chart.GetFinalizers(), chartFinalizer) {
		if chart.GetDeletionTimestamp() != nil {
			return nil
		}
		return h.setFinalizers(ctx, chart, append(chart.GetFinalizers(), chartFinalizer))
	}
	sources := []*object{chart}
	hash := digest(chart.Object["spec"])
	if config := seen.find(chartConfigs, chart.GetNamespace(), chart.GetName()); config != nil {
		sources, hash = append(sources, config), digest(hash, config.Object["spec"])
	}
	switch job := seen.find(jobs, chart.GetNamespace(), jobName(chart)); {
	case job == nil:
		if err := h.writeInputs(ctx, sources); err != nil {
			return err
		}
		return h.create(ctx, jobs, "Job", helmJob(chart, hash))
	case text(job, "spec", "template", "metadata", "annotations", configHashKey) != hash:
		return h.remove(ctx, jobs, job)
	case text(chart, "status", "jobName") != job.GetName():
		return unlessGone(h.patch(ctx, helmCharts, chart, fields{"status": fields{"jobName": job.GetName()}}, "status"))
	default:
		for _, pod := range seen[pods] {
			if metav1.IsControlledBy(&pod, job) && text(&pod, "status", "phase") == "Running" &&
				pod.GetAnnotations()[catalog.PodBehaviour] != catalog.Succeeds {
				return h.work(ctx, &pod, job, sources)
			}
		}
		return nil
	}
}

// writeInputs keeps what a Job's Pod would mount: the chart, and the values of its config.
func (h *helm) writeInputs(ctx context.Context, sources []*object) error {
	chart, values := sources[0], fields{}
	if len(sources) > 1 {
		values["HelmChartConfigValuesContent"] = text(sources[1], "spec", "valuesContent")
	}
	input := func(kind, prefix, field string, data fields) *object {
		return &object{Object: fields{"apiVersion": "v1", "kind": kind, field: data, "metadata": fields{
			"name": prefix + chart.GetName(), "namespace": chart.GetNamespace(),
			"ownerReferences": []any{
				fields{"apiVersion": chart.GetAPIVersion(), "kind": chart.GetKind(), "name": chart.GetName(), "uid": string(chart.GetUID())},
			},
		}}}
	}
	for resource, o := range map[schema.GroupVersionResource]*object{
		secrets:    input("Secret", "chart-values-", "stringData", values),
		configMaps: input("ConfigMap", "chart-content-", "data", fields{chart.GetName() + ".tgz.base64": text(chart, "spec", "chartContent")}),
	} {
		_, err := h.Resource(resource).Namespace(o.GetNamespace()).Update(ctx, o, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			err = h.create(ctx, resource, o.GetKind(), o.Object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// work does what a Job's Pod would. The sources are the chart, then its config if it has one.
func (h *helm) work(ctx context.Context, pod, job *object, sources []*object) error {
	chart := sources[0]
	if chart.GetDeletionTimestamp() != nil {
		if err := h.uninstall(ctx, chart); err != nil {
			return err
		}
		return h.setFinalizers(ctx, chart, slices.DeleteFunc(chart.GetFinalizers(), func(name string) bool { return name == chartFinalizer }))
	}
	outcome, log := catalog.Succeeds, ""
	if err := h.install(ctx, job, sources); err != nil {
		h.retry.Reset(scanInterval)
		if outcome = catalog.Crashes; pod.GetAnnotations()[catalog.PodBehaviour] == outcome {
			return nil
		}
		logrus.Warnf("Job %s failed: %v", job.GetName(), err)
		log = "Error: " + err.Error() + "\n"
	}
	return unlessOvertaken(h.patch(ctx, pods, pod, fields{
		"metadata": fields{
			"annotations": fields{catalog.PodBehaviour: outcome, catalog.PodLog: log}, "resourceVersion": pod.GetResourceVersion(),
		},
	}))
}

func helmJob(chart *object, hash string) fields {
	selector := fields{"kubernetes.io/os": "linux"}
	pod := fields{
		"restartPolicy": "OnFailure", "nodeSelector": selector,
		"containers": []any{fields{"name": "helm", "image": "rancher/klipper-helm:stand-in"}},
	}
	if bootstrap, _, _ := unstructured.NestedBool(chart.Object, "spec", "bootstrap"); bootstrap {
		selector["node-role.kubernetes.io/control-plane"] = "true"
		var tolerations []any
		for key, effect := range map[string]string{
			"node.kubernetes.io/not-ready": "NoSchedule", "node.kubernetes.io/network-unavailable": "NoSchedule",
			"node.cloudprovider.kubernetes.io/uninitialized": "NoSchedule", "CriticalAddonsOnly": "",
			"node-role.kubernetes.io/etcd": "NoExecute", "node-role.kubernetes.io/control-plane": "NoSchedule",
		} {
			tolerations = append(tolerations, fields{"key": key, "operator": "Exists", "effect": effect})
		}
		pod["hostNetwork"], pod["tolerations"] = true, tolerations
	}
	labels := fields{chartLabel: chart.GetName()}
	return fields{
		"metadata": fields{"name": jobName(chart), "namespace": chart.GetNamespace(), "labels": labels},
		"spec": fields{"backoffLimit": 1000, "template": fields{
			"metadata": fields{"labels": labels, "annotations": fields{configHashKey: hash, catalog.PodBehaviour: catalog.Runs}},
			"spec":     pod,
		}},
	}
}
