package pods

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// Runtime keeps a node's static pods running. They go on without it, but nothing restarts them then.
type Runtime struct {
	// Registry replaces the one in the names of RKE2's images.
	Registry string
	// Node ends the name of each static pod.
	Node string

	settings config.Values
	data     disk.Data
	release  catalog.Release

	mu sync.Mutex
	// wanted holds the pods applied since this start. Others are left as they are.
	wanted map[string]*wantedPod
	// live is set while the kubelet runs.
	live bool
}

type wantedPod struct {
	*corev1.Pod
	// backOff is the pause after the container's next end. ended is zero until that end has been seen.
	backOff          time.Duration
	lastStart, ended time.Time
	// notBefore spares the container of an earlier manifest until then.
	notBefore time.Time
}

// New returns a runtime that does nothing yet.
func New(settings config.Values, release catalog.Release) *Runtime {
	return &Runtime{settings: settings, data: settings.Data(), release: release, wanted: map[string]*wantedPod{}}
}

// Program is the path of a component in the image store.
func (r *Runtime) Program(name string) string {
	if name == KubeProxy {
		return idleProgram
	}
	if name == Etcd || name == "kubelet" {
		return filepath.Join(catalog.ImageStore, catalog.RuntimeImage, name)
	}
	return filepath.Join(catalog.ImageStore, r.release.Kubernetes, name)
}

func (r *Runtime) binDir() string {
	sum := sha256.Sum256([]byte(r.release.Tag()))
	return r.data.Path("data", fmt.Sprintf("%s-%x", r.release.Tag(), sum[:6]), "bin")
}

// Stage fills DATA/bin, as RKE2 does from its runtime image.
func (r *Runtime) Stage() error {
	return errors.Join(
		r.stageShim(),
		disk.Link(r.Program("kubelet"), filepath.Join(r.binDir(), "kubelet")),
		disk.Link(r.Program("kubectl"), filepath.Join(r.binDir(), "kubectl")),
		disk.Link(r.binDir(), r.data.Path("bin")),
		os.MkdirAll(r.Dir(), 0o700))
}

// stageShim leaves one that is there, since it may be running.
func (r *Runtime) stageShim() error {
	shim := filepath.Join(r.binDir(), shimName)
	if disk.Exists(shim) {
		return nil
	}
	shell, err := os.ReadFile("/bin/sh")
	if err != nil {
		return err
	}
	return disk.Write(shim, shell, 0o755)
}

// Dir is the folder of manifests.
func (r *Runtime) Dir() string { return r.data.Agent("pod-manifests") }

func (r *Runtime) path(name string) string { return filepath.Join(r.Dir(), name+".yaml") }

// Annotation reads from the manifest on disk, if there is one.
func (r *Runtime) Annotation(name, key string) string {
	var pod corev1.Pod
	if content, err := os.ReadFile(r.path(name)); err != nil || yaml.Unmarshal(content, &pod) != nil {
		return ""
	}
	return pod.Annotations[key]
}

// Apply writes a pod's manifest. A running container is replaced only if the manifest differs from its own.
func (r *Runtime) Apply(spec Spec) error {
	pod, err := r.manifest(spec)
	if err != nil {
		return err
	}
	content, err := yaml.Marshal(pod)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := disk.Write(r.path(spec.Name), content, 0o600); err != nil {
		return err
	}
	r.wanted[spec.Name] = &wantedPod{Pod: pod, notBefore: time.Now().Add(spec.Linger)}
	r.sync()
	return nil
}

// Remove deletes pods' manifests and stops their containers.
func (r *Runtime) Remove(names ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		delete(r.wanted, name)
		if err := errors.Join(os.RemoveAll(r.path(name)), os.RemoveAll(r.sandbox(name))); err != nil {
			return err
		}
		find(name).stop()
	}
	return nil
}

// Current fails until the container of a pod's latest manifest runs.
func (r *Runtime) Current(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if pod := r.wanted[name]; pod == nil || !r.live || find(name).uid != pod.UID {
		return fmt.Errorf("pod for %s not synced", name)
	}
	return nil
}

// Supervise starts, restarts and stops containers until ctx ends.
func (r *Runtime) Supervise(ctx context.Context) {
	for live := true; ; live = poll.Sleep(ctx, 500*time.Millisecond) {
		r.mu.Lock()
		r.live = live
		r.sync()
		r.mu.Unlock()
		if !live {
			return
		}
	}
}

func (r *Runtime) sync() {
	if !r.live {
		return
	}
	for name, pod := range r.wanted {
		running := find(name)
		switch {
		case !disk.Exists(r.path(name)):
			running.stop()
		case running.uid == pod.UID:
			if time.Since(pod.lastStart) > time.Minute {
				pod.backOff = 0
			}
		case running.pid != 0 && time.Now().Before(pod.notBefore):
		case pod.lastStart.IsZero():
			running.stop()
			r.launch(pod)
		case pod.ended.IsZero() && pod.backOff > 0:
			pod.ended = time.Now()
			r.logBackOff(pod)
		case time.Since(pod.ended) >= pod.backOff:
			pod.backOff = min(max(2*pod.backOff, 10*time.Second), 5*time.Minute)
			r.launch(pod)
		}
	}
}

func (r *Runtime) launch(pod *wantedPod) {
	pod.lastStart, pod.ended = time.Now(), time.Time{}
	if err := errors.Join(disk.Write(r.sandbox(pod.Name), nil, 0o600), r.start(pod.Pod)); err != nil {
		logrus.Errorf("Failed to start container %s: %v", pod.Name, err)
	}
}

// logBackOff writes the kubelet's line. The journal has nothing of it.
func (r *Runtime) logBackOff(pod *wantedPod) {
	log, err := os.OpenFile(r.data.Agent("logs/kubelet.log"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return
	}
	defer log.Close()
	cause := fmt.Sprintf(`failed to "StartContainer" for %[1]q with CrashLoopBackOff: `+
		`"back-off %[2]s restarting failed container=%[1]s pod=%[1]s_kube-system(%[3]s)"`, pod.Name, pod.backOff, pod.UID)
	fmt.Fprintf(log, "E%s %7d pod_workers.go:1324] \"Error syncing pod, skipping\" err=%q pod=\"kube-system/%s\" podUID=%q\n",
		time.Now().Format("0102 15:04:05.000000"), os.Getpid(), cause, pod.Name, pod.UID)
}
