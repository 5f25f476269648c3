package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

func (e *exam) etcdNodes() []*spec.Node {
	return pick.Where(e.Cluster.Nodes, func(n *spec.Node) bool { return n.Role.Etcd && e.State.Hosts[n.Host] != nil })
}

func (e *exam) etcdOf(n *spec.Node) observe.Health { return e.State.Hosts[n.Host].Etcd }

func (e *exam) checkAlarms() {
	alarmed := pick.Where(e.etcdNodes(), func(n *spec.Node) bool { return e.etcdOf(n).Alarm() != "" })
	if len(alarmed) == 0 {
		return
	}
	first := alarmed[0]
	f := Finding{
		Code: EtcdAlarm, Subject: "etcd", Cause: "its members' data differ, so it serves nothing",
		Remedy: "Replace the member that its log names, or restore a snapshot.", Next: e.componentLog(first.Host, "etcd"),
	}
	if e.etcdOf(first).Alarm() == "NOSPACE" {
		f.Cause = "its database has reached its quota, so it refuses every write"
		f.Remedy = "Compact and defragment it, which clears the alarm. If that frees too little, raise etcd_quota_backend_bytes."
		f.Next = e.drover("etcd", "defrag")
	}
	for _, n := range alarmed {
		f.Evidence = append(f.Evidence,
			fmt.Sprintf("%s: alarm %s, database of %d MiB", n.Host, e.etcdOf(n).Alarm(), e.host(n.Host).DatabaseSize>>20))
	}
	e.add(f)
}

func (e *exam) componentLog(host, name string) Command {
	return Command{host, "tail -n 100 " + componentLogs(name)}
}

func (e *exam) checkQuorum() {
	if !e.view.QuorumLost() {
		return
	}
	if e.noQuorum = e.restore; e.restore.explains("etcd has no quorum") {
		return
	}
	f := Finding{
		Code: EtcdQuorumLost, Subject: "etcd",
		Cause: fmt.Sprintf("it needs %d of its %s and lacks them, so the API can neither read nor write",
			e.view.Majority(), words.Count(e.view.EtcdVoters(), "voter")),
		Remedy: "Bring the missing servers back if you can, which loses nothing. Otherwise recover from a survivor.",
		Next:   e.drover("recover", "--dry-run"),
	}
	startable := 0
	for _, n := range e.etcdNodes() {
		state := cmp.Or(e.etcdOf(n).Problem, "it has no etcd data")
		if host := e.State.Hosts[n.Host]; !host.Reached() {
			state = "the host does not answer"
		} else if host.Etcd.Running || (host.Membership.EtcdData && e.finding(UnitStopped, n.Host) != nil) {
			startable++
		}
		f.Evidence = append(f.Evidence, n.Host+": "+state)
	}
	stopped := func(n *spec.Node) bool { return e.finding(UnitStopped, n.Host) != nil }
	if startable >= e.view.Majority() && slices.ContainsFunc(e.etcdNodes(), stopped) {
		f.Remedy, f.Next = "Enough members still have their data. Start them together, which converge does.", e.drover("converge")
	}
	for _, n := range e.etcdNodes() {
		if cause := e.ailing[n.Host]; cause != nil && cause.Code == HostCertificateExpired {
			f.Remedy, f.Next = "Members with expired certificates cannot talk, so begin with those.", cause.Next
		} else if lost := e.finding(HostAddressLost, n.Host); lost != nil {
			f.Remedy, f.Next = n.Host+" has lost its address. "+lost.Remedy, lost.Next
		}
	}
	e.noQuorum = e.add(f)
}

// checkServers finds an etcd or an API server that is down though its unit is up.
func (e *exam) checkServers() {
	for _, n := range e.reached() {
		probed, logs := e.State.Hosts[n.Host], e.host(n.Host).Logs
		down := func(code Code, component, cause string, health observe.Health) {
			e.blameUnlessExplained(n.Host, logs[component], Finding{
				Code: code, Subject: n.Host, Cause: cause,
				Evidence: append([]string{health.Problem}, prefixed(component+": ", complaints(last(logs[component], 50)))...),
				Remedy:   "Read its log. A restart of " + n.Role.Unit() + " writes its Pod anew.", Next: e.componentLog(n.Host, component),
			})
		}
		switch health := probed.Etcd; {
		case health.Problem == "" || health.Alarm() != "" || (health.Running && e.noQuorum != nil):
		case health.Running:
			down(EtcdMemberDown, "etcd", "its etcd member runs, but is cut off from the others", health)
		default:
			down(EtcdMemberDown, "etcd", "its etcd member does not run", health)
		}
		if probed.API.Problem != "" &&
			!cmp.Or(e.noQuorum, e.ailing[n.Host], e.finding(EtcdAlarm, "etcd")).explains("%s: its API server is not ready", n.Host) {
			down(APIServerDown, "kube-apiserver", "its API server is not ready", probed.API)
		}
	}
	if e.Objects == nil && e.view.Exists() && len(e.report.Findings) == 0 && len(e.Gaps) == 0 {
		e.add(Finding{
			Code: APIServerDown, Subject: "cluster", Cause: "the API could not be read", Evidence: []string{"the Nodes could not be listed"},
			Remedy: "See which servers are ready.", Next: e.drover("health"),
		})
	}
}

func (e *exam) checkMembers() {
	for _, m := range e.State.Members {
		host := e.view.MemberHost(m)
		evidence := []string{fmt.Sprintf("etcd lists the member %x with the address %s", m.ID, m.Address())}
		switch {
		case m.Learner && e.ailing[host].explains("etcd's member %s is still a learner", m):
		case m.Learner:
			if m.Name == "" {
				evidence = append(evidence, "it was added, and has never started")
			}
			e.add(Finding{
				Code: EtcdLearnerStuck, Subject: cmp.Or(host, m.Name, m.Address()),
				Cause:    "its etcd member is still a learner, and while there is one no server can join",
				Evidence: evidence, Remedy: "Check that the servers reach each other on port 2380. " +
					"RKE2 drops a learner after 5 minutes without progress; this drops it now.",
				Next: e.removeMember(m),
			})
		case host == "":
			f := Finding{
				Code: EtcdMemberWithoutHost, Subject: cmp.Or(m.NodeName(), m.Address()),
				Cause:    "it votes in etcd, and counts against the quorum when down, but the inventory has no such etcd host",
				Evidence: evidence, Remedy: "Add it to the inventory if it lives. If it is gone, remove it.",
				Next: e.drover("node", "remove", m.NodeName(), "--dead"),
			}
			if m.Name == "" {
				f.Next = e.removeMember(m)
			}
			e.add(f)
		}
	}
}

// removeMember serves a member that has no Node, which RKE2 offers no way to remove.
func (e *exam) removeMember(m etcd.Member) Command {
	n := pick.First(e.etcdNodes(), func(n *spec.Node) bool { return e.etcdOf(n).OK && n.Host != e.view.MemberHost(m) })
	if n == nil {
		return e.drover("health")
	}
	return Command{n.Host, commandLine("cd", cluster.DataDirInUse(n, e.State.Hosts[n.Host]).EtcdTLS()) + " && " + commandLine(
		"curl", "--noproxy", "localhost", "--cacert", "server-ca.crt", "--cert", "./client.crt", "--key", "./client.key",
		"-d", fmt.Sprintf(`{"ID":"%d"}`, m.ID), fmt.Sprintf("https://localhost:%d/v3/cluster/member/remove", rke2.EtcdGatewayPort))}
}
