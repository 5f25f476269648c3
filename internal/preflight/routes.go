package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// checkInterfaces refuses members too: the wrong name would reach their pods at once, and take the network or the endpoint down.
func checkInterfaces(s subject) Result {
	if len(s.Interfaces) == 0 || len(s.host.System.Interfaces) == 0 {
		return Result{}
	}
	for _, wanted := range s.Interfaces {
		names := slices.Clone(s.host.System.Interfaces)
		if wanted.ByAddress {
			names = append(names, pick.Map(s.host.Facts.Addresses, func(a spec.Address) string { return a.Prefix.Addr().String() })...)
		}
		if !slices.ContainsFunc(wanted.Patterns, func(pattern string) bool {
			expression, err := regexp.Compile(pattern)
			return err == nil && slices.ContainsFunc(names, expression.MatchString)
		}) {
			own := pick.Where(s.host.System.Interfaces, func(name string) bool {
				return name != "lo" && !strings.HasPrefix(name, "veth") && !prepare.IsCNIInterface(name)
			})
			result := Refused.because("none for "+wanted.Setting, "it has no interface for %s, only %s.\nCorrect the variable, or remove it.",
				wanted.Setting, cmp.Or(words.List(own), "lo"))
			result.lasting = true
			return result
		}
	}
	return ok("present")
}

func inside(inner, outer netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && inner.Bits() >= outer.Bits()
}

// checkRanges passes over a route that is wider than a range, which says as little of its use as a default route does.
func checkRanges(s subject) Result {
	if s.ready == nil {
		return Result{}
	}
	var clashes []string
	var seen []netip.Prefix
	network := s.Cluster.Network
	for _, within := range slices.Concat(network.PodCIDRs, network.ServiceCIDRs) {
		clash := func(route observe.Route, what string) {
			if !slices.Contains(seen, route.To) && !s.madeByCluster(route, within) {
				seen, clashes = append(seen, route.To), append(clashes, fmt.Sprintf("%s overlaps %s", what, within))
			}
		}
		for _, address := range s.host.Facts.Addresses {
			if to := address.Prefix.Masked(); to.Overlaps(within) {
				clash(observe.Route{To: to, Interface: address.Interface}, fmt.Sprintf("its network %s on %s", to, address.Interface))
			}
		}
		for _, route := range s.ready.Routes {
			if inside(route.To, within) {
				clash(route, "its route to "+route.To.String())
			}
		}
	}
	if len(clashes) == 0 {
		return ok("clear of the host's networks")
	}
	return Warning.because("overlap", "%s, so pods and Services can hide addresses there, or be hidden by them.\n"+
		"Choose another kube_pods_subnet or kube_service_addresses before the cluster is built: neither can change afterwards.",
		words.List(clashes))
}

// madeByCluster tells the CNI's and kube-proxy's networks and routes from the host's own.
func (s subject) madeByCluster(route observe.Route, within netip.Prefix) bool {
	switch {
	case prepare.IsCNIInterface(route.Interface):
		return true
	case !inside(route.To, within):
		return false
	case s.nodeAddresses[route.Gateway.String()]: // pods that are reached without a tunnel
		return true
	}
	// Calico routes as bird or as protocol 80. Nothing is known of how a CNI of the user's own names things.
	return s.host.Membership.Any() && (route.Protocol == "bird" || route.Protocol == "80" || s.Cluster.Network.LacksCNI())
}

// StraySource returns the address from which node reaches peer, if etcd there turns it away: it admits a member only from an
// address in that member's certificate.
func StraySource(node, peer *spec.Node, sources observe.Sources) (source netip.Addr, stray bool) {
	if !peer.Role.Etcd || len(peer.IPs) == 0 || len(node.IPs) == 0 {
		return source, false
	}
	source, known := sources[peer.IPs[0]]
	unchecked := slices.ContainsFunc(node.Config.List("etcd-arg"), func(arg string) bool {
		return strings.HasSuffix(arg, "peer-skip-client-san-verification=true")
	})
	return source, known && !unchecked && !slices.Contains(node.IPs, source) && !slices.Contains(node.Config.Words("tls-san"), source.String())
}

// SourceRemedy says how node comes to reach peer from its own ip.
func SourceRemedy(node, peer *spec.Node) string {
	return fmt.Sprintf("On %s, give the route to %s the source %s ('src' in ip route), for good. "+
		"A host that has not joined can take the other address as its ip instead.", node.Host, peer.IPs[0], node.IPs[0])
}

// checkSources also holds a member's routes against the host that is to join it, since each connects to the other.
func checkSources(s subject) Result {
	if s.ready == nil || len(s.ready.Sources) == 0 {
		return Result{}
	}
	for _, peer := range s.Cluster.Servers() {
		ways := [][2]*spec.Node{{s.Node, peer}}
		if host := s.State.Hosts[peer.Host]; host.Reached() && host.Readiness != nil && host.Membership.Admitted() &&
			!s.host.Membership.Admitted() {
			ways = append(ways, [2]*spec.Node{peer, s.Node})
		}
		for _, way := range ways {
			from, to := way[0], way[1]
			if source, stray := StraySource(from, to, s.State.Hosts[from.Host].Readiness.Sources); stray {
				result := Refused.because(source.String(), "%s reaches %s from %s, and etcd admits it only from its ip, %s.\n%s",
					from.Host, to.Host, source, from.IPs[0], SourceRemedy(from, to))
				// A member that is about to move would lose its vote by it.
				result.lasting = cluster.NewView(s.Cluster, s.State).Named(from.Host).Renumbered()
				return result
			}
		}
	}
	return ok("its ip")
}
