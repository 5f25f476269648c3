package observe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/rke2"
)

// folderHost runs scripts with a folder in the place of /, and programs from its bin.
type folderHost string

func (root folderHost) write(t *testing.T, name, content string, at time.Time) {
	t.Helper()
	file := filepath.Join(string(root), name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o700),
		os.Chtimes(file, at, at)); err != nil {
		t.Fatal(err)
	}
}

func (root folderHost) Run(ctx context.Context, script string) ([]byte, error) {
	for _, dir := range []string{"/proc/", "/run/", "/var/log/"} {
		script = strings.ReplaceAll(script, dir, string(root)+dir)
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Env = []string{"TZ=UTC-9", "PATH=" + string(root) + "/bin:" + os.Getenv("PATH")}
	return cmd.Output()
}

func TestWhenAStaticPodHasFailed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the script needs GNU tools")
	}
	uid, now := strings.Repeat("a1", 16), time.Now().In(time.FixedZone("", 9*3600))
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	logged := func(secondsAgo int, uid, cause string) string {
		return fmt.Sprintf("E%s 7 pod_workers.go:1] \"Error syncing pod, skipping\" err=%q podUID=%q\n",
			ago(secondsAgo).Format("0102 15:04:05.000000"), cause, uid)
	}
	pause := func(secondsAgo int, length string) string {
		return logged(secondsAgo, uid, "back-off "+length+" restarting failed container=x")
	}
	// The unit's start began 100 s ago. It has been up for 40 s, if at all.
	for name, c := range map[string]struct {
		pod, kubelet string
		starting     bool
		// crashed is how many seconds ago the log was last written, and age that of the pod's process.
		crashed, age int
		want         string
	}{
		"it runs":                       {pod: "etcd", age: 3, kubelet: pause(9, "20s"), want: "runs"},
		"it has only just been started": {pod: "etcd", age: 1, kubelet: pause(9, "20s"), want: "down"},
		"two crashes":                   {pod: "kube-apiserver", kubelet: pause(5, "10s"), want: "down"},
		"three crashes":                 {pod: "kube-apiserver", starting: true, kubelet: pause(5, "20s"), want: "Error: unknown flag: --x"},
		"many crashes":                  {pod: "kube-scheduler", crashed: 20, kubelet: pause(5, "2m40s"), want: "Error: unknown flag: --x"},
		"crashes of the start before":   {pod: "etcd", kubelet: pause(101, "40s"), want: "down"},
		"crashes of an earlier manifest": {
			pod: "etcd", kubelet: logged(5, strings.Repeat("b2", 16), "back-off 40s restarting failed container"), want: "down",
		},
		"crashes while the API is away":     {pod: "kube-scheduler", starting: true, kubelet: pause(5, "40s"), want: "down"},
		"crashes from before the API is up": {pod: "kube-scheduler", crashed: 45, kubelet: pause(5, "40s"), want: "down"},
		"one failed pull":                   {pod: "etcd", kubelet: logged(5, uid, "ErrImagePull: not found"), want: "down"},
		"three failed pulls": {
			pod: "etcd", kubelet: strings.Repeat(logged(5, uid, "ErrImagePull: not found"), 3), want: "ErrImagePull: not found",
		},
		"a refusal of the kubelet's": {pod: "etcd", kubelet: logged(5, "", "failed to parse kubelet flag: --y"), want: "flag: --y"},
		"one of the start before":    {pod: "etcd", kubelet: logged(200, "", "failed to parse kubelet flag: --y"), want: "down"},
	} {
		t.Run(name, func(t *testing.T) {
			host, state := folderHost(t.TempDir()), map[bool]string{false: "active", true: "activating"}[c.starting]
			process := func(pid, name string, age int) {
				host.write(t, "proc/"+pid+"/cgroup", "0::/kubepods-burstable-pod"+uid+".slice/x\n", now)
				host.write(t, "proc/"+pid+"/stat", fmt.Sprintf("%s (%s) S%s %d00 0\n", pid, name, strings.Repeat(" 0", 18), 1000-age), now)
			}
			if process("7", "pause", 90); c.age > 0 {
				process("8", c.pod, c.age)
			}
			host.write(t, "proc/uptime", "1000.00 1\n", now)
			host.write(t, "bin/systemctl", "#!/bin/sh\necho ActiveState="+state+"; echo ActiveEnterTimestampMonotonic=960000000", now)
			host.write(t, "run/systemd/units/invocation:rke2-server.service", "", ago(100))
			host.write(t, "my data/agent/pod-manifests/"+c.pod+".yaml", "metadata:\n  uid: "+uid+"\n", now)
			host.write(t, "my data/agent/pod-manifests/the-operators.yaml", "metadata: {}\n", now)
			host.write(t, "my data/agent/logs/kubelet.log", c.kubelet, now)
			host.write(t, "var/log/pods/kube-system_x_"+uid+"/x/2.log", "T stderr F Error: unknown flag: --x\nT stderr F Usage:\n", ago(c.crashed))

			start, err := ReadStart(t.Context(), host, rke2.ServerUnit, rke2.DataDir(host+"/my data"))
			got := map[int]string{0: "runs", 1: "down"}[len(start.Down)]
			if failure := start.Failure(); failure != nil {
				got = failure.Error()
			}
			if err != nil || !strings.Contains(got, c.want) || start.Began.IsZero() {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
