package tasks

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// fullDisk is less than one file of etcd's log, so that it may be why a host is unwell.
const fullDisk = 64 << 20

// HealthReport says how a cluster is. It is also the JSON form.
type HealthReport struct {
	ClusterID string `json:"cluster_id"`
	Healthy   bool   `json:"healthy"`
	// Etcd is nil with an external datastore, or without a cluster.
	Etcd  *EtcdHealth  `json:"etcd"`
	Hosts []HostHealth `json:"hosts"`
	// Unfinished is nil unless an operation is.
	Unfinished *Unfinished `json:"unfinished"`
	// Problems make the cluster unhealthy; Notes do not.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// EtcdHealth counts etcd's voters: by its own list where that can be had, else by the inventory.
type EtcdHealth struct {
	Members []EtcdMember `json:"members"`
	Voters  int          `json:"voters"`
	Healthy int          `json:"healthy"`
	Needed  int          `json:"needed"`
	Quorum  bool         `json:"quorum"`
}

// EtcdMember is an entry of etcd's list. Host is empty if the inventory does not know it.
type EtcdMember struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Host    string `json:"host,omitempty"`
	Learner bool   `json:"learner"`
}

// HostHealth has a word for each part of a node, or nothing where the node has no such part.
type HostHealth struct {
	Host    string `json:"host"`
	Role    string `json:"role"`
	Unit    string `json:"unit"`
	Etcd    string `json:"etcd,omitempty"`
	API     string `json:"api,omitempty"`
	Node    string `json:"node"`
	Version string `json:"version,omitempty"`
}

// Health judges the hosts that were asked, and the cluster. Every text that came from a host passes through mask.
func Health(in Input, mask func(string) string) HealthReport {
	cluster, state := in.Cluster, in.State
	s := newSurvey(cluster, state)
	report := HealthReport{ClusterID: s.id(), Hosts: []HostHealth{}, Problems: []string{}, Notes: []string{}}
	problem := func(format string, args ...any) {
		report.Problems = append(report.Problems, mask(fmt.Sprintf(format, args...)))
	}
	split := s.checkOneCluster()
	for _, err := range []error{split, s.checkInventoryIsOfCluster(in.Local), s.checkDatastoreAge(), state.Unread} {
		if err != nil {
			problem("%v", err)
		}
	}
	switch report.Unfinished = s.unfinished(); {
	case report.Unfinished == nil, report.Unfinished.Operation == OpRestore:
	case report.Unfinished.Endangers:
		problem("%v", report.Unfinished)
	default:
		report.Notes = append(report.Notes, report.Unfinished.Error())
	}
	switch {
	case !s.exists():
		problem("no server that answered holds a cluster")
	case !cluster.ExternalDatastore:
		report.Etcd = s.etcdHealth(problem)
	}
	if s.exists() && state.Nodes == nil {
		problem("no API server is ready, so the Nodes cannot be seen")
	}
	for _, n := range s.nodes {
		if n.standing == unasked {
			continue
		}
		row, problems := s.hostHealth(n)
		report.Hosts = append(report.Hosts, row)
		for _, text := range problems {
			problem("%s", text)
		}
		if n.object != nil && n.object.Cordoned {
			report.Notes = append(report.Notes, n.Host+" is cordoned")
		}
		if len(n.noted().RestartOwed) > 0 {
			report.Notes = append(report.Notes, n.Host+" is owed a restart; converge does it")
		}
	}
	if strays := s.strayNodes(); len(strays) > 0 {
		report.Notes = append(report.Notes, "the inventory lacks the Nodes "+words.List(strays))
	}
	report.Healthy = len(report.Problems) == 0
	return report
}

func (s *survey) etcdHealth(problem func(string, ...any)) *EtcdHealth {
	hosts := pick.Where(s.servers, func(n *node) bool { return n.Role.Etcd })
	health := &EtcdHealth{Members: []EtcdMember{}, Voters: cmp.Or(etcd.Voters(s.state.Members), len(hosts))}
	health.Healthy = len(pick.Where(hosts, func(n *node) bool { return n.standing == member && n.host.Etcd.OK }))
	// One healthy member proves quorum, since its check is a read that a majority confirms.
	health.Needed, health.Quorum = etcd.Majority(health.Voters), health.Healthy > 0
	if !health.Quorum {
		problem("etcd has no quorum: it needs %d of its %s", health.Needed, words.Count(health.Voters, "voter"))
	}
	for _, m := range s.state.Members {
		entry := EtcdMember{ID: fmt.Sprintf("%x", m.ID), Name: m.Name, Learner: m.Learner}
		if n := s.hostOfMember(m); n != nil {
			entry.Host = n.Host
		} else {
			problem("etcd lists %s, which is not in the inventory", m)
		}
		if m.Learner {
			problem("etcd's member %s is still a learner", m)
		}
		health.Members = append(health.Members, entry)
	}
	return health
}

func (s *survey) hostHealth(n *node) (row HostHealth, problems []string) {
	row = HostHealth{Host: n.Host, Role: n.Role.String(), Unit: "unreachable"}
	var nodeProblem string
	row.Node, nodeProblem = s.nodeHealth(n)
	if n.object != nil && !n.object.Version.IsZero() {
		row.Version = n.object.Version.String()
	}
	if n.standing == unreachable {
		return row, []string{n.host.Err.Error()}
	}
	row.Unit = n.unit().State
	verdict := func(has bool, health observe.Health, good string) string {
		switch {
		case !has:
			return ""
		case health.OK && health.Problem != "":
			problems = append(problems, n.Host+": "+health.Problem+"; see 'drover doctor'")
			return "full"
		case health.OK:
			return good
		case health.Problem != "":
			problems = append(problems, n.Host+": "+health.Problem)
		}
		return "down"
	}
	row.Etcd, row.API = verdict(n.Role.Etcd, n.host.Etcd, "healthy"), verdict(n.Role.ControlPlane, n.host.API, "ready")
	switch {
	case n.standing == outcast:
		return row, []string{n.Host + ": " + n.outcastBecause}
	case n.standing == newcomer && !n.unit().Starting():
		return row, []string{n.Host + " is not in the cluster"}
	case !n.unit().Active():
		problems = append(problems, fmt.Sprintf("%[1]s: %[2]s is %[3]s; see 'journalctl -u %[2]s' there", n.Host, n.Role.Unit(), n.unit().State))
	}
	if failure := n.host.Start.Failure(); failure != nil {
		problems = append(problems, n.Host+": "+strings.Join(strings.Fields(failure.Error()), " "))
	} else if n.host.Unsettled != "" && n.unit().Active() {
		problems = append(problems, n.Host+" has not settled: "+n.host.Unsettled)
	}
	if nodeProblem != "" {
		problems = append(problems, n.Host+": "+nodeProblem)
	}
	if free := n.host.System.DiskFree; len(problems) > 0 && free >= 0 && free < fullDisk {
		problems = append(problems, fmt.Sprintf("%s: only %d MiB is free for %s; make room there", n.Host, free>>20, n.DataDir))
	}
	return row, problems
}

func (s *survey) nodeHealth(n *node) (word, problem string) {
	switch {
	case s.state.Nodes == nil:
		return "unknown", ""
	case n.object == nil:
		return "missing", "it has no Node"
	case !n.object.Ready:
		return "NotReady", "its Node is not Ready: " + n.object.Reason
	}
	return "Ready", ""
}
