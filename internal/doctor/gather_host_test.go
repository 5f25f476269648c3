package doctor

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestHostScriptReadsCredentialsOnlyForABundle(t *testing.T) {
	h, node := shelltest.New(t), &spec.Node{DataDir: "/srv/d", Role: rke2.Role{Etcd: true}}
	h.Write("/srv/d/agent/logs/kubelet.log", "kube\x00let\n")
	h.Write("/srv/d/server/manifests/a.yaml", "")
	h.Write("/var/log/containers/etcd-a_kube-system_etcd-1.log", "static\n")
	h.Write("/var/log/containers/etcd-0_shop_etcd-1.log", "a user's\n")
	h.Write(rke2.NodePasswordPath, "hunter2")
	for _, depth := range []Depth{ForFindings, ForBundle} {
		answer := h.Must(hostScript(&spec.Cluster{}, node, &observe.Host{}, depth))
		for _, want := range []string{
			"\x00log kubelet\x00kubelet\n", "\x00log etcd\x00static\n\x00", "  ./a.yaml\n", "\t/srv/d\n", "\x00end\x00",
		} {
			if !strings.Contains(answer, want) {
				t.Errorf("%q is missing from %q", want, answer)
			}
		}
		if strings.Contains(answer, "password=hunter2") != (depth == ForBundle) {
			t.Errorf("at depth %v: %q", depth, answer)
		}
	}
}
