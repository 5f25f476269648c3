package kubelet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

const cniDir = "/etc/cni/net.d"

func readLine(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func checkHost(c *kubeletconfig.KubeletConfiguration) error {
	var errs []error
	if *c.FailSwapOn && strings.Contains(readLine("/proc/swaps"), "\n") {
		errs = append(errs, errors.New("running with swap on is not supported, please disable swap or set --fail-swap-on flag to false"))
	}
	for key, want := range map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		if got := readLine("/proc/sys/" + key); c.ProtectKernelDefaults && got != want {
			errs = append(errs, fmt.Errorf("invalid kernel flag: %s, expected value: %s, actual value: %s", key, want, got))
		}
	}
	return errors.Join(errs...)
}

func systemInfo(version string) corev1.NodeSystemInfo {
	_, system, _ := strings.Cut(readLine("/etc/os-release"), `PRETTY_NAME="`)
	system, _, _ = strings.Cut(system, `"`)
	return corev1.NodeSystemInfo{
		MachineID: readLine("/etc/machine-id"), BootID: readLine("/proc/sys/kernel/random/boot_id"),
		KernelVersion: readLine("/proc/sys/kernel/osrelease"), OSImage: system, OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH,
		KubeletVersion: version, ContainerRuntimeVersion: "containerd://0.0.0-stand-in",
	}
}

// resources returns what the machine has, and what is left of it for Pods.
func resources(c *kubeletconfig.KubeletConfiguration) (capacity, allocatable corev1.ResourceList, err error) {
	var machine unix.Sysinfo_t
	var disk unix.Statfs_t
	if err := errors.Join(unix.Sysinfo(&machine), unix.Statfs("/var/lib", &disk)); err != nil {
		return nil, nil, err
	}
	capacity = corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(int64(machine.Totalram)*int64(machine.Unit), resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(int64(disk.Blocks)*disk.Bsize, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(int64(c.MaxPods), resource.DecimalSI),
	}
	allocatable = capacity.DeepCopy()
	for name, left := range allocatable {
		for _, reserved := range []map[string]string{c.KubeReserved, c.SystemReserved} {
			if amount, ok := reserved[string(name)]; ok {
				left.Sub(resource.MustParse(amount))
			}
		}
		if left.Sign() < 0 {
			return nil, nil, fmt.Errorf("invalid Node Allocatable configuration: more %s is reserved than the node has", name)
		}
		allocatable[name] = left
	}
	return capacity, allocatable, nil
}

func networkReady() bool {
	configs, _ := filepath.Glob(cniDir + "/*.conf*")
	return len(configs) > 0
}

// installNetwork does the one thing that a network plugin's Pod must do for its Node to become Ready.
func installNetwork(pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		if volume.HostPath != nil && filepath.Clean(volume.HostPath.Path) == cniDir && !networkReady() {
			if err := os.MkdirAll(cniDir, 0o755); err != nil {
				return err
			}
			name := pod.Spec.Containers[0].Name
			return os.WriteFile(cniDir+"/10-"+name+".conflist", fmt.Appendf(nil, `{"cniVersion":"1.0.0","name":%q,"plugins":[]}`+"\n", name), 0o644)
		}
	}
	return nil
}

// runningPrograms lists the node's processes by name, which the kernel cuts to 15 bytes.
func runningPrograms() map[string]bool {
	programs := map[string]bool{}
	paths, _ := filepath.Glob("/proc/[0-9]*/comm")
	for _, path := range paths {
		programs[readLine(path)] = true
	}
	return programs
}
