package inventory

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"testing"
)

// largeInventory writes a YAML hosts file with three variables for each host. The group_vars are those in the folder
// that DROVER_BENCH_GROUP_VARS names, or else 120 made-up ones, of which 15 are templates.
func largeInventory(b *testing.B, hosts int) Options {
	files := tree{"hosts.yml": "all:\n  hosts:\n" +
		repeat(hosts, func(i int) string {
			return fmt.Sprintf("    node%d:\n      ansible_host: 10.0.%d.%d\n      ip: 10.1.%[2]d.%[3]d\n      access_ip: 10.2.%[2]d.%[3]d\n",
				i, i/250, i%250)
		}) +
		"  children:\n    etcd: {children: kube_control_plane}\n    kube_control_plane: {hosts: 'node[0:2]'}\n    kube_node:\n      hosts:\n" +
		repeat(hosts, func(i int) string { return fmt.Sprintf("        node%d:\n", i) })}
	given := os.Getenv("DROVER_BENCH_GROUP_VARS")
	if given == "" {
		files["group_vars/k8s_cluster.yml"] = repeat(105, func(i int) string { return fmt.Sprintf("plain%d: /etc/%[1]d\n", i) }) +
			repeat(14, func(i int) string { return fmt.Sprintf("shared%d: \"{{ plain%[1]d }}/ssl\"\n", i) }) + "own: \"https://{{ ip }}\"\n"
	}
	files.enter(b)
	if given != "" {
		if err := os.CopyFS("group_vars", os.DirFS(given)); err != nil {
			b.Fatal(err)
		}
	}
	return Options{Sources: []string{"hosts.yml"}, Derived: []DerivedGroup{{"k8s_cluster", []string{"kube_control_plane", "kube_node"}}}}
}

func benchmarkSizes(b *testing.B, run func(b *testing.B, inv *Inventory)) {
	for _, hosts := range []int{500, 5000} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			options := largeInventory(b, hosts)
			b.ReportAllocs()
			for b.Loop() {
				run(b, mustLoad(b, options))
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	benchmarkSizes(b, func(_ *testing.B, inv *Inventory) { runtime.KeepAlive(inv) })
}

// BenchmarkLoadAndResolve asks for every variable of every host.
func BenchmarkLoadAndResolve(b *testing.B) {
	benchmarkSizes(b, func(b *testing.B, inv *Inventory) {
		resolver, names := inv.Resolver(Context{}), inv.Names()
		for _, host := range inv.Hosts(groupAll) {
			for _, name := range names {
				// Some variables rest on role defaults, and fail here.
				if _, err := resolver.Get(host, name); errors.Is(err, ErrNotSet) {
					b.Fatalf("%s lacks %s", host, name)
				}
			}
		}
	})
}

func BenchmarkLoadAndList(b *testing.B) {
	benchmarkSizes(b, func(b *testing.B, inv *Inventory) {
		if err := inv.WriteList(io.Discard, nil, false); err != nil {
			b.Fatal(err)
		}
	})
}
