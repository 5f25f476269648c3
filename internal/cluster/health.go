package cluster

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/words"
)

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
func (s *View) Health(local observe.Local, mask func(string) string) HealthReport {
	report := HealthReport{ClusterID: s.ID(), Hosts: []HostHealth{}, Problems: []string{}, Notes: []string{}}
	problem := func(format string, args ...any) {
		report.Problems = append(report.Problems, mask(fmt.Sprintf(format, args...)))
	}
	split := s.CheckOneCluster()
	for _, err := range []error{split, s.checkInventoryIsOfCluster(local), s.CheckDatastoreAge(), s.State.Unread} {
		if err != nil {
			problem("%v", err)
		}
	}
	switch report.Unfinished = s.Unfinished(); {
	case report.Unfinished == nil, report.Unfinished.Operation == OpRestore:
	case report.Unfinished.Endangers:
		problem("%v", report.Unfinished)
	default:
		report.Notes = append(report.Notes, report.Unfinished.Error())
	}
	switch {
	case !s.Exists():
		problem("no server that answered holds a cluster")
	case !s.Spec.ExternalDatastore:
		report.Etcd = s.etcdHealth(problem)
	}
	if s.Exists() && s.State.Nodes == nil {
		problem("no API server is ready, so the Nodes cannot be seen")
	}
	for _, n := range s.Nodes {
		if n.Status == Unasked {
			continue
		}
		row, problems := s.HostHealth(n)
		if n.InMaintenance() {
			row.Node, problems = kube.ForMaintenance, nil
			report.Notes = append(report.Notes, fmt.Sprintf("%[1]s is in maintenance; 'drover node resume %[1]s' ends that", n.Host))
		} else if n.Reached() && n.Live.AfterReady() != "" {
			report.Notes = append(report.Notes, n.Host+" may be out of its balancer, as its after_ready hooks are pending; converge runs them")
		}
		report.Hosts = append(report.Hosts, row)
		for _, text := range problems {
			problem("%s", text)
		}
		if n.Object != nil && n.Object.Cordoned && !n.InMaintenance() {
			report.Notes = append(report.Notes, n.Host+" is cordoned")
		}
		if len(n.Record().RestartPending) > 0 {
			report.Notes = append(report.Notes, n.Host+" has a restart pending; converge does it")
		}
	}
	for _, text := range s.SystemProblems() {
		problem("%s", text)
	}
	if strays := s.StrayNodes(); len(strays) > 0 {
		report.Notes = append(report.Notes, "the inventory lacks the Nodes "+words.List(strays))
	}
	report.Healthy = len(report.Problems) == 0
	return report
}

func (s *View) etcdHealth(problem func(string, ...any)) *EtcdHealth {
	health := &EtcdHealth{Members: []EtcdMember{}, Voters: s.EtcdVoters()}
	health.Healthy = len(s.Servers.Etcd().Where(func(n *Node) bool { return n.IsMember() && n.Live.Etcd.OK && !n.InMaintenance() }))
	// One healthy member proves quorum, since its check is a read that a majority confirms.
	health.Needed, health.Quorum = etcd.Majority(health.Voters), s.HasQuorum()
	if !health.Quorum {
		problem("etcd has no quorum: it needs %d of its %s", health.Needed, words.Count(health.Voters, "voter"))
	}
	for _, m := range s.State.Members {
		entry := EtcdMember{ID: fmt.Sprintf("%x", m.ID), Name: m.Name, Host: s.MemberHost(m), Learner: m.Learner}
		if entry.Host == "" {
			problem("etcd lists %s, which is not in the inventory", m)
		}
		if m.Learner {
			problem("etcd's member %s is still a learner", m)
		}
		health.Members = append(health.Members, entry)
	}
	return health
}

func (s *View) HostHealth(n *Node) (row HostHealth, problems []string) {
	row = HostHealth{Host: n.Host, Role: n.Role.String(), Unit: "unreachable"}
	var nodeProblem string
	row.Node, nodeProblem = s.nodeHealth(n)
	if n.Object != nil && !n.Object.Version.IsZero() {
		row.Version = n.Object.Version.String()
	}
	if n.Status == Unreachable {
		return row, []string{n.Live.Err.Error()}
	}
	row.Unit = n.Unit().State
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
	row.Etcd, row.API = verdict(n.Role.Etcd, n.Live.Etcd, "healthy"), verdict(n.Role.ControlPlane, n.Live.API, "ready")
	switch {
	case n.Status == NeedsReplace:
		return row, []string{n.Host + ": " + n.ReplaceReason}
	case n.Status == NotJoined && !n.Unit().Starting():
		return row, []string{n.Host + " is not in the cluster"}
	case !n.Unit().Active():
		problems = append(problems, fmt.Sprintf("%[1]s: %[2]s is %[3]s; see 'journalctl -u %[2]s' there", n.Host, n.Role.Unit(), n.Unit().State))
	}
	if failure := n.Live.Start.Failure(); failure != nil {
		problems = append(problems, n.Host+": "+strings.Join(strings.Fields(failure.Error()), " "))
	} else if n.Live.Unsettled != "" && n.Unit().Active() {
		problems = append(problems, n.Host+" has not settled: "+n.Live.Unsettled)
	}
	if nodeProblem != "" {
		problems = append(problems, n.Host+": "+nodeProblem)
	}
	if free := n.Live.System.DiskFree; len(problems) > 0 && free >= 0 && free < observe.LeastRoom {
		problems = append(problems, fmt.Sprintf("%s: only %d MiB is free for %s; make room there", n.Host, free>>20, n.DataDir))
	}
	return row, problems
}

func (s *View) nodeHealth(n *Node) (word, problem string) {
	switch {
	case s.State.Nodes == nil:
		return "unknown", ""
	case n.Object == nil:
		return "missing", "it has no Node"
	case !n.Object.Ready:
		return "NotReady", "its Node is not Ready: " + n.Object.Reason
	}
	return "Ready", ""
}
