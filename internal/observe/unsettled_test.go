package observe

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

func TestOldPodsAreToldFromThoseOfTheManifests(t *testing.T) {
	current, old := strings.Repeat("a1", 16), strings.Repeat("b2", 16)
	for cgroup, want := range map[string]string{
		"0::/kubepods.slice/kubepods-burstable-pod" + current + ".slice/cri-containerd-1.scope":     "",
		"0::/kubepods.slice/kubepods-burstable-pod" + old + ".slice/cri-containerd-1.scope":         "etcd\nkube-apiserver\n",
		"4:memory:/kubepods/burstable/pod" + old + "/1\n3:cpu:/kubepods/burstable/pod" + old + "/1": "etcd\nkube-apiserver\n",
		"0::/user.slice": "",
	} {
		h := shelltest.New(t)
		h.Write("/proc/7/cmdline", "etcd\x00--config-file="+h.Root+"/my data/server/db/etcd/config\x00")
		h.Write("/proc/8/cmdline", "kube-apiserver\x00--tls-cert-file="+h.Root+"/my data/server/tls/serving-kube-apiserver.crt\x00-v\x00")
		for pid, pod := range map[string]string{"7": "etcd", "8": "kube-apiserver"} {
			h.Write("/proc/"+pid+"/cgroup", cgroup+"\n")
			h.Write("/my data/agent/pod-manifests/"+pod+".yaml", "metadata:\n  uid: "+current+"\n")
		}
		for _, h.Shell = range []string{"sh", "bash"} {
			shelltest.Equal(t, h.Must(script("unsettled", shell.Vars{"root": ""})), want+"\x1e")
		}
		if err := Unsettled(t.Context(), h); (err == nil) != (want == "") {
			t.Errorf("%s: got %v", cgroup, err)
		}
	}
}

func TestAServerIsUnsettledWhileRKE2ChecksItsPods(t *testing.T) {
	h := shelltest.New(t)
	h.Must("mkdir -p run/systemd/units; ln -s abc run/systemd/units/invocation:rke2-server.service")
	for last, settled := range map[string]bool{"Pod for etcd not synced": false, "Pod for etcd is synced": true} {
		h.Fake("journalctl", "echo 'Waiting for cri connection'; echo "+last)
		if err := Unsettled(t.Context(), h); (err == nil) != settled {
			t.Errorf("after %q: got %v", last, err)
		}
	}
}
