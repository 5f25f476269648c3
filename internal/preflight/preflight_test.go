package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// bench is fit, blank hosts. A name that starts with s is a server's.
type bench struct{ Input }

func newBench(hosts ...string) bench {
	b := bench{Input{
		Cluster: &spec.Cluster{
			Network: spec.Network{
				PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.233.64.0/18")}, ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.233.0.0/18")},
			},
			Release:    spec.Release{ArtifactURL: rke2.OfficialArtifactURL},
			Operations: spec.Operations{Preflight: spec.Preflight{PingAccessAddress: true, ServerMemoryMB: 1500, AgentMemoryMB: 1024}},
		},
		State: &observe.State{Hosts: map[string]*observe.Host{}}, Version: rke2.Version{Major: 1, Minor: 34, Patch: 2, Revision: 1},
	}}
	now := time.Now()
	for i, name := range hosts {
		ip := netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})
		address := spec.Address{Prefix: netip.PrefixFrom(ip, 24)}
		b.Cluster.Nodes = append(b.Cluster.Nodes, &spec.Node{
			Host: name, Role: rke2.Role{Etcd: name[0] == 's', ControlPlane: name[0] == 's'}, IPs: []netip.Addr{ip}, AccessAddress: ip,
			DataDir: rke2.DefaultDataDir, Config: rke2.Config{},
		})
		b.State.Hosts[name] = &observe.Host{
			Facts: spec.Facts{OSID: "debian", OSVersion: "12", Machine: "x86_64", Kernel: "6.1.0", CPUs: 4, MemoryMB: 8000,
				Addresses: []spec.Address{address}, DefaultIPv4: address},
			System: observe.System{
				MachineID: name, CPUs: 4, Interfaces: []string{"lo", "eth0"}, CgroupVersion: 2, MemoryCgroup: true, DiskFree: 50 * gibibyte,
				Clock: observe.Clock{Asked: now, Read: now, Answered: now.Add(100 * time.Millisecond)},
			},
			Install: observe.Install{Prefix: rke2.TarPrefix, HasCurl: true}, Units: map[string]observe.Unit{},
			Readiness: &observe.Readiness{
				Listeners: []observe.Listener{}, Services: map[string]observe.Unit{}, Paths: map[observe.Target]observe.Path{},
			},
		}
	}
	b.Targets = b.Cluster.Nodes
	for name, targets := range Targets(b.Cluster, b.State, b.Targets) {
		for _, target := range targets {
			b.host(name).Readiness.Paths[target] = observe.PathRefused
		}
	}
	return b
}

func (b bench) host(name string) *observe.Host { return b.State.Hosts[name] }

func (b bench) settle(ca string, hosts ...string) {
	for _, name := range hosts {
		b.host(name).Membership = observe.Membership{Identity: identity.OfHash(strings.Repeat(ca, 64)), NodePassword: true}
	}
}

func (b bench) listen(name, address, process string) {
	ready := b.host(name).Readiness
	ready.Listeners = append(ready.Listeners, observe.Listener{Address: netip.MustParseAddrPort(address), Process: process})
}

func (b bench) skew(name string, by time.Duration) {
	clock := &b.host(name).System.Clock
	clock.Read = clock.Read.Add(by)
}

// problems spells every result that is not ok.
func (b bench) problems() string {
	var lines []string
	for _, r := range Run(b.Input).Results {
		if r.Level != OK {
			lines = append(lines, fmt.Sprintf("%s %s %s", r.Level, r.Check, strings.Join(r.Hosts, ",")))
		}
	}
	return strings.Join(lines, "; ")
}

