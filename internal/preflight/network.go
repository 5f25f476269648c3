package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

func checkAddresses(s subject) Result {
	facts := s.host.Facts
	if len(facts.Addresses) == 0 {
		return Warning.because("unknown", "it lists no addresses, so its ip cannot be checked.\nInstall iproute2.")
	}
	var own []string
	for _, address := range facts.Addresses {
		if !address.Prefix.Addr().IsLoopback() {
			own = append(own, address.Prefix.Addr().String())
		}
	}
	for _, ip := range s.IPs {
		if !slices.Contains(own, ip.String()) {
			result := Refused.because("lacks "+ip.String(),
				"it does not have the address %s, only %s.\nSet ip to one of the host's own; an address that is forwarded to it belongs in access_ip.",
				ip, cmp.Or(words.List(own), "loopback ones"))
			result.lasting = true
			return firm(result)
		}
	}
	if !facts.DefaultIPv4.Prefix.IsValid() && !facts.DefaultIPv6.Prefix.IsValid() {
		return Warning.because("no default route", "it has no default route, without which Services cannot be reached from it.\n"+
			"Add one; in an air gap, one that leads to a dummy interface will do.")
	}
	return ok("its own")
}

// binding is the addresses on which RKE2 opens a port.
type binding int

const (
	onLoopback binding = iota
	onOwnAddress
	onAll
)

// neededPorts lists what RKE2 and its components open on a node.
func neededPorts(node *spec.Node) map[int]binding {
	ports := map[int]binding{10010: onLoopback, 10248: onLoopback, 10250: onAll}
	wide := onAll
	if node.Config.Text("bind-address") != "" {
		wide = onOwnAddress
	}
	if node.Role.Server() {
		ports[rke2.SupervisorPort] = wide
	}
	if node.Role.Etcd {
		ports[rke2.EtcdClientPort], ports[rke2.EtcdPeerPort] = onOwnAddress, onOwnAddress
		ports[rke2.EtcdMetricsPort], ports[rke2.EtcdGatewayPort] = onLoopback, onLoopback
	}
	if node.Role.ControlPlane {
		ports[rke2.APIPort], ports[10257], ports[10259] = wide, onLoopback, onLoopback
	} else {
		// The two balancers through which it reaches the servers.
		balancer, _ := strconv.Atoi(node.Config.Text("lb-server-port"))
		balancer = cmp.Or(balancer, rke2.APIPort+1)
		ports[balancer], ports[balancer-1] = onLoopback, onLoopback
	}
	return ports
}

// ownProcesses are RKE2's, as the kernel names them.
var ownProcesses = []string{"rke2", "containerd", "kubelet", "etcd", "kube-apiserver", "kube-controller", "kube-scheduler"}

func checkPorts(s subject) Result {
	if s.ready == nil {
		return Result{}
	}
	if s.ready.Listeners == nil {
		return Note.because("unknown", "it has no ss, so its ports cannot be checked.\nInstall iproute2.")
	}
	needed := neededPorts(s.Node)
	// The ports are read after the unit's state. In between, the order of a run that was killed may have started it.
	begun := s.host.Membership.Any() || s.host.Units[s.Role.Unit()].Starting() || s.host.Record != nil
	var taken, web []string
	for _, listener := range s.ready.Listeners {
		port, address := int(listener.Address.Port()), listener.Address.Addr()
		holder := fmt.Sprintf("%d (%s)", port, cmp.Or(listener.Process, "an unknown program"))
		bound, wanted := needed[port]
		clashes := bound == onAll || address.IsUnspecified() || address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) ||
			(bound == onOwnAddress && slices.Contains(s.IPs, address))
		switch {
		case slices.Contains(taken, holder) || slices.Contains(web, holder) || (begun && slices.Contains(ownProcesses, listener.Process)):
		case wanted && clashes:
			taken = append(taken, holder)
		case (port == 80 || port == 443) && !address.IsLoopback() && !s.host.Membership.Admitted():
			web = append(web, holder)
		}
	}
	switch {
	case len(taken) > 0:
		return Refused.because("in use: "+strings.Join(taken, ", "),
			"RKE2 needs ports that are in use: %s.\nStop what listens there, or move it to another port.", words.List(taken))
	case len(web) > 0 && len(s.Cluster.Servers()[0].Config.Ingress(s.Version)) > 0:
		return Warning.because("in use: "+strings.Join(web, ", "),
			"the ingress controller will take the traffic to %s.\nMove what listens there, or keep the controller off this node.", words.List(web))
	case begun:
		return ok("free, or RKE2's")
	}
	return ok("free")
}

// path is a connection that a node must be able to make.
type path struct {
	observe.Target
	// server is nil for the registration address.
	server *spec.Node
}

