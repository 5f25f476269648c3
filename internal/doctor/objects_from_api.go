package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
)

func nameOf(object metav1.Object) Name { return Name{object.GetNamespace(), object.GetName()} }

func fromDeployment(d *appsv1.Deployment) *Workload {
	w := newWorkload("Deployment", d, d.Spec.Selector, &d.Spec.Template.Spec)
	w.Wanted, w.Ready = ptr.Deref(d.Spec.Replicas, 1), min(d.Status.ReadyReplicas, d.Status.UpdatedReplicas)
	// While old Pods still serve, only the unavailable ones show that the new ones do not.
	w.Ready = max(0, min(w.Ready, w.Wanted-d.Status.UnavailableReplicas))
	w.Serving = d.Status.ReadyReplicas > 0
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			w.Refusal = c.Message
		}
	}
	w.Controller = controllerOf(w, d.Spec.Template.Spec.Containers)
	return w
}

func fromDaemonSet(d *appsv1.DaemonSet) *Workload {
	w := newWorkload("DaemonSet", d, d.Spec.Selector, &d.Spec.Template.Spec)
	w.Wanted, w.Ready, w.Serving = d.Status.DesiredNumberScheduled, d.Status.NumberReady, d.Status.NumberReady > 0
	if d.Status.ObservedGeneration == 0 {
		w.Wanted = 1 // its controller has not counted the Nodes yet
	}
	return w
}

func fromStatefulSet(s *appsv1.StatefulSet) *Workload {
	w := newWorkload("StatefulSet", s, s.Spec.Selector, &s.Spec.Template.Spec)
	w.Wanted, w.Ready, w.Serving = ptr.Deref(s.Spec.Replicas, 1), s.Status.ReadyReplicas, s.Status.ReadyReplicas > 0
	return w
}

func newWorkload(kind string, object metav1.Object, selector *metav1.LabelSelector, pod *corev1.PodSpec) *Workload {
	annotations := object.GetAnnotations()
	return &Workload{
		Kind: kind, Name: nameOf(object), Created: object.GetCreationTimestamp().Time, App: object.GetLabels()["app.kubernetes.io/name"],
		Release: annotations[addon.ReleaseNameKey], Selector: metav1.FormatLabelSelector(selector),
		Account: cmp.Or(pod.ServiceAccountName, "default"), Secrets: neededSecrets(pod),
		Addon: addon.ManifestOf(func(key string) string { return annotations[key] }),
	}
}

func neededSecrets(pod *corev1.PodSpec) (names []string) {
	need := func(name string, optional *bool) {
		if !ptr.Deref(optional, false) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			need(volume.Secret.SecretName, volume.Secret.Optional)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				need(source.SecretRef.Name, source.SecretRef.Optional)
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				need(variable.ValueFrom.SecretKeyRef.Name, variable.ValueFrom.SecretKeyRef.Optional)
			}
		}
	}
	return names
}

// controllerOf recognises External Secrets' controller. Its webhook and certificate controller have the same image, and a subcommand.
func controllerOf(w *Workload, containers []corev1.Container) *Controller {
	const name = "external-secrets"
	for _, c := range containers {
		image, _, _ := strings.Cut(c.Image[strings.LastIndex(c.Image, "/")+1:], ":")
		if !slices.Contains([]string{w.App, w.Name.Name, c.Name, image}, name) || slices.Contains(c.Args, "webhook") ||
			slices.Contains(c.Args, "certcontroller") {
			continue
		}
		return &Controller{Class: cmp.Or(flagValue(c.Args, "--controller-class"), "default"), Namespace: flagValue(c.Args, "--namespace")}
	}
	return nil
}

func flagValue(args []string, flag string) string {
	for i, arg := range args {
		if value, found := strings.CutPrefix(arg, flag+"="); found {
			return value
		} else if arg == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

// failedWaits are the reasons for which a container waits until someone steps in.
var failedWaits = []string{
	"CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName",
	"CreateContainerConfigError", "CreateContainerError", "RunContainerError",
}

func fromPod(p *corev1.Pod) *Pod {
	pod := &Pod{Name: nameOf(p), UID: string(p.UID), Node: p.Spec.NodeName, Since: p.CreationTimestamp.Time,
		Trouble: "is " + string(p.Status.Phase) + " and not ready"}
	pod.Succeeded = p.Status.Phase == corev1.PodSucceeded
	if len(p.Spec.Containers) > 0 {
		pod.Container = p.Spec.Containers[0].Name
	}
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue:
			pod.Ready, pod.Trouble = true, ""
			return pod
		case c.Type == corev1.PodReady && c.LastTransitionTime.After(pod.Since):
			pod.Since = c.LastTransitionTime.Time
		case c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse:
			pod.Trouble = "cannot be scheduled: " + c.Message
		}
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case waiting != nil && slices.Contains(failedWaits, waiting.Reason):
			pod.Trouble = strings.TrimSuffix("is in "+waiting.Reason+": "+waiting.Message, ": ")
		case ended != nil && ended.ExitCode != 0:
			pod.Trouble = fmt.Sprintf("has exited with %d (%s)", ended.ExitCode, ended.Reason)
		case !c.Ready && ended == nil && c.RestartCount >= loopRestarts:
			pod.Trouble = fmt.Sprintf("has been restarted %d times", c.RestartCount)
		default:
			continue
		}
		// A Pod that was evicted, or is being deleted, has a successor to speak for it.
		pod.Failing, pod.Container, pod.Restarts = p.DeletionTimestamp == nil && p.Status.Reason == "", c.Name, c.RestartCount
		break
	}
	return pod
}

func fromJob(j *batchv1.Job) *Job {
	has := func(kind batchv1.JobConditionType) bool {
		return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue
		})
	}
	return &Job{Name: nameOf(j), UID: string(j.UID), Created: j.CreationTimestamp.Time, Complete: has(batchv1.JobComplete),
		Failed: has(batchv1.JobFailed)}
}

func fromEvent(e *corev1.Event) *Event {
	times := []time.Time{e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time}
	if e.Series != nil {
		times = append(times, e.Series.LastObservedTime.Time)
	}
	return &Event{
		Kind: e.InvolvedObject.Kind, Object: Name{e.InvolvedObject.Namespace, e.InvolvedObject.Name},
		Reason: e.Reason, Message: e.Message, Last: slices.MaxFunc(times, time.Time.Compare),
	}
}

func fromAccount(a *metav1.PartialObjectMetadata) *Account {
	return &Account{nameOf(a), pick.Where(slices.Sorted(maps.Keys(a.Annotations)), func(key string) bool { return a.Annotations[key] != "" })}
}

func (o *Objects) takePolicy(p *networkingv1.NetworkPolicy) {
	if slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
		o.EgressPolicies = append(o.EgressPolicies, nameOf(p))
	}
}
