// Package preflight judges whether hosts are fit for RKE2. It is a pure function of what is wanted and what was observed.
package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Input is all that the checks may know.
type Input struct {
	Cluster *spec.Cluster
	State   *observe.State
	// Version is the release to install, or zero if it is unknown.
	Version rke2.Version
	// Targets are the nodes that the command may install on or join. No other is refused.
	Targets []*spec.Node
	// Restored is the cluster that a restore is about to make of the servers, if any.
	Restored identity.Cluster
}

// Level says what a result means for a run.
type Level string

const (
	OK Level = "ok"
	// Note is advice that only 'drover preflight' shows.
	Note    Level = "note"
	Warning Level = "warning"
	Refused Level = "refused"
	// Unreachable hosts are for a planner to weigh.
	Unreachable Level = "unreachable"
)

// Result is the outcome of one check on the hosts that share it.
type Result struct {
	Check string `json:"check"`
	Level Level  `json:"level"`
	// Found says in a few words what is there.
	Found string `json:"found"`
	// Problem gives the cause and, from its second line, the remedy.
	Problem string `json:"problem,omitempty"`
	// Hosts is empty for a result that concerns the whole cluster.
	Hosts []string `json:"hosts"`

	// firm results stay refusals under ignore_assert_errors.
	firm bool
	// lasting results stay refusals for a member too.
	lasting bool
}

func (r Result) String() string {
	if len(r.Hosts) == 0 {
		return r.Problem
	}
	return words.List(r.Hosts) + ": " + r.Problem
}

// Report holds the results in the order of the checks.
type Report struct {
	// Hosts counts those that were asked.
	Hosts   int      `json:"hosts"`
	Results []Result `json:"results"`
}

func (r Report) At(level Level) []Result {
	return slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool { return result.Level != level })
}

// Refusal holds every refused result, or is nil.
func (r Report) Refusal() error {
	var errs *multierror.Error
	for _, result := range r.At(Refused) {
		errs = multierror.Append(errs, errors.New(result.String()))
	}
	return errs.ErrorOrNil()
}

// subject is one host that answered, with what the checks know of the others.
type subject struct {
	*spec.Node
	*survey
	host *observe.Host
	// ready is nil where the costly questions were not asked or not answered.
	ready  *observe.Readiness
	target bool
}

// checks run in this order. One that returns the zero Result has nothing to say of that host.
var checks = []struct {
	name  string
	judge func(subject) Result
}{
	{"privilege", func(subject) Result { return ok("root") }},
	{"os", checkOS},
	{"architecture", checkArchitecture},
	{"systemd", checkSystemd},
	{"cgroups", checkCgroups},
	{"memory", checkSize},
	{"disk", checkDisk},
	{"data", checkDataFolder},
	{"clock", checkClock},
	{"machine-id", checkMachineID},
	{"ip", checkAddresses},
	{"interfaces", checkInterfaces},
	{"ranges", checkRanges},
	{"source", checkSources},
	{"ports", checkPorts},
	{"servers", checkPaths},
	{"firewall", checkFirewall},
	{"iptables", checkPackages},
	{"networkmanager", checkNetworkManager},
	{"selinux", checkSELinux},
	{"apparmor", checkAppArmor},
	{"kubernetes", checkOtherKubernetes},
	{"install", checkInstall},
}

