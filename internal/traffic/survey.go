// Package traffic says which traffic proves that a cluster's network works, and what its failures mean. It sends none.
package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// mostPeers keeps the cost in step with the number of nodes. Up to twice as many nodes, and one more, try every pair.
const mostPeers = 8

// Node is one from which traffic is sent.
type Node struct {
	// Host is empty if drover has not reached it.
	Host, Name string
	// Down says why it can have no pod, and is empty if it can.
	Down string
}

// Survey is what is known of a cluster before any traffic is sent.
type Survey struct {
	Nodes    []Node
	Network  spec.Network
	Endpoint spec.Endpoint
	System   *kube.System
	// Overlay is what the CNI needs between hosts.
	Overlay []rke2.Port
	// DNSProblem is what the API says is wrong with the DNS, if anything. NoDNS says that the cluster is meant to have none.
	DNSProblem string
	NoDNS      bool
	// IngressCharts are the packaged ingress controllers that are turned on.
	IngressCharts []string

	// Service is the address in front of the Probes, which are keyed by node name.
	Service string
	Probes  map[string]kube.Probe
	// ingress holds the controllers' addresses, by chart and node name.
	ingress map[string]map[string]string
}

func (s *Survey) ReadyNodes() []string {
	return pick.Map(pick.Where(s.Nodes, func(n Node) bool { return n.Down == "" }), func(n Node) string { return n.Name })
}

// Ingresses are the workloads whose addresses AddIngress wants.
func (s *Survey) Ingresses() []kube.Workload {
	return pick.Where(s.System.Workloads, func(w kube.Workload) bool { return slices.Contains(s.IngressCharts, w.Chart) })
}

func (s *Survey) AddIngress(w kube.Workload, addresses map[string]string) {
	if s.ingress == nil {
		s.ingress = map[string]map[string]string{}
	}
	// A chart's default backend has a port of the same name.
	if !strings.HasSuffix(w.Name, "defaultbackend") {
		s.ingress[w.Chart] = addresses
	}
}

// purpose is what an attempt proves.
type purpose int

const (
	toPod purpose = iota
	toPodInFull
	toService
	toAPI
	toDNS
	toEndpoint
	toIngress
)

// Attempt is one exchange. from and to are the names of nodes or, for to, an address.
type Attempt struct {
	purpose  purpose
	from, to string
	// instruction is a line for the probe script, and failure is empty if it has got through.
	instruction, failure string
}

// Attempts are those of one pod or host.
type Attempts []*Attempt

func (a Attempts) Instructions() string {
	return strings.Join(pick.Map(a, func(one *Attempt) string { return one.instruction }), "\n")
}

// Read takes the probe script's output. An attempt that it lacks fails with silence, which may be nil.
func (a Attempts) Read(output string, silence error) {
	results := map[string]string{}
	for line := range strings.Lines(output) {
		number, result, _ := strings.Cut(strings.TrimSpace(line), " ")
		results[number] = result
	}
	for i, attempt := range a {
		switch result, found := results[strconv.Itoa(i)]; {
		case !found:
			attempt.failure = fmt.Sprint(cmp.Or(silence, errors.New("it was not tried")))
		case result != "ok":
			attempt.failure = cmp.Or(result, "no answer")
		}
	}
}

// Attempts returns those of the pods, by node name, and those of the hosts, by inventory name.
func (s *Survey) Attempts() (fromPods, fromHosts map[string]Attempts) {
	fromPods, fromHosts = map[string]Attempts{}, map[string]Attempts{}
	running := pick.Where(s.ReadyNodes(), func(node string) bool { return s.Probes[node].Addresses != nil })
	for i, node := range running {
		add := func(p purpose, to, kind, target string, port any) {
			fromPods[node] = append(fromPods[node],
				&Attempt{purpose: p, from: node, to: to, instruction: fmt.Sprintf("%s %s %v", kind, target, port)})
		}
		for _, peer := range peersOf(i, running) {
			for _, address := range s.Probes[peer].Addresses {
				add(toPod, peer, "small", address, kube.ProbePort)
				add(toPodInFull, peer, "full", address, kube.ProbePort)
			}
		}
		api := s.Network.ServiceCIDRs[0].Masked().Addr().Next().String()
		add(toService, s.Service, "small", s.Service, kube.ProbePort)
		add(toAPI, api, "http", api, 443)
		if name := "kubernetes.default.svc." + s.Network.Domain + "."; !s.NoDNS {
			add(toDNS, name, "name", name, api)
		}
	}
	for _, n := range s.Nodes {
		add := func(p purpose, address string) {
			if host, port, err := net.SplitHostPort(address); err == nil && n.Host != "" {
				fromHosts[n.Host] = append(fromHosts[n.Host], &Attempt{purpose: p, from: n.Name, to: address, instruction: "http " + host + " " + port})
			}
		}
		add(toEndpoint, s.Endpoint.API)
		if s.Endpoint.Registration != "" {
			add(toEndpoint, net.JoinHostPort(s.Endpoint.Registration, strconv.Itoa(rke2.SupervisorPort)))
		}
		for _, chart := range s.IngressCharts {
			add(toIngress, s.ingress[chart][n.Name])
		}
	}
	return fromPods, fromHosts
}

// peersOf takes the nodes as a ring. On a large one the peers are spread over its half, so that they cross racks and subnets.
func peersOf(i int, nodes []string) (peers []string) {
	stride := max(1, len(nodes)/2/mostPeers)
	for offset := 1; offset < len(nodes) && len(peers) < mostPeers; offset += stride {
		peers = append(peers, nodes[(i+offset)%len(nodes)])
	}
	return peers
}
