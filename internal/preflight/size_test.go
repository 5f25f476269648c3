package preflight

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
)

// reserving is a server and an agent with the default reservations.
func reserving() bench {
	b := newBench("s", "a")
	for _, node := range b.Cluster.Nodes {
		node.Kubelet = map[string]any{
			"kubeReserved": map[string]any{"cpu": "100m", "memory": "256Mi"}, "systemReserved": map[string]any{"cpu": "500m", "memory": "512Mi"},
			"evictionHard": map[string]string{"memory.available": "100Mi"},
		}
	}
	return b
}

func TestTheNeedFollowsTheSettings(t *testing.T) {
	server := rke2.Role{Etcd: true, ControlPlane: true}
	for _, c := range []struct {
		role   rke2.Role
		config rke2.Config
		want   string
	}{
		{server, nil, "3044 MiB and 1.7 CPUs"},
		{rke2.Role{}, nil, "996 MiB and 0.85 CPUs"},
		{rke2.Role{Etcd: true}, nil, "1636 MiB and 1.15 CPUs"},
		{rke2.Role{ControlPlane: true}, nil, "2532 MiB and 1.5 CPUs"},
		{server, rke2.Config{"disable-kube-proxy": true, "cloud-provider-name": "external"}, "2788 MiB and 1.35 CPUs"},
		{server, rke2.Config{"control-plane-resource-requests": []string{"kube-apiserver-memory=2Gi,etcd-cpu=1"}}, "4068 MiB and 2.5 CPUs"},
		{server, rke2.Config{"kubelet-arg": []string{"system-reserved=cpu=0", "eviction-hard=memory.available<25%"}}, "3432 MiB and 1.2 CPUs"},
		{server, rke2.Config{"kubelet-arg": []string{"reserved-cpus=0-1,4"}}, "3044 MiB and 4.1 CPUs"},
	} {
		b := reserving()
		s := subject{Node: b.Cluster.Node("s")}
		s.Role, s.Config = c.role, c.config
		s.survey = newSurvey(b.Input)
		if got := s.requested().plus(s.reserved(4000 * mebibyte)).String(); got != c.want {
			t.Errorf("%s with %v: got %s, want %s", c.role, c.config, got, c.want)
		}
	}
}

func TestOnlyAHostThatJoinsIsRefusedForItsSize(t *testing.T) {
	for _, c := range []struct {
		memoryMB, cpus int
		member         bool
		want           string
	}{{3044, 2, false, "note"}, {3043, 2, false, "refused"}, {8000, 1, false, "refused"}, {2000, 1, true, "warning"}} {
		b := reserving()
		if b.host("s").Facts.MemoryMB, b.host("s").System.CPUs = c.memoryMB, c.cpus; c.member {
			b.settle("a", "s")
		}
		if got := b.problems(); got != c.want+" memory s" {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestTheVirtualMachinesAreLargeEnough(t *testing.T) {
	for _, file := range []string{"../../Vagrantfile", "../../.github/workflows/ci.yml"} {
		text, err := os.ReadFile(file)
		sizes := regexp.MustCompile(`(?i)(server|agent)_memory(?:" =>|:) "(\d+)"`).FindAllSubmatch(text, -1)
		if len(sizes) != 2 {
			t.Fatalf("%s has the sizes %q: %v", file, sizes, err)
		}
		b := reserving()
		for i, host := range []string{"s", "a"} {
			memoryMB, _ := strconv.Atoi(string(sizes[i][2]))
			b.host(host).Facts.MemoryMB, b.host(host).System.CPUs = memoryMB*9/10, 2 // the kernel keeps up to a tenth
		}
		if err := Run(b.Input).Refusal(); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}
