package cluster

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
)

// NotedDatastore is the UID that a server has noted under that CA, or nothing.
func (n *Node) NotedDatastore(of identity.Cluster) string {
	if !n.Reached() {
		return ""
	}
	if lines := record.ParseNote(n.Live.Files[record.DatastorePath].Content); len(lines) == 2 && identity.OfHash(lines[0]).Is(of) {
		return lines[1]
	}
	return ""
}

// datastore is the UID of the data that the cluster should have, if a server has noted it.
func (s *View) datastore() string {
	ours := s.Identity()
	for _, n := range s.Servers {
		if uid := n.NotedDatastore(ours); uid != "" {
			return uid
		}
	}
	return ""
}

// CheckDatastoreAge refuses a cluster that RKE2 has begun anew under the old CA, as it does when it finds no data.
func (s *View) CheckDatastoreAge() error {
	live := s.State.Datastore
	if live.UID == "" || s.RestoreUnderWay() != nil {
		return nil
	}
	if noted := s.datastore(); noted != "" {
		return s.emptiedError(live, noted)
	}
	// Without a note, the proof is a snapshot that was taken under this CA before this datastore was.
	for _, n := range s.Servers.Where((*Node).HoldsCluster) {
		issued := rke2.NotBefore(n.Live.Files[n.DataDirInUse().ServerCA()].Content)
		for _, file := range n.Live.Storage.Snapshots {
			if name, _ := snapshot.ParseName(file); !issued.IsZero() && name.Taken.After(issued) && name.Taken.Before(live.Created) {
				return fmt.Errorf("%w\nThe proof is the snapshot %s on %s. If that is another cluster's, move it away.",
					s.emptiedError(live, "an earlier one"), file, n.Host)
			}
		}
	}
	return nil
}

// emptiedError is nil if the live datastore is the noted one.
func (s *View) emptiedError(live kube.Datastore, noted string) error {
	if live.UID == noted {
		return nil
	}
	advice := "If the disk with etcd's data was not mounted when RKE2 started, stop RKE2, run rke2-killall.sh, mount it and start again. " +
		"Otherwise run 'drover snapshot restore latest'."
	if s.Spec.ExternalDatastore {
		advice = "Restore the external datastore, or point the servers back at it, and restart them."
	}
	return fmt.Errorf("the datastore is younger than the cluster: it was begun empty at %s, and has none of the earlier objects.\n%s",
		live.Created.UTC().Format(time.RFC3339), advice)
}

// DatastoreMover returns a server whose external datastore is not the one that the inventory names, or nil.
func (s *View) DatastoreMover() *Node {
	return s.Servers.First(func(n *Node) bool {
		return n.Role.ExternalDatastore && n.HoldsCluster() && n.Live.Config.DatastorePlace() != "" &&
			n.Live.Config.DatastorePlace() != n.Config.DatastorePlace()
	})
}

// CheckDatastoreMove lets the servers go to another external datastore only if that holds this cluster.
func (s *View) CheckDatastoreMove() error {
	n := s.DatastoreMover()
	if n == nil {
		return nil
	}
	const change = "rke2_external_datastore names another datastore than the cluster runs on, "
	content := s.State.NewDatastore
	if content.Err != nil {
		return fmt.Errorf(change+"and whether that holds this cluster cannot be seen: %w\nSet it back. If you have moved the data there, "+
			"change datastore-endpoint in %s on every server and restart RKE2; converge then checks the result.", content.Err, rke2.ConfigPath)
	}
	found, proof := content.SystemNamespace, []byte(cmp.Or(s.datastore(), s.State.Datastore.UID))
	if len(proof) == 0 {
		found, proof = content.RootCA, n.Live.Files[n.DataDirInUse().ServerCA()].Content
	}
	if len(proof) == 0 || !bytes.Contains(found, proof) {
		return fmt.Errorf(change+"and that does not hold cluster %s.\nSet it back, or copy the cluster's data there first.", s.ID())
	}
	return nil
}

// DatastoreCheck is for a run that may start servers whose data could not be seen before.
func (s *View) DatastoreCheck() func(kube.Datastore) error {
	noted := s.datastore()
	return func(live kube.Datastore) error { return s.emptiedError(live, cmp.Or(noted, live.UID)) }
}
