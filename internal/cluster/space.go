package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
)

// EtcdSpace is what the members' own databases say.
type EtcdSpace struct {
	// Spaces and Failures are keyed by host.
	Spaces   map[string]etcd.Space
	Failures map[string]error
	Alarms   []etcd.Alarm
}

// Full reports whether etcd refuses writes for lack of space.
func (e EtcdSpace) Full() bool {
	return slices.ContainsFunc(e.Alarms, func(alarm etcd.Alarm) bool { return alarm.Kind == etcd.NoSpace })
}

// EtcdQuota is that of the member as it runs.
func (n *Node) EtcdQuota(space etcd.Space) int64 {
	var configured int64
	for _, argument := range n.RunningConfig().Words("etcd-arg") {
		if number, found := strings.CutPrefix(strings.TrimLeft(argument, "-"), "quota-backend-bytes="); found {
			configured, _ = strconv.ParseInt(number, 10, 64) // etcd does not start on another text
		}
	}
	return cmp.Or(space.Quota, configured, etcd.DefaultQuota)
}

// EtcdStatus is also the JSON form.
type EtcdStatus struct {
	ClusterID string             `json:"cluster_id"`
	Healthy   bool               `json:"healthy"`
	Members   []EtcdMemberStatus `json:"members"`
}

// EtcdMemberStatus has only a Problem beside its names if the member could not be asked.
type EtcdMemberStatus struct {
	EtcdMember
	Leader  bool     `json:"leader"`
	Version string   `json:"version"`
	Size    int64    `json:"size_bytes"`
	InUse   int64    `json:"in_use_bytes"`
	Quota   int64    `json:"quota_bytes"`
	Alarms  []string `json:"alarms"`
	Problem string   `json:"problem,omitempty"`
}

// EtcdStatus has a row for each etcd host, and for each member that the inventory lacks.
func (s *View) EtcdStatus(read EtcdSpace) EtcdStatus {
	status := EtcdStatus{ClusterID: s.ID(), Healthy: len(read.Alarms) == 0, Members: []EtcdMemberStatus{}}
	add := func(row EtcdMemberStatus, member etcd.Member) {
		row.Name, row.Learner, row.Alarms = cmp.Or(member.Name, row.Name), member.Learner, []string{}
		if member.ID != 0 {
			row.ID = fmt.Sprintf("%x", member.ID)
		}
		for _, alarm := range read.Alarms {
			if alarm.Member == member.ID {
				row.Alarms = append(row.Alarms, alarm.Kind)
			}
		}
		status.Members, status.Healthy = append(status.Members, row), status.Healthy && row.Problem == ""
	}
	for _, n := range s.Servers.Etcd() {
		space := read.Spaces[n.Host]
		row, member := EtcdMemberStatus{EtcdMember: EtcdMember{Host: n.Host}}, etcd.Member{ID: space.Member}
		if i := slices.IndexFunc(s.State.Members, n.answersTo); i >= 0 {
			member = s.State.Members[i]
		}
		if err := read.Failures[n.Host]; err != nil {
			row.Problem = strings.TrimPrefix(err.Error(), n.Host+": ")
		} else {
			row.Name, row.Problem, row.Leader = n.Live.Membership.EtcdName, n.Live.Etcd.Problem, space.Leader == space.Member
			row.Version, row.Size, row.InUse, row.Quota = space.Version, space.Size, space.InUse, n.EtcdQuota(space)
		}
		add(row, member)
	}
	for _, member := range s.StrayMembers() {
		add(EtcdMemberStatus{Problem: "it is not in the inventory"}, member)
	}
	return status
}
