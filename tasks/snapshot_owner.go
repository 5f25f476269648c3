package tasks

import (
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Owner is the cluster whose snapshots a command may take for its own. Either part may be unknown.
type Owner struct {
	// ID is the cluster's, and Datastore the UID of its kube-system.
	ID, Datastore string
	// CA is the text of a server's CA.
	CA []byte
}

// OwnerOf goes by the servers or, where they are blank, by the inventory and then by its agents.
func OwnerOf(in Input) Owner {
	s := newSurvey(in.Cluster, in.State)
	if mark := s.restoreUnderWay(); mark != nil && mark.Snapshot.CAHash != "" {
		return Owner{ID: observe.ID(mark.Snapshot.CAHash)}
	} else if mark != nil {
		return Owner{ID: mark.ClusterID}
	}
	if n := s.witness(); n != nil {
		owner := Owner{ID: s.id(), Datastore: s.datastore(), CA: n.host.Files[n.dataOnHost().ServerCA()].Content}
		if owner.Datastore == "" && s.checkDatastoreAge() == nil {
			owner.Datastore = in.State.Datastore.UID
		}
		return owner
	}
	owner := Owner{ID: ExpectedID(in.Cluster, in.Local)}
	if n := pick.First(s.agents, func(n *node) bool { return n.host.Reached() && n.host.Membership.CAHash != "" }); owner.ID == "" && n != nil {
		owner.ID = observe.ID(n.host.Membership.CAHash)
	}
	return owner
}

// CAHash is that of the cluster's CA, or empty.
func (o Owner) CAHash() string {
	if len(o.CA) == 0 {
		return ""
	}
	return rke2.CAHash(o.CA)
}

// Disowns reports whether a snapshot is known to be of another cluster, or of an empty datastore under the same CA.
func (o Owner) Disowns(datastore, caHash string) bool {
	if o.Datastore != "" && datastore != "" {
		return o.Datastore != datastore
	}
	return o.ID != "" && caHash != "" && o.ID != observe.ID(caHash)
}

// Marks are texts of which one is in every snapshot of the cluster.
func (o Owner) Marks() (marks []string) {
	if o.Datastore != "" {
		return []string{o.Datastore}
	}
	// A certificate's last full line lies in its signature.
	if lines := strings.Fields(string(o.CA)); len(lines) > 6 {
		return lines[len(lines)-4:][:1]
	}
	return nil
}
