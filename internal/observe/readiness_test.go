package observe

import (
	"fmt"
	"net"
	"os/exec"
	"testing"
)

func TestParseReadiness(t *testing.T) {
	const answer = "ActiveState=active\n\nActiveState=active\n\nActiveState=inactive\n\nUnitFileState=enabled\n\n" +
		"ActiveState=activating\n\n\n\n\x1e" +
		`LISTEN 0      4096   127.0.0.53%lo:53    0.0.0.0:* users:(("systemd-resolve",pid=612,fd=14))
LISTEN 0      128             [::]:22       [::]:* users:(("sshd",pid=700,fd=4))
LISTEN 0      4096               *:6443        *:* users:(("haproxy",pid=9,fd=7),("haproxy",pid=8,fd=7))
LISTEN 0      64  [::ffff:127.0.0.1]:2379      *:*
has=ss
trace=0
has=bash
path=2 No route to host
path=0 
`
	r := parseReadiness(answer, []Target{{"a", 1}, {"b", 1}, {"c", 1}})
	got := fmt.Sprintln(r.Listeners, r.Paths, r.Traces, r.Services[Firewalld].Active(), r.Services[UFW].Active(),
		r.Services[CloudSetup].Enabled, r.Services[Kubelet].Starting())
	const want = "[{127.0.0.53:53 systemd-resolve} {[::]:22 sshd} {[::]:6443 haproxy} {127.0.0.1:2379 }] " +
		"map[a:1:open b:1:no answer c:1:no route to host] map[kubeadm:/etc/kubernetes/kubelet.conf] true false true true\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestConnectShellTellsOpenFromRefused(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	command := exec.Command("bash", "-c", script("connect", nil), "bash", "127.0.0.1", port, "127.0.0.1", "0")
	command.Env = []string{"LC_ALL=C"}
	output, err := command.Output()
	paths, targets := map[Target]Path{}, []Target{{Host: "open"}, {Host: "shut"}}
	if readPaths(paths, valuesOf(string(output), "path"), targets); err != nil || paths[targets[0]] != PathOpen ||
		paths[targets[1]] == PathOpen || paths[targets[1]] == PathSilent {
		t.Errorf("got %v, %v from %q", paths, err, output)
	}
}

func TestReadinessHasRoutesSourcesAndMounts(t *testing.T) {
	r := parseReadiness("\x1e"+`noexec=/var
noexec=/var
route=default via 10.0.0.1 dev e0
route=10.233.0.0/24 via 10.0.0.9 dev e0 proto static
route=blackhole 10.233.64.0/26 proto 80
route=fd00::9 dev cali1 metric 1024 pref medium
route=local 10.0.0.2 dev e0 table local proto kernel scope host src 10.0.0.2
source=10.0.0.3 10.0.0.3 dev e0 src 10.0.0.2 uid 0 \    cache
source=10.9.0.3
`, nil)
	const want = "[/var] [{10.233.0.0/24 10.0.0.9 e0 static} {10.233.64.0/26 invalid IP  80} {fd00::9/128 invalid IP cali1 }] " +
		"map[10.0.0.3:10.0.0.2]"
	if got := fmt.Sprint(r.NoExec, r.Routes, r.Sources); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
