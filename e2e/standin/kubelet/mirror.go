package kubelet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// realPrograms are the static Pods that have a process in the lab.
var realPrograms = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// staticPod is a manifest on the host.
type staticPod struct {
	manifest string
	// down is set where a real program should run and does not.
	down bool
}

func staticPods(dir string) []staticPod {
	entries, _ := os.ReadDir(dir)
	var pods []staticPod
	var running map[string]bool
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		pod := staticPod{manifest: readLine(filepath.Join(dir, entry.Name()))}
		if program := strings.TrimSuffix(entry.Name(), ".yaml"); slices.Contains(realPrograms, program) {
			if running == nil {
				running = runningPrograms()
			}
			pod.down = !running[program[:min(15, len(program))]]
		}
		pods = append(pods, pod)
	}
	return pods
}

// mirror returns the Pod that shows a static one in the API, or nil if the manifest holds no Pod.
func (s staticPod) mirror(node *corev1.Node) *corev1.Pod {
	var pod corev1.Pod
	if yaml.Unmarshal([]byte(s.manifest), &pod) != nil || pod.Kind != "Pod" {
		return nil
	}
	hash := fmt.Sprintf("%.16x", sha256.Sum256([]byte(s.manifest)))
	pod.Name, pod.Namespace = pod.Name+"-"+node.Name, cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	pod.UID, pod.OwnerReferences, pod.Spec.NodeName = "", ownedBy(node), node.Name
	pod.Spec.Tolerations = append(pod.Spec.Tolerations,
		corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
	for key, value := range map[string]string{
		corev1.MirrorPodAnnotationKey: hash, "kubernetes.io/config.hash": hash, "kubernetes.io/config.source": "file",
	} {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	return &pod
}

// syncMirrors makes the mirror Pods in the API agree with the manifests on the host.
func (k *kubelet) syncMirrors(ctx context.Context, node *corev1.Node, mirrors []*corev1.Pod) error {
	var errs []error
	for _, static := range staticPods(k.config.StaticPodPath) {
		want := static.mirror(node)
		if want == nil {
			continue
		}
		at := slices.IndexFunc(mirrors, func(pod *corev1.Pod) bool { return pod.Namespace == want.Namespace && pod.Name == want.Name })
		if at < 0 {
			_, err := k.core.Pods(want.Namespace).Create(ctx, want, metav1.CreateOptions{})
			errs = append(errs, err)
			continue
		}
		pod := mirrors[at]
		if pod.DeletionTimestamp == nil && pod.Annotations[corev1.MirrorPodAnnotationKey] == want.Annotations[corev1.MirrorPodAnnotationKey] {
			behaviour := catalog.Runs
			if static.down {
				behaviour = catalog.Crashes
			}
			errs = append(errs, k.report(ctx, pod, podStatus(pod, containerFate(pod, behaviour), k.addresses, k.addresses, metav1.Now())))
			mirrors = slices.Delete(mirrors, at, at+1)
		}
	}
	for _, outdated := range mirrors {
		errs = append(errs, k.remove(ctx, outdated))
	}
	return errors.Join(errs...)
}
