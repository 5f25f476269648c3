package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
)

// Critical are the values that a joining server compares with its peer's.
type Critical struct {
	ClusterDNSs        []net.IP     `key:"cluster-dns"`
	ClusterIPRanges    []*net.IPNet `key:"cluster-cidr"`
	ClusterDomain      string       `key:"cluster-domain"`
	DisableCCM         bool         `key:"disable-cloud-controller"`
	EgressSelectorMode string       `key:"egress-selector-mode"`
	EmbeddedRegistry   bool         `key:"embedded-registry"`
	EncryptProvider    string       `key:"secrets-encryption-provider"`
	ServiceIPRanges    []*net.IPNet `key:"service-cidr"`
	SupervisorMetrics  bool         `key:"supervisor-metrics"`
}

// Cluster is what a server tells other nodes about its configuration.
type Cluster struct {
	Critical
	DisableKubeProxy      bool
	SystemDefaultRegistry string
}

// Compare fails if a peer differs, logging each key that does.
func (c Critical) Compare(peer Critical) (err error) {
	for field, value := range reflect.ValueOf(c).Fields() {
		if fmt.Sprint(value) != fmt.Sprint(reflect.ValueOf(peer).FieldByIndex(field.Index)) {
			logrus.Warnf("critical configuration mismatched: %s", field.Tag.Get("key"))
			err = errors.New("critical configuration value mismatch between servers")
		}
	}
	return err
}

// Cluster checks a server's settings, and fills in defaults in the family of the node's first address.
func (v Values) Cluster(nodeIP net.IP) (c Cluster, err error) {
	c = Cluster{
		Critical: Critical{
			ClusterDomain:      v.String("cluster-domain"),
			DisableCCM:         v.Bool("disable-cloud-controller"),
			EgressSelectorMode: v.String("egress-selector-mode"),
			EmbeddedRegistry:   v.Bool("embedded-registry"),
			EncryptProvider:    v.String("secrets-encryption-provider"),
			SupervisorMetrics:  v.Bool("supervisor-metrics"),
		},
		DisableKubeProxy:      v.Bool("disable-kube-proxy"),
		SystemDefaultRegistry: v.String("system-default-registry"),
	}
	pods, services := "10.42.0.0/16", "10.43.0.0/16"
	if nodeIP.To4() == nil {
		pods, services = "fd00:42::/56", "fd00:43::/112"
	}
	if c.ClusterIPRanges, err = v.ranges("cluster-cidr", pods); err != nil {
		return c, err
	}
	if c.ServiceIPRanges, err = v.ranges("service-cidr", services); err != nil {
		return c, err
	}
	if c.ClusterDNSs, err = v.Addresses("cluster-dns"); err != nil {
		return c, err
	}
	if len(c.ClusterDNSs) == 0 {
		for _, network := range c.ServiceIPRanges {
			c.ClusterDNSs = append(c.ClusterDNSs, NthAddress(network, 10))
		}
	}
	switch {
	case !slices.Contains([]string{"agent", "cluster", "pod", "disabled"}, c.EgressSelectorMode):
		err = fmt.Errorf("invalid egress-selector-mode %s", c.EgressSelectorMode)
	case c.EncryptProvider != "aescbc" && c.EncryptProvider != "secretbox":
		err = fmt.Errorf("unsupported secrets-encryption-provider %s", c.EncryptProvider)
	case strings.Contains(c.SystemDefaultRegistry, "/"):
		err = fmt.Errorf("registries must be valid RFC 3986 URI authorities: %s", c.SystemDefaultRegistry)
	}
	return c, err
}

func (v Values) ranges(name, fallback string) ([]*net.IPNet, error) {
	texts := v.Split(name)
	if len(texts) == 0 {
		texts = []string{fallback}
	}
	var networks []*net.IPNet
	for _, text := range texts {
		_, network, err := net.ParseCIDR(text)
		if err != nil {
			return nil, fmt.Errorf("invalid %s %s: %w", name, text, err)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// Addresses returns a flag that lists IP addresses.
func (v Values) Addresses(name string) ([]net.IP, error) {
	var ips []net.IP
	for _, text := range v.Split(name) {
		ip := net.ParseIP(text)
		if ip == nil {
			return nil, fmt.Errorf("invalid %s: invalid ip format '%s'", name, text)
		}
		ips = append(ips, ip)
	}
	return ips, nil
}

// NthAddress counts from the start of a network.
func NthAddress(network *net.IPNet, n int) net.IP {
	address, _ := netip.AddrFromSlice(network.IP)
	for range n {
		address = address.Next()
	}
	return address.AsSlice()
}

// Join lists addresses or networks with commas.
func Join[T fmt.Stringer](items []T) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return strings.Join(texts, ",")
}

// CheckCharts refuses a choice of CNI or ingress controller that RKE2 does not know.
func (v Values) CheckCharts() error {
	cni := v.Split("cni")
	switch {
	case len(cni) == 1 && cni[0] == "multus":
		return errors.New("Failed to validate --cni flag: multus must be used alongside another primary cni selection")
	case len(cni) == 2 && cni[0] != "multus":
		return errors.New("Failed to validate --cni flag: may only provide multiple values if multus is the first value")
	case len(cni) == 2:
		cni = cni[1:]
	case len(cni) > 2:
		return errors.New("Failed to validate --cni flag: must specify 1 or 2 values")
	}
	return errors.Join(
		checkChoices("cni", cni, "calico", "canal", "cilium", "flannel"),
		checkChoices("ingress-controller", v.Split("ingress-controller"), "ingress-nginx", "traefik"))
}

func checkChoices(name string, chosen []string, valid ...string) error {
	for _, choice := range chosen {
		if choice != "none" && !slices.Contains(valid, choice) {
			return fmt.Errorf("Invalid value %s for --%s flag: must be one of %s", choice, name, strings.Join(valid, ","))
		}
	}
	return nil
}
