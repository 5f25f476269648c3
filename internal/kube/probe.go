package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/conc/pool"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-rke2/drover/internal/pick"
)

const (
	probeLabel      = "drover-rke2.github.io/verify"
	probeAnnotation = "drover-rke2.github.io/instructions"
	// ProbePort is where each probe pod, and their Service, send back what they are sent.
	ProbePort = 8080
	// ProbeInstructions is the file in which a probe finds what Instruct has told it.
	ProbeInstructions = "/drover/instructions"
	probesAtOnce      = 16
)

// ProbeRun is a pod on each of some nodes, and a Service in front of them. They live in kube-system, since a Namespace could
// not belong to the Job whose end takes them all away.
type ProbeRun struct {
	Name, Image string
	Nodes       []string
	// Script is run by bash, and leaves its results as the container's termination message.
	Script   string
	Lifetime time.Duration
}

// Probe is the pod on one node.
type Probe struct {
	Pod string
	// Addresses is empty until it runs, and Waiting then says why.
	Addresses []string
	Waiting   string
	// Failed says that it will never run, and Ended that its script has, with Results.
	Failed, Ended bool
	Results       string
}

// StartProbes is safe to repeat. It returns the Service's address.
func (c *Client) StartProbes(ctx context.Context, run ProbeRun) (service string, err error) {
	const system = metav1.NamespaceSystem
	labels, core := map[string]string{probeLabel: run.Name}, c.typed.CoreV1()
	// The Job runs no pod. It fails at its deadline and is then deleted, with all that it owns, whatever has become of drover.
	owner, err := createOrGet(ctx, c.typed.BatchV1().Jobs(system), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: run.Name, Labels: labels},
		Spec: batchv1.JobSpec{
			Parallelism: new(int32(0)), Completions: new(int32(1)), ActiveDeadlineSeconds: new(int64(run.Lifetime.Seconds())),
			TTLSecondsAfterFinished: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: run.podSpec("")},
		},
	})
	if err != nil {
		return "", fmt.Errorf("create the Job %s: %w", run.Name, err)
	}
	owned := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: labels, OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "batch/v1", Kind: "Job", Name: owner.Name, UID: owner.UID},
		}}
	}
	front, err := createOrGet(ctx, core.Services(system), &corev1.Service{ObjectMeta: owned(run.Name), Spec: corev1.ServiceSpec{
		Selector: labels, Ports: []corev1.ServicePort{{Port: ProbePort}}, PublishNotReadyAddresses: true,
	}})
	if err != nil {
		return "", fmt.Errorf("create the Service %s: %w", run.Name, err)
	}
	creations := pool.New().WithMaxGoroutines(probesAtOnce).WithErrors().WithFirstError()
	for i, node := range run.Nodes {
		creations.Go(func() error {
			pod := &corev1.Pod{ObjectMeta: owned(run.Name + "-" + strconv.Itoa(i)), Spec: run.podSpec(node)}
			if _, err := createOrGet(ctx, core.Pods(system), pod); err != nil {
				return fmt.Errorf("create a pod on %s: %w", node, err)
			}
			return nil
		})
	}
	return front.Spec.ClusterIP, creations.Wait()
}

func createOrGet[O metav1.Object](ctx context.Context, client interface {
	Create(context.Context, O, metav1.CreateOptions) (O, error)
	Get(context.Context, string, metav1.GetOptions) (O, error)
}, object O) (O, error) {
	created, err := client.Create(ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return client.Get(ctx, object.GetName(), metav1.GetOptions{})
	}
	return created, err
}

// podSpec meets the Pod Security level restricted, and requests nothing, so that a full node takes it too.
func (run ProbeRun) podSpec(node string) corev1.PodSpec {
	container := func(name string, command ...string) corev1.Container {
		return corev1.Container{
			Name: name, Image: run.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: command,
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceMemory: {}},
				Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}
	}
	// Kubernetes expands $(NAME) in a command, and makes one $ of two.
	probe := container("probe", "bash", "-c", strings.ReplaceAll(run.Script, "$", "$$"))
	probe.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	probe.VolumeMounts = []corev1.VolumeMount{{Name: "drover", MountPath: path.Dir(ProbeInstructions)}}
	return corev1.PodSpec{
		NodeName: node, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, RestartPolicy: corev1.RestartPolicyNever,
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(0)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65534)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{container("echo", "nc", "-ll", "-p", strconv.Itoa(ProbePort), "-e", "cat"), probe},
		Volumes: []corev1.Volume{{Name: "drover", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
			Items: []corev1.DownwardAPIVolumeFile{{
				Path: path.Base(ProbeInstructions), FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + probeAnnotation + "']"},
			}},
		}}}},
	}
}

