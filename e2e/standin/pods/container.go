package pods

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

const (
	stateDir = "/run/k3s/containerd"
	// shimName is what rke2-killall.sh looks for, below the data directory that it is given.
	shimName = "containerd-shim-runc-v2"
	// shimScript is run by a copy of the shell under that name, with the pod's UID, its cgroup and chroot's arguments.
	// The shim stays in the unit's cgroup and the container leaves it, so the container survives the shim.
	shimScript = `trap : TERM; group=$1; shift; (echo 0 >"$group/cgroup.procs" && exec chroot "$@"); exit`
	podsCgroup = "/sys/fs/cgroup/kubepods"
	// idleProgram does nothing, in the place of one that the lab lacks.
	idleProgram = "/usr/bin/sleep"
	// stopGrace is shorter than a kubelet's, since an API server would spend all of it waiting for its watchers.
	stopGrace = time.Second
)

// container is a shim and its child. The zero value is one that does not run.
type container struct {
	pid int
	uid types.UID
}

func pidFile(name string) string { return filepath.Join(stateDir, name+".pid") }

func find(name string) container {
	text, _ := disk.Text(pidFile(name))
	pid, _ := strconv.Atoi(text)
	return inspect(pid)
}

func inspect(pid int) container {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if args := strings.Split(string(commandLine), "\x00"); len(args) > 3 && filepath.Base(args[0]) == shimName {
		return container{pid, types.UID(args[3])}
	}
	return container{}
}

// Running reports whether a pod has a container.
func Running(name string) bool { return find(name).pid != 0 }

func (c container) stop() {
	if c.pid == 0 {
		return
	}
	// Signalling the group fails once it is empty. An orphaned shim may linger as a zombie, so the wait is bounded too.
	for _, signal := range []syscall.Signal{unix.SIGTERM, unix.SIGKILL} {
		err := unix.Kill(-c.pid, signal)
		for deadline := time.Now().Add(stopGrace); err == nil && time.Now().Before(deadline); err = unix.Kill(-c.pid, 0) {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// newCgroup first ends what a dead shim has left of the pod, as containerd does.
func newCgroup(pod *corev1.Pod) (string, error) {
	parent := filepath.Join(podsCgroup, pod.Name)
	if disk.Exists(parent) {
		if err := os.WriteFile(filepath.Join(parent, "cgroup.kill"), []byte("1"), 0); err != nil {
			return "", err
		}
	}
	// This fails until those processes are gone, and the start is then tried again.
	earlier, _ := filepath.Glob(filepath.Join(parent, "pod*"))
	for _, group := range earlier {
		if err := os.Remove(group); err != nil {
			return "", err
		}
	}
	group := filepath.Join(parent, "pod"+string(pod.UID))
	return group, os.MkdirAll(group, 0o755)
}

func (r *Runtime) openLog(pod *corev1.Pod) (*os.File, error) {
	name := pod.Name + "-" + r.Node
	dir := fmt.Sprintf("/var/log/pods/kube-system_%s_%s/%s", name, pod.UID, pod.Name)
	link := fmt.Sprintf("/var/log/containers/%s_kube-system_%s-%s.log", name, pod.Name, pod.UID)
	earlier, _ := os.ReadDir(dir)
	path := filepath.Join(dir, fmt.Sprintf("%d.log", len(earlier)))
	if err := errors.Join(os.MkdirAll(dir, 0o755), disk.Link(path, link)); err != nil {
		return nil, err
	}
	return os.Create(path)
}

// start runs a pod's program in a root that holds only its mounts, and what an image would bring.
func (r *Runtime) start(pod *corev1.Pod) error {
	group, err := newCgroup(pod)
	if err != nil {
		return err
	}
	log, err := r.openLog(pod)
	if err != nil {
		return err
	}
	defer log.Close()
	root, user := filepath.Join(stateDir, pod.Name), "0:0"
	if as := pod.Spec.SecurityContext; as != nil {
		user = fmt.Sprintf("+%d:+%d", *as.RunAsUser, *as.RunAsGroup)
	}
	spec := pod.Spec.Containers[0]
	if pod.Name == KubeProxy {
		// The program fails on this flag, as kube-proxy does.
		spec.Args = slices.DeleteFunc(slices.Clone(spec.Args), func(arg string) bool { return !strings.HasPrefix(arg, "--log_file=") })
		spec.Args = append(spec.Args, "infinity")
	}
	shim := exec.Command(filepath.Join(r.binDir(), shimName),
		append([]string{"-c", shimScript, string(pod.UID), group, "--userspec=" + user, root, r.Program(pod.Name)}, spec.Args...)...)
	shim.Stdout, shim.Stderr, shim.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	shim.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "GOMAXPROCS=" + os.Getenv("GOMAXPROCS"), "GOGC=" + os.Getenv("GOGC")}
	for _, variable := range spec.Env {
		shim.Env = append(shim.Env, variable.Name+"="+variable.Value)
	}
	started := make(chan error)
	go func() {
		// The thread gets a mount namespace of its own. It is never unlocked, so it ends with this function.
		runtime.LockOSThread()
		err := buildRoot(root, pod)
		if err == nil {
			err = shim.Start()
		}
		started <- err
	}()
	if err := <-started; err != nil {
		return err
	}
	go func() { _ = shim.Wait() }() // the log tells how it ended
	return disk.Write(pidFile(pod.Name), []byte(strconv.Itoa(shim.Process.Pid)), 0o600)
}

func buildRoot(root string, pod *corev1.Pod) error {
	if err := errors.Join(os.MkdirAll(root, 0o755), unix.Unshare(unix.CLONE_NEWNS)); err != nil {
		return err
	}
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""),
		unix.Mount("tmpfs", root, "tmpfs", 0, "mode=755")); err != nil {
		return err
	}
	for _, path := range []string{idleProgram, "/usr/lib", "/lib", "/lib64", "/proc", "/dev", "/etc/hosts", "/etc/resolv.conf"} {
		if disk.Exists(path) {
			if err := bind(path, root+path, false); err != nil {
				return err
			}
		}
	}
	for i, mount := range pod.Spec.Containers[0].VolumeMounts {
		if err := bind(pod.Spec.Volumes[i].HostPath.Path, root+mount.MountPath, mount.ReadOnly); err != nil {
			return fmt.Errorf("mount %s: %w", mount.MountPath, err)
		}
	}
	return os.MkdirAll(root+"/tmp", 0o777)
}

// bind mounts a file or folder. A source that is missing becomes a folder.
func bind(source, target string, readOnly bool) (err error) {
	if info, statErr := os.Stat(source); statErr != nil || info.IsDir() {
		err = errors.Join(os.MkdirAll(source, 0o755), os.MkdirAll(target, 0o755))
	} else if !disk.Exists(target) {
		err = disk.Write(target, nil, 0o644)
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || !readOnly {
		return err
	}
	return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}
