package rke2

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
)

// NodeArgsAnnotation holds the arguments that a node's RKE2 last started with.
const NodeArgsAnnotation = "rke2.io/node-args"

// The annotations by which RKE2 ties a Node to its etcd member, and is asked to remove that member.
const (
	MemberAnnotation       = "etcd.rke2.cattle.io/node-name"
	RemoveMemberAnnotation = "etcd.rke2.cattle.io/remove"
)

// ControllerLeases elect, in kube-system, the server that runs RKE2's controllers. Each is held under its host name, for 45 s.
var ControllerLeases = []string{"rke2", "rke2-etcd"}

// NodePasswordSuffix follows the node name in the name of its Secret in kube-system.
const NodePasswordSuffix = ".node-password.rke2"

// ParseNodeArgs turns the annotation back into config keys. Secrets in it are asterisks.
// It returns nil for anything else.
func ParseNodeArgs(annotation string) Config {
	var args []string
	if json.Unmarshal([]byte(annotation), &args) != nil {
		return nil
	}
	config := Config{}
	for i := 0; i < len(args); i++ {
		key, isFlag := strings.CutPrefix(args[i], "--")
		if !isFlag {
			continue
		}
		value := "true"
		// A component's argument may itself begin with dashes.
		if i+1 < len(args) && (!strings.HasPrefix(args[i+1], "--") || strings.HasSuffix(key, "-arg")) {
			i++
			value = args[i]
		}
		config[key] = append(config.List(key), value)
	}
	return config
}

// FixedKeys are the server keys that cannot change during a cluster's life. RKE2 itself does not stop a change.
var FixedKeys = []string{"cluster-cidr", "service-cidr", "cluster-dns", "cluster-domain", "cni"}

// FixedValue returns one of FixedKeys in a form fit for comparing, with RKE2's default where it is unset.
func (c Config) FixedValue(key string) string {
	words := c.Words(key)
	if key == "cni" {
		// Multus may come and go; only the primary plugin is fixed.
		words = slices.DeleteFunc(words, func(word string) bool { return word == "multus" })
	}
	if len(words) == 0 {
		return c.fixedDefault(key)
	}
	for i, word := range words {
		if prefix, err := netip.ParsePrefix(word); err == nil {
			words[i] = prefix.Masked().String()
		} else if address, err := netip.ParseAddr(word); err == nil {
			words[i] = address.String()
		}
	}
	return strings.Join(words, ",")
}

func (c Config) fixedDefault(key string) string {
	if key != "cluster-dns" {
		return map[string]string{
			"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16", "cluster-domain": "cluster.local", "cni": "canal",
		}[key]
	}
	var addresses []netip.Addr
	for text := range strings.SplitSeq(c.FixedValue("service-cidr"), ",") {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			address := prefix.Addr()
			for range 10 {
				address = address.Next()
			}
			addresses = append(addresses, address)
		}
	}
	return JoinCommas(addresses)
}

// ChartsLost lists the packaged charts that a server deploys under the config before but not under after.
// RKE2 uninstalls them when it restarts.
func ChartsLost(before, after Config, version Version) []string {
	deployed := func(c Config) []string {
		charts := slices.Concat(before.Words("disable"), after.Words("disable"))
		charts = slices.DeleteFunc(charts, func(chart string) bool {
			return chart == "rke2-ingress-nginx" || chart == "rke2-traefik" || chart == "rke2-multus" ||
				(chart == "rke2-security-responder" && !version.AtLeast(1, 36, 4))
		})
		controllers := c.Words("ingress-controller")
		if len(controllers) == 0 && version.AtLeast(1, 36, 0) {
			controllers = []string{"traefik", "ingress-nginx"} // whichever the cluster already has
		} else if len(controllers) == 0 {
			controllers = []string{"ingress-nginx"}
		}
		for _, name := range slices.Concat(controllers, c.Words("cni")) {
			if name == "ingress-nginx" || name == "traefik" || name == "multus" {
				charts = append(charts, "rke2-"+name)
			}
		}
		return slices.DeleteFunc(charts, func(chart string) bool { return slices.Contains(c.Words("disable"), chart) })
	}
	kept := deployed(after)
	lost := slices.DeleteFunc(deployed(before), func(chart string) bool { return slices.Contains(kept, chart) })
	slices.Sort(lost)
	return slices.Compact(lost)
}

// NodeName is the name under which a host with this config registers.
func (c Config) NodeName(hostname string) string {
	return strings.ToLower(cmp.Or(c.Text("node-name"), hostname))
}
