// Package pods writes static pod manifests, and does the kubelet's and containerd's part of running them.
package pods

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The static pods.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	// KubeProxy runs idleProgram.
	KubeProxy = "kube-proxy"
)

// ServerPods are the pods that only servers run.
var ServerPods = []string{Scheduler, ControllerManager, APIServer, Etcd}

// Spec describes a static pod.
type Spec struct {
	Name        string
	Args        []string
	Annotations map[string]string
	// Dirs are mounted, and created if need be.
	Dirs []string
	// Files are mounted, and so is every file that an argument names. A change in one replaces the pod.
	Files []string
	// Unwatched is a file that an argument names but that does not count as one of Files.
	Unwatched string
	RunAs     *corev1.PodSecurityContext
	// Linger is how long the container of an earlier manifest runs on.
	Linger time.Duration
}

func (r *Runtime) manifest(spec Spec) (*corev1.Pod, error) {
	files := slices.Clone(spec.Files)
	for _, arg := range spec.Args {
		_, path, _ := strings.Cut(arg, "=")
		if info, err := os.Stat(path); strings.HasPrefix(path, "/") && err == nil && !info.IsDir() && path != spec.Unwatched {
			files = append(files, path)
		}
	}
	files = slices.Compact(slices.Sorted(slices.Values(files)))
	hash := sha256.New()
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("failed to hash files for pod %s: %w", spec.Name, err)
		}
		hash.Write(content)
	}
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: spec.Name, Namespace: "kube-system", Annotations: spec.Annotations,
			Labels: map[string]string{"component": spec.Name, "tier": "control-plane"},
		},
		Spec: corev1.PodSpec{
			HostNetwork: true, PriorityClassName: "system-cluster-critical", SecurityContext: spec.RunAs,
			Containers: []corev1.Container{{
				Name: spec.Name, Image: r.image(spec.Name), Command: []string{spec.Name}, Args: spec.Args,
				Env: append([]corev1.EnvVar{{Name: "FILE_HASH", Value: fmt.Sprintf("%x", hash.Sum(nil))}}, r.environment(spec.Name)...),
			}},
		},
	}
	for _, dir := range spec.Dirs {
		addMount(pod, dir, dir, false)
	}
	for _, file := range files {
		addMount(pod, file, file, true)
	}
	for _, mount := range r.settings.List(spec.Name + "-extra-mount") {
		parts := strings.Split(mount, ":")
		if len(parts) < 2 || len(parts) > 4 || len(parts) == 3 && !slices.Contains([]string{"ro", "rw"}, strings.ToLower(parts[2])) {
			logrus.Errorf("Extra mount for pod %s %s was not valid", spec.Name, mount)
			continue
		}
		addMount(pod, parts[0], parts[1], len(parts) == 3 && strings.EqualFold(parts[2], "ro"))
	}
	content, err := json.Marshal(pod)
	pod.UID = types.UID(fmt.Sprintf("%x", sha256.Sum256(content))[:32])
	return pod, err
}

func (r *Runtime) image(name string) string {
	repository := "hardened-kubernetes"
	if name == Etcd {
		repository = "hardened-etcd"
	}
	return cmp.Or(r.settings.String(name+"-image"), cmp.Or(r.Registry, "index.docker.io")+"/rancher/"+repository+":"+r.release.Tag())
}

func (r *Runtime) environment(name string) []corev1.EnvVar {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !strings.Contains(strings.ToLower(name), "proxy")
	})
	var variables []corev1.EnvVar
	for _, pair := range append(inherited, r.settings.List(name+"-extra-env")...) {
		if name, value, ok := strings.Cut(pair, "="); ok {
			variables = append(variables, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return variables
}

func addMount(pod *corev1.Pod, source, target string, readOnly bool) {
	name := fmt.Sprintf("mount%d", len(pod.Spec.Volumes))
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: source}},
	})
	container := &pod.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: target, ReadOnly: readOnly})
}
