package preflight

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	mebibyte = 1 << 20
	// documentedMemoryMB is RKE2's 4 GB, less what the kernel keeps out of MemTotal.
	documentedMemoryMB = 3600
)

// size is an amount of memory, in bytes, and of CPU, in thousandths.
type size struct{ memory, milliCPU int64 }

// sizeOf takes what is no quantity for none.
func sizeOf(memory, cpu string) size {
	bytes, _ := resource.ParseQuantity(memory)
	cores, _ := resource.ParseQuantity(cpu)
	return size{bytes.Value(), cores.MilliValue()}
}

func (s size) plus(other size) size {
	return size{s.memory + other.memory, s.milliCPU + other.milliCPU}
}

func (s size) String() string {
	return fmt.Sprintf("%d MiB and %g CPUs", (s.memory+mebibyte-1)/mebibyte, float64(s.milliCPU)/1000)
}

// pairs reads items such as cpu=1 or memory.available<5%.
func pairs(items []string, sign string) map[string]string {
	values := map[string]string{}
	for _, item := range items {
		key, value, _ := strings.Cut(strings.TrimSpace(item), sign)
		values[key] = value
	}
	return values
}

// requested sums the requests of the node's static pods, which are RKE2's own unless control-plane-resource-requests has others.
func (s subject) requested() (sum size) {
	config, given := s.Config, pairs(s.Config.Words("control-plane-resource-requests"), "=")
	ownCloud := !config.Bool("disable-cloud-controller") && config.Text("cloud-provider-name") == ""
	for pod, runs := range map[string]bool{
		"etcd": s.Role.Etcd, "kube-proxy": !s.noKubeProxy,
		"kube-apiserver": s.Role.ControlPlane, "kube-controller-manager": s.Role.ControlPlane, "kube-scheduler": s.Role.ControlPlane,
		"cloud-controller-manager": s.Role.Server() && (ownCloud || config.Bool("enable-servicelb")),
	} {
		if request := func(name string) string { return cmp.Or(given[pod+name], rke2.StaticPodRequests[pod+name]) }; runs {
			sum = sum.plus(sizeOf(request("-memory"), request("-cpu")))
		}
	}
	return sum
}

// kubeletFlag returns the value that the kubelet goes by, which is the last.
func (s subject) kubeletFlag(name string) (value string) {
	for _, arg := range s.Config.List("kubelet-arg") {
		if flag, text := rke2.SplitFlag(arg); flag == name {
			value = text
		}
	}
	return value
}

// kubeletMap reads a field of the kubelet's configuration, or the flag that replaces it.
func (s subject) kubeletMap(field, flag, sign string) map[string]string {
	if text := s.kubeletFlag(flag); text != "" {
		return pairs(strings.Split(text, ","), sign)
	}
	values, _ := s.Kubelet[field].(map[string]string)
	if tree, isTree := s.Kubelet[field].(map[string]any); isTree {
		values = map[string]string{}
		for key, value := range tree {
			values[key] = fmt.Sprint(value)
		}
	}
	return values
}

// reserved is what the kubelet keeps from pods on a host with that much memory.
func (s subject) reserved(memory int64) size {
	kube, system := s.kubeletMap("kubeReserved", "kube-reserved", "="), s.kubeletMap("systemReserved", "system-reserved", "=")
	sum := sizeOf(kube["memory"], kube["cpu"]).plus(sizeOf(system["memory"], system["cpu"]))
	threshold := s.kubeletMap("evictionHard", "eviction-hard", "<")["memory.available"]
	if text, relative := strings.CutSuffix(threshold, "%"); !relative {
		sum = sum.plus(sizeOf(threshold, ""))
	} else if percent, _ := strconv.ParseFloat(text, 64); percent < 100 { // 100% turns it off
		sum.memory += int64(float64(memory) * percent / 100)
	}
	named, _ := s.Kubelet["reservedSystemCPUs"].(string)
	if named = cmp.Or(s.kubeletFlag("reserved-cpus"), named); named != "" {
		sum.milliCPU = 1000 * int64(observe.CountCPUs("", named))
	}
	return sum
}

func checkSize(s subject) Result {
	memoryMB, cpus, limits := s.host.Facts.MemoryMB, s.host.System.CPUs, s.Cluster.Operations.Preflight
	least, variable := limits.AgentMemoryMB, "minimal_node_memory_mb"
	if s.Role.Server() {
		least, variable = limits.ServerMemoryMB, "minimal_master_memory_mb"
	}
	found := fmt.Sprintf("%.1f GiB, %s", float64(memoryMB)/1024, words.Count(cpus, "CPU"))
	has := size{int64(memoryMB) * mebibyte, int64(cpus) * 1000}
	requested, reserved := s.requested(), s.reserved(has.memory)
	switch need := requested.plus(reserved); {
	case has.memory < need.memory || (cpus > 0 && has.milliCPU < need.milliCPU):
		return Refused.because(found, "it has %d MiB and %s, and the kubelet admits its static pods only with %s: they request %s, "+
			"and %s are reserved.\nEnlarge it, or lower system_memory_reserved, system_cpu_reserved or their kube_ counterparts.",
			memoryMB, words.Count(cpus, "CPU"), need, requested, reserved)
	case memoryMB < least:
		return Refused.because(found, "it has %d MB of memory, and its role needs %d.\nAdd memory, or lower %s.", memoryMB, least, variable)
	case memoryMB < documentedMemoryMB || cpus == 1:
		return Note.because(found, "RKE2 asks for 4 GB of memory and 2 CPUs.")
	}
	return ok(found)
}