// Probes is keyed by node name.
func (c *Client) Probes(ctx context.Context, run ProbeRun) (map[string]Probe, error) {
	core := c.typed.CoreV1()
	pods, err := core.Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: probeLabel + "=" + run.Name})
	if err != nil {
		return nil, err
	}
	probes := map[string]Probe{}
	var warnings *corev1.EventList
	for _, pod := range pods.Items {
		probe := probeOf(&pod)
		// Only an event says why a pod gets no network.
		if probe.Addresses == nil && !probe.Failed && warnings == nil {
			if warnings, err = core.Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning"}); err != nil {
				return nil, err
			}
		}
		for i := 0; probe.Addresses == nil && !probe.Failed && i < len(warnings.Items); i++ {
			if event := warnings.Items[i]; event.InvolvedObject.UID == pod.UID {
				probe.Waiting = event.Message
			}
		}
		probes[pod.Spec.NodeName] = probe
	}
	return probes, nil
}

func probeOf(pod *corev1.Pod) Probe {
	probe := Probe{Pod: pod.Name, Failed: finished(*pod), Waiting: cmp.Or(pod.Status.Message, "its kubelet has not begun on it")}
	running := false
	for _, container := range pod.Status.ContainerStatuses {
		switch state := container.State; {
		case state.Waiting != nil:
			probe.Waiting = strings.TrimSuffix(state.Waiting.Reason+": "+state.Waiting.Message, ": ")
			return probe
		case state.Terminated != nil && container.Name == "probe" && state.Terminated.ExitCode == 0:
			probe.Ended, probe.Results = true, state.Terminated.Message
		case state.Terminated != nil:
			probe.Failed, probe.Waiting = true, fmt.Sprintf("its container %s ended with %d: %s",
				container.Name, state.Terminated.ExitCode, cmp.Or(state.Terminated.Message, state.Terminated.Reason))
			return probe
		default:
			running = true
		}
	}
	if running {
		probe.Addresses = pick.Map(pod.Status.PodIPs, func(ip corev1.PodIP) string { return ip.IP })
	}
	return probe
}

// Instruct gives a probe its ProbeInstructions.
func (c *Client) Instruct(ctx context.Context, pod, instructions string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]string{probeAnnotation: instructions}}})
	if err == nil {
		_, err = c.typed.CoreV1().Pods(metav1.NamespaceSystem).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// DeleteProbes deletes those of all runs, and does not leave it to the garbage collector.
func (c *Client) DeleteProbes(ctx context.Context) error {
	const system = metav1.NamespaceSystem
	core, ours := c.typed.CoreV1(), metav1.ListOptions{LabelSelector: probeLabel}
	now := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err := core.Pods(system).DeleteCollection(ctx, now, ours)
	if err == nil {
		err = core.RESTClient().Delete().Namespace(system).Resource("services").Param("labelSelector", probeLabel).Do(ctx).Error()
	}
	if err == nil {
		err = c.typed.BatchV1().Jobs(system).DeleteCollection(ctx, now, ours)
	}
	return err
}

// ProbeImage is that of RKE2's Helm jobs, which every release has in its core archive. It holds bash and BusyBox.
func (c *Client) ProbeImage(ctx context.Context) (string, error) {
	system, err := c.System(ctx)
	if err != nil {
		return "", err
	} else if len(system.Jobs) > 0 {
		return system.Jobs[0].Image, nil
	}
	nodes, err := c.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, node := range nodes.Items {
		for _, image := range node.Status.Images {
			if i := slices.IndexFunc(image.Names, func(name string) bool { return strings.Contains(name, "/klipper-helm:") }); i >= 0 {
				return image.Names[i], nil
			}
		}
	}
	return "", errors.New("neither a Helm job nor a Node names RKE2's image klipper-helm, in which the probes run")
}

// IngressAddresses gives, by node name, where an ingress controller's ready pods take HTTP: the node's port, if they have one.
func (c *Client) IngressAddresses(ctx context.Context, w Workload) (map[string]string, error) {
	pods, err := c.typed.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return nil, err
	}
	addresses := map[string]string{}
	for _, pod := range pick.Where(pods.Items, ready) {
		for _, port := range pod.Spec.Containers[0].Ports {
			if port.Name != "http" && port.Name != "web" {
				continue
			}
			addresses[pod.Spec.NodeName] = net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(port.ContainerPort))
			if port.HostPort != 0 {
				addresses[pod.Spec.NodeName] = net.JoinHostPort(cmp.Or(port.HostIP, pod.Status.HostIP), fmt.Sprint(port.HostPort))
			}
		}
	}
	return addresses, nil
}
