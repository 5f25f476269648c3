package rke2

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestOldPodsAreToldFromThoseOfTheManifests(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the script needs GNU grep and sed")
	}
	current, old := strings.Repeat("a1", 16), strings.Repeat("b2", 16)
	for cgroup, want := range map[string]string{
		"0::/kubepods.slice/kubepods-burstable-pod" + current + ".slice/cri-containerd-1.scope":     "",
		"0::/kubepods.slice/kubepods-burstable-pod" + old + ".slice/cri-containerd-1.scope":         "etcd\nkube-apiserver\n",
		"4:memory:/kubepods/burstable/pod" + old + "/1\n3:cpu:/kubepods/burstable/pod" + old + "/1": "etcd\nkube-apiserver\n",
		"0::/user.slice": "",
	} {
		root := t.TempDir()
		for name, content := range map[string]string{
			"proc/7/cmdline": "etcd\x00--config-file=" + root + "/my data/server/db/etcd/config\x00",
			"proc/7/cgroup":  cgroup + "\n",
			"proc/8/cmdline": "kube-apiserver\x00--tls-cert-file=" + root + "/my data/server/tls/serving-kube-apiserver.crt\x00--v=2\x00",
			"proc/8/cgroup":  cgroup + "\n",

			"my data/agent/pod-manifests/etcd.yaml":           "metadata:\n  uid: " + current + "\n",
			"my data/agent/pod-manifests/kube-apiserver.yaml": "metadata:\n  uid: " + current + "\n",
		} {
			file := filepath.Join(root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		for _, shell := range []string{"sh", "bash"} {
			got, err := exec.CommandContext(t.Context(), shell, "-c", strings.Replace(OutdatedPodsScript, "/proc/", root+"/proc/", 1)).CombinedOutput()
			if err != nil || string(got) != want {
				t.Errorf("%s, %s: got %q, %v", shell, cgroup, got, err)
			}
		}
	}
}
