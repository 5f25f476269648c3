package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

func BenchmarkValidate(b *testing.B) {
	small, large := timeValidate(b, 500), timeValidate(b, 5000)
	growth := large.median() / small.median()
	hold("validate, 5,000 hosts", "2 s, 10 × at 500", large.median() < 2 && growth <= 10, "%s, %.1f × at 500: %s", large, growth, small)
}

// timeValidate gives the sample's variables that many hosts, each with a template of its own.
func timeValidate(b *testing.B, hosts int) runs {
	o := operator{b, b.TempDir(), (*exec.Cmd).Start}
	must(b, os.CopyFS(filepath.Join(o.home, "group_vars"), os.DirFS(filepath.Join(harness.Root(), "sample", "inventory", "group_vars"))))
	var text strings.Builder
	text.WriteString("[kube_control_plane]\nnode[1:3]\n[etcd]\nnode[1:3]\n[kube_node]\n")
	for i := 1; i <= hosts; i++ {
		fmt.Fprintf(&text, "node%d ansible_host=172.16.%d.%d ip='{{ ansible_host }}'\n", i, i/250, i%250+1)
	}
	must(b, os.WriteFile(filepath.Join(o.home, "hosts.ini"), []byte(text.String()), 0o644))
	return repeat(turns, func() run {
		return o.run(nil, program("drover"), "validate", "-i", "hosts.ini", "-e", "kube_pods_subnet=10.0.0.0/10")
	})
}