// Run judges every host that was asked.
func Run(in Input) Report {
	var report Report
	type outcome struct {
		check, found, problem string
		level                 Level
	}
	index := map[outcome]int{}
	add := func(check, host string, result Result) {
		key := outcome{check, result.Found, result.Problem, result.Level}
		if _, known := index[key]; !known {
			result.Check, index[key] = check, len(report.Results)
			report.Results = append(report.Results, result)
		}
		report.Results[index[key]].Hosts = append(report.Results[index[key]].Hosts, host)
	}

	view := newSurvey(in)
	var subjects []subject
	for _, node := range in.Cluster.Nodes {
		switch host := in.State.Hosts[node.Host]; {
		case host == nil:
			continue
		case host.Err != nil:
			check, result := judgeFailure(node.Host, host.Err)
			add(check, node.Host, view.soften(result, view.targets[node.Host]))
		default:
			s := subject{Node: node, survey: view, host: host, target: view.targets[node.Host]}
			if host.Readiness != nil && host.Readiness.Err == nil {
				s.ready = host.Readiness
			}
			subjects = append(subjects, s)
		}
		report.Hosts++
	}
	for _, check := range checks {
		for _, s := range subjects {
			if result := check.judge(s); result.Level != "" {
				add(check.name, s.Host, view.soften(result, s.target && (result.lasting || !s.host.Membership.Admitted())))
			}
		}
	}
	return report
}

// soften turns a refusal into a warning, unless the host is about to be installed on or joined.
func (v *survey) soften(result Result, joining bool) Result {
	if result.Level == Refused && (!joining || (v.Cluster.Operations.Preflight.WarnOnly && !result.firm)) {
		result.Level = Warning
	}
	return result
}

func judgeFailure(host string, err error) (check string, result Result) {
	result = Result{Level: Refused, Found: "no access as root", Problem: strings.TrimPrefix(err.Error(), host+": "), firm: true}
	switch {
	case errors.Is(err, remote.ErrUnreachable):
		result.Level, result.Found = Unreachable, "no answer"
		return "ssh", result
	case errors.Is(err, observe.ErrNoSystemd):
		result.Found = "missing"
		return "systemd", result
	}
	return "privilege", result
}

// survey is what the checks know of the hosts together.
type survey struct {
	Input
	targets map[string]bool
	// common is the cluster that most servers are in.
	common identity.Cluster
	// byMachineID lists the hosts that have each ID.
	byMachineID map[string][]string
	// timekeeper is the host by whose clock the others are judged.
	timekeeper string
	// nodeAddresses holds those of the inventory's nodes, and of the cluster's.
	nodeAddresses map[string]bool
	noKubeProxy   bool
}

func newSurvey(in Input) *survey {
	v := &survey{Input: in, targets: map[string]bool{}, byMachineID: map[string][]string{}, nodeAddresses: map[string]bool{}}
	for _, node := range in.State.Nodes {
		for _, address := range node.Addresses {
			v.nodeAddresses[address] = true
		}
	}
	for _, node := range in.Targets {
		v.targets[node.Host] = true
	}
	v.common = cluster.NewView(in.Cluster, in.State).CommonIdentity()
	var clocks, serverClocks []string
	for _, node := range in.Cluster.Nodes {
		v.noKubeProxy = v.noKubeProxy || node.Config.Bool("disable-kube-proxy")
		for _, ip := range node.IPs {
			v.nodeAddresses[ip.String()] = true
		}
		host := in.State.Hosts[node.Host]
		if !host.Reached() {
			continue
		}
		for _, address := range host.Facts.Addresses {
			v.nodeAddresses[address.Prefix.Addr().String()] = true
		}
		v.byMachineID[host.System.MachineID] = append(v.byMachineID[host.System.MachineID], node.Host)
		if !host.System.Clock.Read.IsZero() {
			if clocks = append(clocks, node.Host); node.Role.Server() && host.Membership.Admitted() {
				serverClocks = append(serverClocks, node.Host)
			}
		}
	}
	if len(serverClocks) > 0 {
		clocks = serverClocks
	}
	v.timekeeper = medianClock(in.State, clocks)
	return v
}

func ok(found string) Result { return Result{Level: OK, Found: cmp.Or(found, "unknown")} }

func (l Level) because(found, format string, args ...any) Result {
	return Result{Level: l, Found: found, Problem: fmt.Sprintf(format, args...)}
}

func firm(result Result) Result {
	result.firm = true
	return result
}
