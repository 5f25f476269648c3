package cluster

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Owner is the cluster whose snapshots a command may take for its own. Either part may be unknown.
type Owner struct {
	// ID is the cluster's, and Datastore the UID of its kube-system.
	ID, Datastore string
	// CA is the text of a server's CA.
	CA []byte
}

// SnapshotOwner goes by the servers or, where they are blank, by the inventory and then by its agents.
func (s *View) SnapshotOwner(local observe.Local) Owner {
	if mark := s.RestoreUnderWay(); mark != nil && mark.Snapshot.Identity.Known() {
		return Owner{ID: mark.Snapshot.Identity.ID()}
	} else if mark != nil {
		return Owner{ID: mark.ClusterID}
	}
	if n := s.Witness(); n != nil {
		owner := Owner{ID: s.ID(), Datastore: s.datastore(), CA: n.Live.Files[n.DataDirInUse().ServerCA()].Content}
		if owner.Datastore == "" && s.CheckDatastoreAge() == nil {
			owner.Datastore = s.State.Datastore.UID
		}
		return owner
	}
	owner := Owner{ID: expectedID(s.Spec, local)}
	if n := s.Agents.First(func(n *Node) bool { return n.Identity().Known() }); owner.ID == "" && n != nil {
		owner.ID = n.Identity().ID()
	}
	return owner
}

// Disowns reports whether a snapshot is known to be of another cluster, or of an empty datastore under the same CA.
func (o Owner) Disowns(datastore string, of identity.Cluster) bool {
	if o.Datastore != "" && datastore != "" {
		return o.Datastore != datastore
	}
	return o.ID != "" && of.Known() && !of.HasID(o.ID)
}

// Marks are texts of which one is in every snapshot of the cluster.
func (o Owner) Marks() (marks []string) {
	if o.Datastore != "" {
		return []string{o.Datastore}
	}
	// A certificate's last full line lies in its signature. Those after the first may be other clusters' too.
	first, _, _ := strings.Cut(string(o.CA), "-----END")
	if lines := strings.Fields(first); len(lines) > 4 {
		return lines[len(lines)-2:][:1]
	}
	return nil
}

// NoSnapshots says why the snapshot commands do not apply to a cluster, or returns nil.
func NoSnapshots(cluster *spec.Cluster) error {
	if !cluster.ExternalDatastore {
		return nil
	}
	return errors.New("the cluster keeps its state in an external datastore (rke2_external_datastore), of which RKE2 takes no snapshots\n" +
		"Back it up and restore it with its own tools, and keep rke2_token with each backup.")
}

// SnapshotFolders are those in which a host that has answered may have snapshots: the configured ones, and RKE2's default.
func SnapshotFolders(wanted *spec.Node, host *observe.Host) []string {
	folders := []string{host.Config.Text("etcd-snapshot-dir"), wanted.Config.Text("etcd-snapshot-dir"), DataDirInUse(wanted, host).Snapshots()}
	return slices.DeleteFunc(folders, func(folder string) bool { return !path.IsAbs(folder) })
}

// SnapshotRetention is the greatest that the inventory or a server has: only a converge lowers it, behind its gate.
func (s *View) SnapshotRetention() (most int) {
	for _, n := range s.Servers {
		configs := []rke2.Config{n.Config}
		if n.HoldsCluster() {
			configs = append(configs, n.Live.Config)
		}
		for _, config := range configs {
			count, _ := strconv.Atoi(config.Text("etcd-snapshot-retention"))
			inBucket, _ := strconv.Atoi(config.Text("etcd-s3-retention"))
			most = max(most, cmp.Or(count, rke2.DefaultSnapshotRetention), inBucket)
		}
	}
	return most
}

// HasSnapshotsAndToken reports whether a bundle can be made from a host that answered, though RKE2 is down.
func (n *Node) HasSnapshotsAndToken() bool {
	return n.Live.Membership.Snapshots && n.Live.Membership.Tokens.Server != ""
}

// LostRecipients compares the inventory's with those that a server has noted.
func (n *Node) LostRecipients(local spec.Local) (losses []string) {
	if !n.Reached() {
		return nil
	}
	for _, key := range record.ParseNote(n.Live.Files[record.RecipientsPath].Content) {
		if !slices.Contains(local.SnapshotRecipients, key) {
			losses = append(losses, "Bundle encryption: rke2_snapshot_recipients loses "+key+".")
		}
	}
	return losses
}

func (s *View) LostRecipients() (losses []string) {
	for _, n := range s.Servers {
		losses = append(losses, n.LostRecipients(s.Spec.Local)...)
	}
	slices.Sort(losses)
	return slices.Compact(losses)
}
