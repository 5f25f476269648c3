package rke2

import (
	"fmt"
	"testing"
)

func TestOverlayPorts(t *testing.T) {
	const pools = "installation: {calicoNetwork: {bgp: Enabled, ipPools: [{encapsulation: IPIPCrossSubnet}]}}"
	for _, c := range []struct{ cni, values, want string }{
		{"canal", "", "[UDP 8472]"},
		{"canal", "flannel: {backend: wireguard}", "[UDP 51820-51821]"},
		{"flannel", "", "[UDP 4789]"},
		{"flannel", "flannel: {backendPort: 0}", "[UDP 8472]"},
		{"flannel", "flannel: {backendPort: 9000}", "[UDP 9000]"},
		{"calico", "", "[UDP 4789]"},
		{"calico", pools, "[IPENCAP TCP 179]"},
		{"cilium", "", "[UDP 8472]"},
		{"cilium", "{tunnelProtocol: geneve, encryption: {enabled: true, type: wireguard}}", "[UDP 6081 UDP 51871]"},
		{"cilium", "routingMode: native", "[]"},
		{"none", "", "[]"},
	} {
		if got := fmt.Sprint(OverlayPorts(c.cni, fmt.Appendf(nil, "spec: {valuesContent: %q}", c.values))); got != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.cni, c.values, got, c.want)
		}
	}
}
