package doctor

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/spec"
)

// addressed is a world whose hosts have 192.0.2.1 and up.
func addressed() *world {
	w := newWorld()
	for i, n := range w.Cluster.Nodes {
		n.IPs = []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
		host := w.State.Hosts[n.Host]
		host.Facts.Addresses, host.Config["node-ip"] = []spec.Address{{Prefix: netip.PrefixFrom(n.IPs[0], 24)}}, n.IPs[0].String()
	}
	return w
}

func TestAddresses(t *testing.T) {
	lose := func(w *world, host string) {
		w.State.Hosts[host].Config["node-ip"] = "192.0.2.99"
		w.unit(host, "activating", "start", 0)
	}
	stray := func(w *world) {
		w.Hosts["s2"].Sources = observe.Sources{netip.MustParseAddr("192.0.2.1"): netip.MustParseAddr("192.0.2.9")}
	}
	checkFaults(t, addressed, []fault{
		{"healthy", func(*world) {}, "", nil},
		{"an agent's is lost", func(w *world) { lose(w, "a1") }, "host-address-lost a1", says("192.0.2.99", "it has 192.0.2.4", "converge")},
		{"one server's", func(w *world) { lose(w, "s2") }, "host-address-lost s2", says("drover recover")},
		{"with the quorum", func(w *world) {
			lose(w, "s1")
			lose(w, "s2")
			w.loseQuorum("s1", "s2", "s3")
		}, "etcd-quorum-lost etcd; host-address-lost s1; host-address-lost s2", says("s2 has lost its address", "drover recover")},
		{"another source that does no harm", stray, "", nil},
		{"one that keeps a server out", func(w *world) {
			stray(w)
			w.unit("s2", "activating", "start", 0)
		}, "etcd-source-address s2", says("from 192.0.2.9", "s2: rke2-server cannot finish starting")},
		{"one that a peer complains of", func(w *world) {
			stray(w)
			w.Hosts["s1"].Logs["etcd"] = []string{`{"msg":"rejected connection on peer endpoint","error":"tls: \"192.0.2.9\" does not match"}`}
		}, "etcd-source-address s2", says("s1's etcd: ")},
	})
}

func TestWebhooks(t *testing.T) {
	hook := func(w *world, kind, policy string, age time.Duration) {
		w.put(kind+"webhookconfigurations", "/policy", fmt.Sprintf(`metadata: {creationTimestamp: %q}, webhooks: [{name: p.example.com,
  failurePolicy: %s, clientConfig: {service: {namespace: store, name: hook}}, rules: [{resources: [pods]}]}]`,
			now.Add(-age).Format(time.RFC3339), policy))
	}
	serve := func(w *world, namespace string, ready bool) {
		w.put("services", "store/hook", "")
		w.put("endpointslices", namespace+"/hook-1",
			fmt.Sprintf("metadata: {labels: {kubernetes.io/service-name: hook}}, endpoints: [{conditions: {ready: %t}}]", ready))
	}
	const down = "webhook-down ValidatingWebhookConfiguration policy"
	checkFaults(t, newWorld, []fault{
		{"no Service", func(w *world) { hook(w, "validating", "Fail", 0) }, down, says("for pods: the Service store/hook does not exist")},
		{"mutating", func(w *world) { hook(w, "mutating", "Fail", 0) }, "webhook-down MutatingWebhookConfiguration policy", nil},
		{"it fails open", func(w *world) { hook(w, "validating", "Ignore", 0) }, "", nil},
		{"served", func(w *world) { hook(w, "validating", "Fail", 0); serve(w, "store", true) }, "", nil},
		{"not ready", func(w *world) { hook(w, "validating", "Fail", 0); serve(w, "store", false) }, down, says("no ready endpoint")},
		{"a namesake is", func(w *world) { hook(w, "validating", "Fail", time.Hour); serve(w, "other", true) }, down, nil},
		{"an external name", func(w *world) {
			hook(w, "validating", "Fail", 0)
			w.put("services", "store/hook", "spec: {type: ExternalName}")
		}, "", nil},
		{"just installed", func(w *world) {
			hook(w, "validating", "Fail", time.Minute)
			serve(w, "store", false)
			w.put("deployments", "store/hook", fmt.Sprintf("metadata: {creationTimestamp: %q}", now.Format(time.RFC3339)))
		}, "", says("is new")},
	})
}
