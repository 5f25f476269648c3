package cluster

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
	s := NewView(cluster, state)
	read := Standings{
		ClusterID: s.ID(), Exists: s.Exists(), Split: s.CheckServersAgree(), StrayNodes: s.StrayNodes(),
		Newcomers: map[string]bool{}, Outcasts: map[string]string{}, MemberHosts: map[uint64]string{},
	}
	read.Emptied, read.Unfinished = s.checkDatastoreAge(), s.Unfinished()
	if read.Split == nil && read.Exists {
		read.Split = errors.Join(append(s.CheckAgentsAgree(), s.checkInventoryIsOfCluster(observe.Local{}))...)
	}
	for _, n := range s.Nodes {
		if read.Newcomers[n.Host] = n.Status == NotJoined; n.Status == NeedsReplace {
			read.Outcasts[n.Host] = n.ReplaceReason
		}
	}
	for _, m := range state.Members {
		if n := s.hostOfMember(m); n != nil {
			read.MemberHosts[m.ID] = n.Host
		}
	}
	return read
}
