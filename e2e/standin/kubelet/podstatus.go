package kubelet

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// fate is what became of all of a Pod's containers.
type fate int

const (
	creating fate = iota
	unpullable
	running
	unready
	crashLooping
	succeeded
	failed
)

func inJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "Job"
}

func containerFate(pod *corev1.Pod, behaviour string) fate {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if strings.Contains(container.Image, ".invalid/") {
			return unpullable
		}
	}
	switch restart := pod.Spec.RestartPolicy; {
	case behaviour == catalog.NeverReady:
		return unready
	case behaviour == catalog.Crashes && restart == corev1.RestartPolicyNever:
		return failed
	case behaviour == catalog.Crashes, behaviour == catalog.Succeeds && restart == corev1.RestartPolicyAlways:
		return crashLooping
	case behaviour == catalog.Succeeds, behaviour == "" && inJob(pod):
		return succeeded
	}
	return running
}

func (f fate) phase() corev1.PodPhase {
	switch f {
	case creating, unpullable:
		return corev1.PodPending
	case succeeded:
		return corev1.PodSucceeded
	case failed:
		return corev1.PodFailed
	default:
		return corev1.PodRunning
	}
}

// podStatus returns a Pod's status with the kubelet's part brought up to date. For the same fate only the count of restarts changes.
func podStatus(pod *corev1.Pod, f fate, hostAddresses, addresses []string, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = f.phase()
	if status.StartTime == nil {
		status.StartTime = &now
	}
	status.HostIPs, status.PodIPs = nil, nil
	for _, address := range hostAddresses {
		status.HostIP, status.HostIPs = hostAddresses[0], append(status.HostIPs, corev1.HostIP{IP: address})
	}
	for _, address := range addresses {
		status.PodIP, status.PodIPs = addresses[0], append(status.PodIPs, corev1.PodIP{IP: address})
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		initFate, sidecar := f, container.RestartPolicy != nil
		if status.Phase != corev1.PodPending && !sidecar {
			initFate = succeeded
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(container, initFate, *status.StartTime))
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(container, f, *status.StartTime))
	}
	gatesOpen := !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		at := conditionIndex(&status, gate.ConditionType)
		return at < 0 || status.Conditions[at].Status != corev1.ConditionTrue
	})
	setCondition(&status, corev1.PodScheduled, true, now)
	setCondition(&status, corev1.PodInitialized, status.Phase != corev1.PodPending || len(pod.Spec.InitContainers) == 0, now)
	setCondition(&status, corev1.ContainersReady, f == running, now)
	setCondition(&status, corev1.PodReady, f == running && gatesOpen, now)
	return status
}

func containerStatus(container corev1.Container, f fate, since metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, Ready: f == running, Started: new(f == running || f == unready),
	}
	crash := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: since, FinishedAt: since}
	switch f {
	case creating:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case unpullable:
		status.State.Waiting = &corev1.ContainerStateWaiting{
			Reason: "ImagePullBackOff", Message: `Back-off pulling image "` + container.Image + `"`,
		}
	case running, unready:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: since}
	case crashLooping:
		status.State.Waiting = &corev1.ContainerStateWaiting{
			Reason: "CrashLoopBackOff", Message: "back-off restarting failed container=" + container.Name,
		}
		status.LastTerminationState.Terminated = crash
		status.RestartCount, _ = restartsBy(time.Since(since.Time))
	case succeeded:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: since, FinishedAt: since}
	case failed:
		status.State.Terminated = crash
	}
	return status
}

// restartsBy follows the kubelet's back-off: the first restart comes at once, the next after 10 s, and each pause doubles, up to 5 minutes.
func restartsBy(age time.Duration) (restarts int32, untilNext time.Duration) {
	for pause := 10 * time.Second; age >= 0; pause = min(2*pause, 5*time.Minute) {
		restarts, age = restarts+1, age-pause
	}
	return restarts, -age
}

func conditionIndex(status *corev1.PodStatus, kind corev1.PodConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		want.Status = corev1.ConditionTrue
	}
	if at := conditionIndex(status, kind); at < 0 {
		status.Conditions = append(status.Conditions, want)
	} else if status.Conditions[at].Status != want.Status {
		status.Conditions[at] = want
	}
}
