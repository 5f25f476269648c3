package kubelet

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

func configDir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return "--config-dir=" + dir
}

func TestLaterFilesAndThenFlagsWin(t *testing.T) {
	s, err := loadSettings([]string{"--port=1234", "--node-labels=a=b,topology.kubernetes.io/zone=z", configDir(t, map[string]string{
		"00.conf": header + "maxPods: 10\nport: 1\nfailSwapOn: false\nkubeReserved: {cpu: 100m}\nclusterDNS: [10.0.0.1]",
		"50.conf": header + "maxPods: 20\nkubeReserved: {memory: 1Mi}\nclusterDNS: [10.0.0.2]\nnoSuchKey: 1",
		"90.yaml": header + "maxPods: 30",
	})})
	if err != nil {
		t.Fatal(err)
	}
	got := []any{s.config.MaxPods, s.config.Port, *s.config.FailSwapOn, s.config.KubeReserved, s.config.ClusterDNS, len(s.labels)}
	want := []any{int32(20), int32(1234), false, map[string]string{"cpu": "100m", "memory": "1Mi"}, []string{"10.0.0.2"}, 2}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRefusedSettings(t *testing.T) {
	file := func(content string) string { return configDir(t, map[string]string{"50.conf": content}) }
	for arg, want := range map[string]string{
		"--node-labels=node-role.kubernetes.io/worker=true": "unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels",
		"--node-labels=k8s.io/x=y":                          "unknown 'kubernetes.io'",
		"--node-labels=a=b c":                               "invalid node labels",
		"--register-with-taints=a=b:Sometimes":              "invalid taint effect",
		"--network-plugin=cni":                              "unknown flag",
		file("maxPods: 5"):                                  "unknown apiVersion",
		file(header + `maxPods: "5"`):                       "cannot unmarshal string",
		file(header + "kubeReserved: {cpu: 1}"):             "cannot unmarshal number",
		file(header + "kubeReserved: {cpu: lots}"):          "failed to parse quantity",
		file(header + "imageGCHighThresholdPercent: 70"):    "must be less than",
		file(header + "evictionSoft: {pid.available: 5%}"):  "grace period must be specified",
	} {
		if _, err := loadSettings([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}

// A status that changed at every pass would keep the kubelet and the API server busy for ever.
func TestPodStatusSettles(t *testing.T) {
	for f := creating; f <= failed; f++ {
		pod := &corev1.Pod{
			Spec: corev1.PodSpec{InitContainers: []corev1.Container{{Name: "init"}}, Containers: []corev1.Container{{Name: "app"}}},
		}
		addresses := []string{"10.0.0.2"}
		pod.Status = podStatus(pod, f, addresses, addresses, metav1.Now())
		if later := podStatus(pod, f, addresses, addresses, metav1.NewTime(time.Now().Add(time.Hour))); !reflect.DeepEqual(pod.Status, later) {
			t.Errorf("fate %d: %v became %v", f, pod.Status, later)
		}
	}
}