// pathsOf leaves out the servers that drover cannot reach either.
func pathsOf(cluster *spec.Cluster, state *observe.State, servers []*spec.Node, node *spec.Node) []path {
	if !cluster.Operations.Preflight.PingAccessAddress {
		return nil
	}
	var paths []path
	live := false
	for _, server := range servers {
		host := state.Hosts[server.Host]
		// A firewall that drover manages lets a new node in only once the run has opened it.
		if server == node || !host.Reached() || !server.AccessAddress.IsValid() || server.Site.Firewall {
			continue
		}
		to := func(address netip.Addr, port int) {
			paths = append(paths, path{observe.Target{Host: address.String(), Port: port}, server})
		}
		to(server.AccessAddress, rke2.SupervisorPort)
		if server.Role.ControlPlane {
			to(server.AccessAddress, rke2.APIPort)
		}
		if server.Role.Etcd && node.Role.Server() && len(server.IPs) > 0 {
			if to(server.IPs[0], rke2.EtcdClientPort); node.Role.Etcd {
				to(server.IPs[0], rke2.EtcdPeerPort)
			}
		}
		live = live || host.Units[rke2.ServerUnit].Active()
	}
	// A virtual address answers only once a server runs.
	if address := cluster.Endpoint.Registration; address != "" && live {
		paths = append(paths, path{Target: observe.Target{Host: address, Port: rke2.SupervisorPort}})
	}
	return paths
}

// Targets lists, for each of the nodes that has answered, the connections that it should try.
func Targets(cluster *spec.Cluster, state *observe.State, nodes []*spec.Node) map[string][]observe.Target {
	targets, servers := map[string][]observe.Target{}, cluster.Servers()
	for _, node := range nodes {
		if state.Hosts[node.Host].Reached() {
			targets[node.Host] = pick.Map(pathsOf(cluster, state, servers, node), func(p path) observe.Target { return p.Target })
		}
	}
	return targets
}

func checkPaths(s subject) Result {
	if s.ready == nil {
		return Result{}
	}
	paths := pathsOf(s.Cluster, s.State, s.Cluster.Servers(), s.Node)
	if len(paths) == 0 {
		return ok("none to try")
	}
	if len(s.ready.Paths) == 0 {
		return Note.because("unknown", "it has no bash, so its way to the servers cannot be checked.")
	}
	var servers, blocked []string
	var registration Result
	for _, path := range paths {
		switch end := s.ready.Paths[path.Target]; {
		case end == observe.PathOpen:
		case path.server == nil:
			registration = Warning.because("not "+path.Host, "it cannot connect to the registration address %s: %s.\n"+
				"Have that forward port 9345 to the servers, or unset rke2_registration_address.", path.Target, end)
		// A refusal has come from the server, and is right while nothing listens there.
		case end == observe.PathRefused && (path.Port != rke2.SupervisorPort || !s.State.Hosts[path.server.Host].Units[rke2.ServerUnit].Active()):
		default:
			if blocked = append(blocked, fmt.Sprintf("%s (%s)", path.Target, end)); !slices.Contains(servers, path.server.Host) {
				servers = append(servers, path.server.Host)
			}
		}
	}
	switch {
	case len(blocked) > 0:
		return Refused.because("not "+words.List(servers),
			"it cannot reach %s: %s.\nOpen those ports, or correct the server's ip or access_ip. ping_access_ip: false skips this check.",
			words.List(servers), words.List(blocked))
	case registration.Level != "":
		return registration
	}
	return ok("reachable")
}

func checkFirewall(s subject) Result {
	if s.ready == nil {
		return Result{}
	}
	if s.Site.Firewall {
		return ok("managed")
	}
	for _, firewall := range []string{observe.Firewalld, observe.UFW} {
		if s.ready.Services[firewall].Active() {
			return Warning.because(firewall, "%s is active, and its rules conflict with those of the CNI. drover leaves it as it is.\n"+
				"Set rke2_firewall: managed, or turn it off.", firewall)
		}
	}
	return ok("no firewalld or ufw")
}

func checkPackages(s subject) Result {
	missing := pick.Where([]string{prepare.InstallIPTables, prepare.InstallCalicoPolicy}, func(name string) bool { return s.host.Unmet[name] })
	switch todo := words.List(missing); {
	case len(missing) == 0:
		return ok("installed")
	case s.host.Membership.Admitted():
		return Warning.because("missing",
			"it lacks packages that host ports or the CNI need, which drover installs only before a host joins.\nOn the host, %s.", todo)
	default:
		return ok("converge will " + todo)
	}
}

// ignoresCloudSetup lists the releases whose units start while nm-cloud-setup is enabled.
const ignoresCloudSetup rke2.Since = "v1.32.11 v1.33.7 v1.34.3"

func checkNetworkManager(s subject) Result {
	if s.ready == nil {
		return Result{}
	}
	const remedy = "\nRun: systemctl disable --now nm-cloud-setup.service nm-cloud-setup.timer && reboot"
	switch cloudSetup := s.ready.Services[observe.CloudSetup].Enabled; {
	case cloudSetup && !ignoresCloudSetup.Has(s.Version):
		return Refused.because("nm-cloud-setup", "RKE2 %s does not start while nm-cloud-setup is enabled."+remedy, s.Version)
	case cloudSetup:
		return Warning.because("nm-cloud-setup", "nm-cloud-setup is enabled, and its routes break the pods' network."+remedy)
	case s.ready.Services[observe.NetworkManager].Active():
		return ok("active; converge keeps it off the CNI's interfaces")
	}
	return ok("inactive")
}
