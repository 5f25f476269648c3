package rke2

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// Port is a port or a range of TCP or UDP, or another IP protocol, which has none.
type Port struct {
	Protocol    string
	First, Last int
}

func TCP(port int) Port { return Port{"tcp", port, port} }
func UDP(port int) Port { return Port{"udp", port, port} }

func (p Port) String() string {
	switch protocol := strings.ToUpper(p.Protocol); {
	case p.First == 0:
		return protocol
	case p.Last > p.First:
		return fmt.Sprintf("%s %d-%d", protocol, p.First, p.Last)
	default:
		return fmt.Sprint(protocol, " ", p.First)
	}
}

// OverlayPorts lists what carries the pods' packets and routes between hosts. config is the content of the CNI's HelmChartConfig, if any.
func OverlayPorts(cni string, config []byte) (ports []Port) {
	var values struct {
		Flannel struct {
			Backend string
			Port    *int `yaml:"backendPort"`
		}
		Installation struct {
			Network struct {
				BGP   string
				Pools []struct{ Encapsulation string } `yaml:"ipPools"`
			} `yaml:"calicoNetwork"`
		}
		Felix struct {
			Port      int  `yaml:"vxlanPort"`
			WireGuard bool `yaml:"wireguardEnabled"`
		} `yaml:"felixConfiguration"`
		RoutingMode    string `yaml:"routingMode"`
		TunnelProtocol string `yaml:"tunnelProtocol"`
		TunnelPort     int    `yaml:"tunnelPort"`
		Encryption     struct {
			Enabled bool
			Type    string
		}
	}
	readChartValues(config, &values)
	add := func(needed bool, port Port) {
		if needed {
			ports = pick.Add(ports, port)
		}
	}
	wireGuard := Port{"udp", 51820, 51821}
	switch cni {
	case "canal", "flannel":
		add(values.Flannel.Backend == "wireguard", wireGuard)
		// The chart of Flannel alone departs from the kernel's port, which 0 stands for.
		port := cmp.Or(values.Flannel.Port, new(map[string]int{"flannel": 4789}[cni]))
		add(ports == nil, UDP(cmp.Or(*port, 8472)))
	case "calico":
		network, vxlan := values.Installation.Network, UDP(cmp.Or(values.Felix.Port, 4789))
		add(network.Pools == nil, vxlan)
		for _, pool := range network.Pools {
			add(strings.HasPrefix(pool.Encapsulation, "VXLAN"), vxlan)
			add(strings.HasPrefix(pool.Encapsulation, "IPIP"), Port{Protocol: "ipencap"})
		}
		add(network.BGP == "Enabled", TCP(179))
		add(values.Felix.WireGuard, wireGuard)
	case "cilium":
		add(values.RoutingMode != "native", UDP(cmp.Or(values.TunnelPort, map[string]int{"geneve": 6081}[values.TunnelProtocol], 8472)))
		add(values.Encryption.Enabled && values.Encryption.Type == "wireguard", UDP(51871))
		add(values.Encryption.Enabled && values.Encryption.Type != "wireguard", Port{Protocol: "esp"})
	}
	return ports
}
