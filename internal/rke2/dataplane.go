package rke2

import (
	"cmp"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// Dataplane is what the packaged charts' values say of how packets travel.
type Dataplane struct {
	// Calico and Cilium spell the backend, which cannot change under running pods.
	Calico, Cilium string
	NodeLocalDNS   bool
}

// ReadDataplane takes the content of each chart's HelmChartConfig from config, which gives nil for a chart without one.
func ReadDataplane(config func(file string) []byte) Dataplane {
	var values struct {
		Installation struct {
			Network struct {
				Pools []struct {
					CIDR, Encapsulation string
					BlockSize           int `yaml:"blockSize"`
				} `yaml:"ipPools"`
			} `yaml:"calicoNetwork"`
		}
		RoutingMode    string `yaml:"routingMode"`
		TunnelProtocol string `yaml:"tunnelProtocol"`
		NodeLocal      struct{ Enabled bool }
	}
	// A file that does not parse is not applied either, so it counts as none.
	for _, chart := range []string{"rke2-calico", "rke2-cilium", "rke2-coredns"} {
		var object struct {
			Spec struct {
				Values string `yaml:"valuesContent"`
			}
		}
		if yaml.Unmarshal(config(chart+"-config.yaml"), &object) == nil {
			_ = yaml.Unmarshal([]byte(object.Spec.Values), &values)
		}
	}
	var pools []string
	for _, pool := range values.Installation.Network.Pools {
		pools = append(pools, fmt.Sprintf("%s in /%d blocks over %s", pool.CIDR, pool.BlockSize, pool.Encapsulation))
	}
	plane := Dataplane{
		Calico: strings.Join(pools, " and "), Cilium: cmp.Or(values.TunnelProtocol, "vxlan"), NodeLocalDNS: values.NodeLocal.Enabled,
	}
	if values.RoutingMode == "native" {
		plane.Cilium = "native routing"
	}
	return plane
}
