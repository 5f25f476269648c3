package tasks

import (
	"errors"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/spec"
)

// Standings is how the planners read the state, for those who only judge it.
type Standings struct {
	ClusterID string
	// Exists says that a host that answered holds a cluster.
	Exists bool
	// Split says that the hosts are not all of one cluster.
	Split error
	// Emptied says that the datastore is younger than the cluster. Unfinished is nil unless an operation is.
	Emptied    error
	Unfinished *Unfinished
	// Newcomers have never joined, or have not finished. Outcasts has the reason why a host cannot take up its name.
	Newcomers map[string]bool
	Outcasts  map[string]string
	// MemberHosts has, by member ID, the host of each of etcd's members that the inventory knows.
	MemberHosts map[uint64]string
	StrayNodes  []string
}

// ReadStandings places each host that answered.
func ReadStandings(cluster *spec.Cluster, state *observe.State) Standings {
	s := newSurvey(cluster, state)
	read := Standings{
		ClusterID: s.id(), Exists: s.exists(), Split: s.checkServersAgree(), StrayNodes: s.strayNodes(),
		Newcomers: map[string]bool{}, Outcasts: map[string]string{}, MemberHosts: map[uint64]string{},
	}
	read.Emptied, read.Unfinished = s.checkDatastoreAge(), s.unfinished()
	if read.Split == nil && read.Exists {
		read.Split = errors.Join(append(s.checkAgentsAgree(), s.checkInventoryIsOfCluster(Local{}))...)
	}
	for _, n := range s.nodes {
		if read.Newcomers[n.Host] = n.standing == newcomer; n.standing == outcast {
			read.Outcasts[n.Host] = n.outcastBecause
		}
	}
	for _, m := range state.Members {
		if n := s.hostOfMember(m); n != nil {
			read.MemberHosts[m.ID] = n.Host
		}
	}
	return read
}
