package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/words"
)

// QuorumDoubt says why no server may restart or join now, or nothing. starts says which nodes the run will start.
func (s *View) QuorumDoubt(starts func(*Node) bool) string {
	for _, n := range s.Servers {
		switch {
		case n.InMaintenance():
			return n.Host + " is in maintenance"
		case n.Status == Unreachable:
			return n.Host + " does not answer"
		case n.Status == NeedsReplace && n.Role.Etcd && (s.State.Members == nil || slices.ContainsFunc(s.State.Members, n.answersTo)):
			return n.Host + "'s etcd member is lost"
		case s.MayBeLost(n):
			return n.Host + " may be an etcd member that was wiped"
		case n.IsMember() && n.Role.Etcd && !n.Live.Etcd.OK && !n.Unit().Active() && !starts(n):
			return "etcd is down on " + n.Host + ", which this run leaves out"
		}
	}
	if strays := s.StrayMembers(); len(strays) > 0 {
		return fmt.Sprintf("etcd lists %s, which is not in the inventory and so cannot be checked", strays[0])
	}
	return ""
}

// MayBeLost reports whether etcd cannot say if a blank host is a member that was wiped. A wipe takes the record with it.
func (s *View) MayBeLost(n *Node) bool {
	return n.Status == NotJoined && n.Role.Etcd && n.Live.Record == nil && s.State.Members == nil && s.Exists() &&
		!s.Servers.Any((*Node).Bootstrapping)
}

// CheckQuorumCanReturn refuses a cluster whose remaining members run without a leader: no start or join can fix that.
func (s *View) CheckQuorumCanReturn() error {
	hosts := s.Servers.Etcd()
	lost := hosts.Reached().Where(func(n *Node) bool { return !n.HoldsCluster() })
	mayLead := func(n *Node) bool { return n.HoldsCluster() && (n.Live.Etcd.OK || !n.Live.Etcd.Running) }
	if len(lost) == 0 || len(hosts.Reached()) < len(hosts) || hosts.Any(mayLead) {
		return nil
	}
	return fmt.Errorf(`etcd has no quorum, and %s cannot help: a server without etcd data joins only a working cluster.
Run 'drover recover', which resets etcd from a surviving server.`, lost.List())
}

// CheckAllServersCanTakePart guards a change that leaves any server behind unable to start, or to read Secrets.
// A change that has begun must go on, so it then asks only that each server be there.
func (s *View) CheckAllServersCanTakePart(begun bool) error {
	var errs []error
	for _, n := range s.Servers {
		switch {
		case n.Status == Unreachable:
			errs = append(errs, n.Live.Err)
		case !n.IsMember():
			errs = append(errs, fmt.Errorf("%s is not in the cluster", n.Host))
		case n.Live.Record == nil:
			errs = append(errs, fmt.Errorf("%s has not been taken over yet; 'drover converge' does that", n.Host))
		case !begun && !n.Healthy():
			errs = append(errs, fmt.Errorf("%s is not healthy; 'drover health' says why", n.Host))
		}
	}
	if doubt := s.QuorumDoubt(func(*Node) bool { return false }); len(errs) == 0 && !begun && doubt != "" {
		errs = append(errs, errors.New(doubt))
	}
	if len(errs) > 0 {
		return fmt.Errorf("every server must take part, so bring %s back first, or use 'drover node remove --dead':\n%w",
			words.Count(len(errs), "server"), errors.Join(errs...))
	}
	return nil
}

// HasLeft reports whether a server is gone, and the cluster counts on it no more.
func (s *View) HasLeft(n *Node) bool {
	if !n.Role.Server() || n.IsMember() || n.Status == Unasked {
		return false
	}
	if n.Role.Etcd {
		return s.State.Members != nil && !slices.ContainsFunc(s.State.Members, n.answersTo)
	}
	return s.State.Nodes != nil && (n.Object == nil || n.Object.Deleted)
}

// CheckExistsOrMayBegin applies those of converge's refusals that need no release, so that they come before one is looked up.
func (s *View) CheckExistsOrMayBegin() error {
	if err := s.CheckOneCluster(); err != nil || s.Exists() {
		return err
	}
	_, errs := s.ChooseBootstrapServer()
	return Refusal(errs...)
}

func (s *View) HasQuorum() bool {
	return s.Servers.Any(func(n *Node) bool { return n.Reached() && n.Live.Etcd.OK })
}

// EtcdVoters goes by etcd's own list where that can be had, else by the inventory.
func (s *View) EtcdVoters() int { return cmp.Or(etcd.Voters(s.State.Members), len(s.Servers.Etcd())) }

// Majority is the number of voters that a quorum needs.
func (s *View) Majority() int { return etcd.Majority(s.EtcdVoters()) }

// QuorumLost rests on one healthy member proving a quorum. Under an alarm none is healthy, so those that run are counted.
func (s *View) QuorumLost() bool {
	alarmed := s.Servers.Etcd().Where(func(n *Node) bool { return n.Reached() && n.Live.Etcd.Alarm() != "" })
	return s.Exists() && len(s.Servers.Etcd()) > 0 && !s.HasQuorum() && len(alarmed) < s.Majority()
}

// SurvivesRestart reports whether etcd keeps its quorum while one of the members that are in the cluster is down.
func (s *View) SurvivesRestart() bool {
	voters := len(s.Servers.Members().Etcd())
	return voters-1 >= etcd.Majority(voters)
}

// MemberHost names the host of one of etcd's members, or nothing if the inventory lacks it.
func (s *View) MemberHost(m etcd.Member) string {
	if n := s.hostOfMember(m); n != nil {
		return n.Host
	}
	return ""
}
