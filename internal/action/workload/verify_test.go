package workload

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/traffic"
)

func TestVerifyJudgesWhatStartsAndAlwaysCleansUp(t *testing.T) {
	inWorld(t, func(w *world) {
		var checks []traffic.Check
		verify := Verify{Result: &checks, Survey: traffic.Survey{
			Nodes: []traffic.Node{{Name: "a"}, {Name: "b"}, {Name: "c", Down: "it is off"}}, System: &kube.System{},
			Network: spec.Network{ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.43.0.0/16")}},
		}}
		running, stuck := kube.Probe{Pod: "pod-a", Addresses: []string{"10.42.0.2"}}, kube.Probe{Waiting: "no network"}
		w.API.On("ReadProbes", map[string]kube.Probe{"a": running, "b": stuck})
		w.OK(verify)
		w.Has(w.Logged(), "DeleteProbes", "StartProbes [a b]", "Instruct pod-a", "DeleteProbes")
		w.Has(fmt.Sprint(checks), "b: no network", "c: it is off", "reach a Service", "its probe has not reported")

		w.API.On("StartProbes", errBroken)
		w.Fails(verify, "broken")
		w.Equal(w.Logged(), "ProbeImage; DeleteProbes; StartProbes [a b]; DeleteProbes")
	})
}

func TestProbeScript(t *testing.T) {
	// serve echoes so many bytes of each connection.
	serve := func(most int64) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() {
					defer conn.Close()
					_, _ = io.CopyN(conn, conn, most)
				}()
			}
		}()
		return listener.Addr().String()
	}
	api := httptest.NewTLSServer(http.NotFoundHandler())
	defer api.Close()
	narrow := serve(1000)
	lines := []string{
		"small " + narrow, "full " + narrow, "full " + serve(1<<20), "http " + api.Listener.Addr().String(), "http " + serve(0),
		"small 127.0.0.1:1", "name right 10.43.0.1", "name wrong 10.43.0.1",
	}
	const nslookup = `nslookup() { if [ "$1" = right ]; then echo 'Address: 10.43.0.1'; else echo 'Address 10.43.0.10'; ` +
		`fi; }; export -f nslookup;`
	output, err := exec.Command("bash", "-c", nslookup+script("probe", shell.Vars{
		"instructions_file": "", "instructions": strings.ReplaceAll(strings.Join(lines, "\n"), ":", " "), "patience": 0,
	})).Output()
	if err != nil {
		t.Fatal(err)
	}
	results := slices.Sorted(strings.Lines(string(output)))
	for i, wanted := range []bool{true, false, true, true, false, false, true, false} {
		if len(results) != len(lines) || (results[i] == fmt.Sprint(i, " ok\n")) != wanted {
			t.Errorf("%q should get through: %t; the results are %q", lines[i], wanted, results)
		}
	}
}
