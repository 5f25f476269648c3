package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
)

// fakeHost has its etcd at one address.
type fakeHost struct {
	address string
	server  *httptest.Server
	run     func(script string) ([]byte, error)
}

func (h fakeHost) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if address != h.address+":2381" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, h.server.Listener.Addr().String())
}

func (h fakeHost) Run(_ context.Context, script string) ([]byte, error) { return h.run(script) }

func TestEtcdIsFoundOnEitherLoopbackAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"health":"true"}`) }))
	defer server.Close()
	for address, want := range map[string][2]error{"127.0.0.1": {}, "[::1]": {}, "nowhere": {ErrDown, ErrNoGateway}} {
		host := fakeHost{address, server, func(script string) ([]byte, error) {
			if !strings.Contains(script, "https://"+address+":2382/v3/kv/range") {
				return nil, &remote.ExitError{Code: curlCannotConnect}
			}
			return []byte(`{"count":"1"}`), nil
		}}
		if err := Health(t.Context(), host); !errors.Is(err, want[0]) {
			t.Errorf("health at %s: %v", address, err)
		}
		if _, err := (Gateway{Host: host}).Has(t.Context(), "key"); !errors.Is(err, want[1]) {
			t.Errorf("gateway at %s: %v", address, err)
		}
	}
}

func TestAnOldPodIsToldFromTheManifests(t *testing.T) {
	if _, err := os.Stat("/proc/self/cgroup"); err != nil {
		t.Skip("the script is for Linux")
	}
	current, old := strings.Repeat("a1", 16), strings.Repeat("b2", 16)
	for cgroup, outdated := range map[string]bool{
		"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + current + ".slice/cri-containerd-1.scope": false,
		"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + old + ".slice/cri-containerd-1.scope":     true,
		"4:memory:/kubepods/burstable/pod" + old + "/1\n3:cpu:/kubepods/burstable/pod" + old + "/1":                      true,
		"0::/user.slice": false,
	} {
		root := t.TempDir()
		for name, content := range map[string]string{
			"proc/7/cmdline":                        "etcd\x00--config-file=" + root + "/my data/server/db/etcd/config\x00",
			"proc/7/cgroup":                         cgroup + "\n",
			"my data/agent/pod-manifests/etcd.yaml": "metadata:\n  uid: " + current + "\n",
		} {
			file := filepath.Join(root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		host := fakeHost{run: func(script string) ([]byte, error) {
			return exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(script, "/proc/", root+"/proc/", 1)).Output()
		}}
		if err := CheckPodCurrent(t.Context(), host); (err != nil) != outdated {
			t.Errorf("%s: %v", cgroup, err)
		}
	}
}
