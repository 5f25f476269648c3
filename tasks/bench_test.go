package tasks

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/tasks/converge"
)

// BenchmarkPlanning times all that lies between the hosts' answers and the first task: the translation with their
// facts, preflight's rules, the planner and the graph.
func BenchmarkPlanning(b *testing.B) {
	for _, situation := range []struct {
		name    string
		stage   func(*world)
		changes bool
	}{
		{"install", func(*world) {}, true},
		{"nothing-to-do", (*world).settle, false},
		{"restart-all", func(w *world) {
			w.configure("debug", true, hostNames(w.Cluster)...)
			w.settle()
		}, true},
	} {
		for _, hosts := range []int{500, 5000} {
			b.Run(fmt.Sprint(situation.name, "/", hosts), func(b *testing.B) {
				inv, w := recordedWorld(b, hosts, situation.stage)
				for b.Loop() {
					w.Cluster = translated(b, inv, w.State.Facts())
					if err := preflight.Run(preflight.Input{
						Cluster: w.Cluster, State: w.State, Version: w.Version, Targets: w.Cluster.Nodes,
					}).Refusal(); err != nil {
						b.Fatal(err)
					}
					plan, err := converge.Plan(w.Input)
					if err == nil {
						_, err = plan.Graph(&action.Env{})
					}
					if err != nil || plan.Changes() != situation.changes {
						b.Fatalf("the plan is not the one meant: %v", err)
					}
				}
			})
		}
	}
}

// recordedWorld gives the sample's variables that many hosts, each with the facts of a lab node.
func recordedWorld(b *testing.B, hosts int, stage func(*world)) (*inventory.Inventory, *world) {
	dir, facts := b.TempDir(), map[string]spec.Facts{}
	var text strings.Builder
	text.WriteString("[kube_control_plane]\nnode[1:3]\n[etcd]\nnode[1:3]\n[kube_node]\n")
	for i := 1; i <= hosts; i++ {
		name := fmt.Sprint("node", i)
		address := spec.Address{
			Interface: "eth0", Prefix: netip.PrefixFrom(netip.AddrFrom4([4]byte{172, 16, byte(i / 250), byte(i%250 + 1)}), 16),
		}
		fmt.Fprintf(&text, "%s ansible_host=%s ip='{{ ansible_default_ipv4.address }}'\n", name, address.Prefix.Addr())
		facts[name] = spec.Facts{
			Hostname: name, Machine: "x86_64", OSID: "debian", OSVersion: "12", CPUs: 2, MemoryMB: 24000,
			Addresses: []spec.Address{address}, DefaultIPv4: address,
		}
	}
	err := os.CopyFS(filepath.Join(dir, "group_vars"), os.DirFS("../sample/inventory/group_vars"))
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "hosts.ini"), []byte(text.String()), 0o644)); err != nil {
		b.Fatal(err)
	}
	inv, err := inventory.Load(inventory.Options{Sources: []string{filepath.Join(dir, "hosts.ini")}, Derived: contract.DerivedGroups(),
		ExtraVars: []string{"kube_pods_subnet=10.0.0.0/10"}})
	if err != nil {
		b.Fatal(err)
	}
	w := blankWorld(b)
	w.Cluster = translated(b, inv, facts)
	w.wipe(hostNames(w.Cluster)...)
	stage(w)
	for name, host := range w.State.Hosts {
		host.Facts, host.System = facts[name], observe.System{MachineID: name, CgroupVersion: 2, MemoryCgroup: true, DiskFree: 100 << 30}
	}
	return inv, w
}

func translated(b *testing.B, inv *inventory.Inventory, facts map[string]spec.Facts) *spec.Cluster {
	translation := contract.Translate(inv, contract.Observed{Facts: facts, Version: liveVersion})
	if err := translation.Refusal(); err != nil {
		b.Fatal(err)
	}
	return translation.Cluster
}

func hostNames(cluster *spec.Cluster) (names []string) {
	for _, n := range cluster.Nodes {
		names = append(names, n.Host)
	}
	return names
}
