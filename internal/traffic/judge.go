package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// mostNamed is how many failures a check spells out.
const mostNamed = 12

// Check is one thing that was looked at. Err is nil if it holds.
type Check struct {
	Name, Found string
	Err         error
}

// Judge takes the attempts once they have been read. A failure comes with its likely cause.
func (s *Survey) Judge(fromPods, fromHosts map[string]Attempts) []Check {
	all := map[purpose]Attempts{}
	for _, group := range []map[string]Attempts{fromPods, fromHosts} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			for _, attempt := range group[name] {
				all[attempt.purpose] = append(all[attempt.purpose], attempt)
			}
		}
	}
	cut := all[toPod].failed()
	// Where nothing gets through, size is not the cause.
	inFull := Attempts(pick.Where(all[toPodInFull], func(a *Attempt) bool {
		return !slices.ContainsFunc(cut, func(small *Attempt) bool { return small.from == a.from && small.to == a.to })
	}))
	unlessCut := func(p purpose, cause string) string {
		if failed := all[p].failed(); len(failed) > 0 && !slices.ContainsFunc(failed, func(a *Attempt) bool { return !cut.involve(a.from) }) {
			return "Likely cause: the same as between the pods."
		}
		return cause
	}
	proxy := "Likely cause: kube-proxy, or the CNI in its place, does not run or has no rules on these nodes."
	dns := unlessCut(toDNS, "Likely cause: CoreDNS, or node-local DNS on these nodes, does not answer, or a NetworkPolicy is in the way.")
	if s.DNSProblem != "" {
		dns = "Cause: " + s.DNSProblem + "."
	}
	api := "Likely cause: a firewall on the servers drops TCP 6443 from the pods' range."
	if len(all[toService].failed()) > 0 {
		api = proxy
	}
	overlay := "traffic from the pods' range"
	if len(s.Overlay) > 0 {
		overlay = "the overlay's " + strings.Join(pick.Map(s.Overlay, rke2.Port.String), " or ")
	}
	checks := []Check{s.podsStart()}
	for _, check := range []struct {
		name     string
		attempts Attempts
		cause    string
	}{
		{"pods reach pods on other nodes", all[toPod], "Likely cause: " + overlay + " is blocked between these hosts, " +
			"or the CNI's pod on one of them does not run."},
		{"full-size packets get through too", inFull, "Likely cause: the MTU. Small packets get through, so the pods' MTU " +
			"is more than the way between these hosts can carry, with the overlay's header."},
		{"pods reach a Service", all[toService], unlessCut(toService, proxy)},
		{"pods reach the API", all[toAPI], api},
		{"pods resolve a cluster name", all[toDNS], dns},
		{"the shared endpoint answers", all[toEndpoint], "Likely cause: the balancer or VIP is down, or forwards this port to no server."},
		{"the ingress answers", all[toIngress], "Likely cause: a firewall, or another program that has this port on the node."},
	} {
		if len(check.attempts) > 0 {
			checks = append(checks, check.attempts.check(check.name, check.cause))
		}
	}
	for _, chart := range s.IngressCharts {
		if len(s.ingress[chart]) == 0 {
			checks = append(checks, Check{Name: chart + " runs", Err: errors.New("it has no ready pod that takes HTTP")})
		}
	}
	return checks
}

func (s *Survey) podsStart() Check {
	var failures []string
	for _, n := range s.Nodes {
		if probe := s.Probes[n.Name]; probe.Addresses == nil {
			failures = append(failures, n.Name+": "+cmp.Or(n.Down, probe.Waiting, "its pod is gone"))
		}
	}
	return counted("a pod starts on every node", len(s.Nodes), failures)
}

func (a Attempts) failed() Attempts {
	return pick.Where(a, func(one *Attempt) bool { return one.failure != "" })
}

func (a Attempts) involve(node string) bool {
	return slices.ContainsFunc(a, func(one *Attempt) bool { return one.from == node || one.to == node })
}

func (a Attempts) check(name, cause string) Check {
	return counted(name, len(a), pick.Map(a.failed(), func(one *Attempt) string {
		return fmt.Sprintf("from %s to %s: %s", one.from, one.to, one.failure)
	}), cause)
}

func counted(name string, total int, failures []string, cause ...string) Check {
	check := Check{Name: name, Found: fmt.Sprintf("%d of %d", total-len(failures), total)}
	if len(failures) > 0 {
		check.Err = errors.New(strings.Join(slices.Concat(words.Cap(failures, mostNamed), cause), "\n"))
	}
	return check
}