func TestChecks(t *testing.T) {
	enforce := func(b bench) {
		a := b.host("a")
		a.Facts.OSID, a.Facts.OSVersion, a.Install.Manager, a.System.SELinux = "rhel", "9.4", "yum", "enforcing"
	}
	fromMirror := func(b bench) { b.Cluster.Release.ArtifactURL = "https://mirror.example" }
	s1 := observe.Target{Host: "192.0.2.1", Port: rke2.SupervisorPort}
	for name, c := range map[string]struct {
		stage func(b *bench)
		want  string
	}{
		"fit hosts":             {func(*bench) {}, ""},
		"arm64 beside amd64":    {func(b *bench) { b.host("a").Facts.Machine = "aarch64" }, ""},
		"32-bit ARM":            {func(b *bench) { b.host("a").Facts.Machine = "armv7l" }, "refused architecture a"},
		"cgroup v1 before 1.35": {func(b *bench) { b.host("a").System.CgroupVersion = 1 }, ""},
		"cgroup v1 from 1.35":   {func(b *bench) { b.host("a").System.CgroupVersion, b.Version.Minor = 1, 35 }, "refused cgroups a"},
		"memory goes by role": {
			func(b *bench) { b.host("s1").Facts.MemoryMB, b.host("a").Facts.MemoryMB = 1200, 1200 }, "refused memory s1; note memory a",
		},
		"a tight disk":              {func(b *bench) { b.host("a").System.DiskFree = 3 * gibibyte }, "warning disk a"},
		"a member is never refused": {func(b *bench) { b.settle("a", "s1", "a"); b.host("a").System.DiskFree = 0 }, "warning disk a"},
		"nor is a bystander":        {func(b *bench) { b.Targets, b.host("a").System.DiskFree = nil, 0 }, "warning disk a"},
		"the odd clock is blamed":   {func(b *bench) { b.skew("s1", time.Hour) }, "refused clock s1"},
		"live servers keep the time": {
			func(b *bench) { b.settle("a", "s1"); b.skew("s1", time.Hour) }, "warning clock s1; refused clock s2,s3,a",
		},
		"a small skew": {func(b *bench) { b.skew("a", -5*time.Second) }, "warning clock a"},
		"a slow probe is no skew": {func(b *bench) {
			b.skew("a", 40*time.Second)
			b.host("a").System.Clock.Answered = b.host("a").System.Clock.Read.Add(time.Second)
		}, ""},
		"converge will set the clock": {
			func(b *bench) { b.skew("a", time.Hour); b.Cluster.Node("a").Preparation.Time = &spec.TimeSync{} }, "warning clock a",
		},
		"a member's clone": {
			func(b *bench) { b.settle("a", "s1"); b.host("a").System.MachineID = "s1" }, "warning machine-id s1; refused machine-id a",
		},
		"a balancer on its own address": {func(b *bench) {
			b.listen("a", "192.0.2.4:6443", "haproxy")
			b.listen("s1", "192.0.2.1:6443", "haproxy")
		}, "refused ports s1"},
		"an interrupted join's own ports": {
			func(b *bench) { b.host("s2").Membership.NodePassword = true; b.listen("s2", "[::]:9345", "rke2") }, "",
		},
		"a start since the probe": {
			func(b *bench) { b.host("a").Record = &record.Record{}; b.listen("a", "127.0.0.1:6444", "rke2") }, "",
		},
		"a foreign etcd":                 {func(b *bench) { b.listen("s2", "127.0.0.1:2379", "etcd") }, "refused ports s2"},
		"a web server under the ingress": {func(b *bench) { b.listen("a", "0.0.0.0:443", "nginx") }, "warning ports a"},
		"dropped packets":                {func(b *bench) { b.host("a").Readiness.Paths[s1] = observe.PathSilent }, "refused servers a"},
		"a live server that refuses": {
			func(b *bench) { b.host("s1").Units[rke2.ServerUnit] = observe.Unit{State: "active"} }, "refused servers s2,s3,a",
		},
		"ping_access_ip is off": {func(b *bench) {
			b.host("a").Readiness.Paths[s1], b.Cluster.Operations.Preflight.PingAccessAddress = observe.PathSilent, false
		}, ""},
		"nm-cloud-setup stops old units": {
			func(b *bench) { b.host("a").Readiness.Services[observe.CloudSetup] = observe.Unit{Enabled: true} }, "refused networkmanager a",
		},
		"SELinux with RPMs":           {func(b *bench) { enforce(*b) }, ""},
		"SELinux with a bare tarball": {func(b *bench) { enforce(*b); fromMirror(*b) }, "refused selinux a"},
		"SELinux with the policy":     {func(b *bench) { enforce(*b); fromMirror(*b); b.host("a").System.SELinuxPolicy = true }, ""},
		"SELinux to be relaxed": {
			func(b *bench) { enforce(*b); fromMirror(*b); b.Cluster.Node("a").Preparation.SELinux = "permissive" }, "",
		},
		"SELinux and a data folder": {func(b *bench) { enforce(*b); b.Cluster.Node("a").DataDir = "/data/rke2" }, "warning selinux a"},
		"RPMs on Debian":            {func(b *bench) { b.Cluster.Release.Method = spec.InstallRPM }, "refused install s1,s2,s3,a"},
		"another cluster's member": {func(b *bench) {
			b.settle("b", "s1", "a")
			b.settle("a", "s2", "s3")
		}, "refused kubernetes s1; refused kubernetes a"},
		"an agent without its servers":  {func(b *bench) { b.settle("b", "a") }, "warning kubernetes a"},
		"an agent that a restore keeps": {func(b *bench) { b.settle("b", "a"); b.Restored = identity.OfHash(strings.Repeat("b", 64)) }, ""},
		"the same, over servers that were bootstrapped anew": {func(b *bench) {
			b.settle("a", "s1", "s2", "s3")
			b.settle("b", "a")
			b.Restored = identity.OfHash(strings.Repeat("b", 64))
		}, ""},
		"ignore_assert_errors has limits": {func(b *bench) {
			b.Cluster.Operations.Preflight.WarnOnly, b.host("a").Facts.MemoryMB = true, 100
			b.host("a").Readiness.Traces = map[string]string{"kubeadm": "/etc/kubernetes/kubelet.conf"}
		}, "warning memory a; refused kubernetes a"},
	} {
		b := newBench("s1", "s2", "s3", "a")
		c.stage(&b)
		if got := b.problems(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAnAgentThatTheClusterDoesNotKnowIsToBeWiped(t *testing.T) {
	ours, none := strings.Repeat("a", 64), map[string]kube.Node{}
	for name, c := range map[string]struct {
		host, ours string
		nodes      map[string]kube.Node
		want       string
	}{
		"the servers are lost":     {"a", "", nil, "leave the host as it is"},
		"the API cannot say":       {"a", ours, nil, "restart rke2-agent"},
		"the cluster has its Node": {"a", ours, map[string]kube.Node{"a": {}}, "restart rke2-agent"},
		"a server":                 {"s", ours, none, "restart rke2-server"},
		"a stranger":               {"a", ours, none, "rke2-uninstall.sh"},
	} {
		b := newBench(c.host)
		b.settle("b", c.host)
		b.Cluster.Nodes[0].Name, b.State.Nodes = c.host, c.nodes
		got := cluster.OtherCA(b.Cluster.Nodes[0], b.State, identity.OfHash(c.ours))
		if !strings.Contains(got, c.want) || strings.Contains(got, "uninstall") != (name == "a stranger") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// Each line is ID, VERSION_ID and ID_LIKE, as the distribution's /etc/os-release has them.
func TestDistributions(t *testing.T) {
	supported := []string{
		"debian 12", "ubuntu 24.04 debian", "raspbian 12 debian", "rhel 8.10 fedora", "rhel 10.0 centos fedora", "rocky 9.4 rhel centos fedora",
		"almalinux 10.0 rhel centos fedora", "ol 9.5 fedora", "amzn 2023 fedora", "sles 15.4 suse", "opensuse-leap 16.0 suse opensuse",
	}
	refused := []string{"centos 7 rhel fedora", "amzn 2 centos rhel fedora", "sles 12.5", "ubuntu 18.04 debian", "flatcar 4459.0.0 coreos"}
	for _, line := range slices.Concat(supported, refused) {
		b, fields := newBench("s"), strings.Fields(line)
		facts := &b.host("s").Facts
		facts.OSID, facts.OSVersion, facts.OSLike = fields[0], fields[1], strings.Join(fields[2:], " ")
		want := map[bool]string{true: "refused os s"}[slices.Contains(refused, line)]
		if got := b.problems(); got != want {
			t.Errorf("%s: got %q", line, got)
		}
		if b.Cluster.Operations.Preflight.AnyDistribution = true; Run(b.Input).Refusal() != nil {
			t.Errorf("%s is refused though any distribution is allowed", line)
		}
	}
}
