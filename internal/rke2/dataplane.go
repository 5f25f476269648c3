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
	for _, chart := range []string{"rke2-calico", "rke2-cilium", DNSChart} {
		readChartValues(config(chart+ChartConfigSuffix), &values)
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

// readChartValues takes a HelmChartConfig that does not parse for none, since RKE2 does not apply it either.
func readChartValues(config []byte, values any) {
	var object struct {
		Spec struct {
			Values string `yaml:"valuesContent"`
		}
	}
	if yaml.Unmarshal(config, &object) == nil {
		_ = yaml.Unmarshal([]byte(object.Spec.Values), values)
	}
}
