package observe

import (
	"context"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// Readiness is what is too costly to ask at every run, and matters most before a host joins.
type Readiness struct {
	// Err says why the host could not be asked. Nothing else is then set.
	Err error
	// Services is keyed by the names in services.
	Services map[string]Unit
	// Listeners is nil where the host has no ss to list them with.
	Listeners []Listener
	// Paths holds how each connection that was tried ended.
	Paths map[Target]Path
	// Traces names the other kinds of Kubernetes whose files are on the host, each with the file that shows it.
	Traces map[string]string
	// NoExec lists the mount points that would hold programs of RKE2's or the CNI's, and let none run.
	NoExec  []string
	Routes  []Route
	Sources Sources
	// Occupants are the files in the data folder that RKE2 or its uninstall would delete, and that are not RKE2's.
	Occupants []string
}

// The services that can stand in RKE2's way.
const (
	Firewalld      = "firewalld"
	UFW            = "ufw"
	NetworkManager = "NetworkManager"
	CloudSetup     = "nm-cloud-setup"
	Kubelet        = "kubelet"
	K3sServer      = "k3s"
	K3sAgent       = "k3s-agent"
)

var services = []string{Firewalld, UFW, NetworkManager, CloudSetup, Kubelet, K3sServer, K3sAgent}

// traces pairs a kind of Kubernetes with a file that its own reset removes.
var traces = [][2]string{
	{"kubeadm", "/etc/kubernetes/kubelet.conf"}, {"kubeadm", "/etc/kubernetes/admin.conf"},
	{"k3s", "/var/lib/rancher/k3s/agent/client-ca.crt"}, {"k3s", "/var/lib/rancher/k3s/server/token"},
	{"k0s", "/var/lib/k0s/kubelet.conf"}, {"MicroK8s", "/var/snap/microk8s/current/args/kubelet"},
}

// Listener is a TCP socket that waits for connections.
type Listener struct {
	// Address is unspecified for a socket on all of the host's addresses.
	Address netip.AddrPort
	Process string
}

type Target struct {
	Host string
	Port int
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) }

// Path is how a connection ended: one of the constants, or the system's own words.
type Path string

// The ends of a connection that are told apart.
const (
	PathOpen    Path = "open"
	PathRefused Path = "connection refused"
	PathSilent  Path = "no answer"
)

// connectSeconds outlasts three lost SYNs.
const connectSeconds = 8

// ReadReadiness asks those hosts, which have been read, all at once. Each tries to connect to its targets.
func (o *Observer) ReadReadiness(ctx context.Context, cluster *spec.Cluster, targets map[string][]Target) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var probes conc.WaitGroup
	for name, own := range targets {
		probes.Go(func() {
			o.State.Hosts[name].Readiness = o.view(name).read.readiness(ctx, cluster, cluster.Node(name), own)
		})
	}
	probes.Wait()
}

func (read reader) readiness(ctx context.Context, cluster *spec.Cluster, node *spec.Node, targets []Target) *Readiness {
	files := pick.Map(traces, func(trace [2]string) string { return trace[1] })
	var args []string
	for _, target := range targets {
		args = append(args, target.Host, strconv.Itoa(target.Port))
	}
	answer, err := read(ctx, "readiness", shell.Vars{
		"root": "", "data": node.DataDir, "unit_properties": UnitProperties, "services": strings.Join(services, ".service ") + ".service",
		"traces": files, "connect": script("connect", nil), "connect_seconds": connectSeconds, "sources": SourcesScript(cluster, node),
	}, args...)
	if err != nil {
		return &Readiness{Err: err}
	}
	return parseReadiness(string(answer), targets)
}

// listenLine matches `LISTEN 0 4096 127.0.0.53%lo:53 0.0.0.0:* users:(("systemd-resolve",pid=612,fd=14))`.
var listenLine = regexp.MustCompile(`(?m)^LISTEN +\d+ +\d+ +(\S+):(\d+) +\S+(?: +users:\(\("([^"]*)")?`)

func parseReadiness(answer string, targets []Target) *Readiness {
	units, rest, _ := strings.Cut(answer, "\x1e")
	has := func(what string) bool { return slices.Contains(valuesOf(rest, "has"), what) }
	r := &Readiness{Services: map[string]Unit{}, Paths: map[Target]Path{}, Traces: map[string]string{}}
	r.Occupants, r.NoExec = valuesOf(rest, "occupant"), slices.Compact(valuesOf(rest, "noexec"))
	r.Routes, r.Sources = parseRoutes(valuesOf(rest, "route")), ParseSources(rest)
	for i, text := range strings.SplitN(units, "\n\n", len(services)) {
		r.Services[services[i]] = ParseUnit(text)
	}
	if !has("ufw") { // its unit is active even while the firewall is off
		delete(r.Services, UFW)
	}
	if has("ss") {
		r.Listeners = []Listener{}
	}
	for _, match := range listenLine.FindAllStringSubmatch(rest, -1) {
		text, _, _ := strings.Cut(match[1], "%")
		address, err := netip.ParseAddr(strings.Trim(text, "[]"))
		if err != nil { // "*"
			address = netip.IPv6Unspecified()
		}
		port, _ := strconv.ParseUint(match[2], 10, 16)
		r.Listeners = append(r.Listeners, Listener{netip.AddrPortFrom(address.Unmap(), uint16(port)), match[3]})
	}
	for i, trace := range traces {
		if slices.Contains(valuesOf(rest, "trace"), strconv.Itoa(i)) {
			r.Traces[trace[0]] = trace[1]
		}
	}
	if has("bash") {
		readPaths(r.Paths, valuesOf(rest, "path"), targets)
	}
	return r
}

func readPaths(paths map[Target]Path, lines []string, targets []Target) {
	for _, target := range targets {
		paths[target] = PathSilent
	}
	for _, line := range lines {
		number, said, _ := strings.Cut(line, " ")
		if i, err := strconv.Atoi(number); err == nil && i < len(targets) {
			if paths[targets[i]] = Path(strings.ToLower(said)); said == "" {
				paths[targets[i]] = PathOpen
			}
		}
	}
}
