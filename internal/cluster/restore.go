package cluster

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/record"
)

// PastRestore reports whether the host has given up its earlier state for that restore.
func (n *Node) PastRestore(mark *record.Restore) bool { return n.Record().Restored == mark.ID }

func (n *Node) carries(mark *record.Restore) bool {
	own := n.Record().Restore
	return own != nil && own.ID == mark.ID
}

// RestoreUnderWay passes over a note that a server has kept because it was away when the restore ended.
func (s *View) RestoreUnderWay() (mark *record.Restore) {
	for _, n := range s.Servers {
		if own := n.Record().Restore; own != nil && (mark == nil || own.ID > mark.ID) {
			mark = own
		}
	}
	if mark == nil || s.Servers.Any(func(n *Node) bool {
		return n.Record().Restored > mark.ID || (n.Host == mark.Leader && n.PastRestore(mark) && !n.carries(mark))
	}) {
		return nil
	}
	return mark
}

func copyError(mark *record.Restore) error {
	return fmt.Errorf("%s holds a drill's inert copy of cluster %s, which must never be brought to life.\n"+
		"Wipe it with 'drover reset --limit %[1]s', or run the drill again.",
		mark.Leader, mark.Snapshot.Identity.ID())
}

func DescribeRestore(mark *record.Restore) string {
	if mark.Snapshot.Source == "" {
		return "a reset of etcd from " + mark.Leader
	}
	return "a restore of " + mark.Snapshot.Source
}

// NextRestoreID does not rely on the operators' clocks to agree.
func (s *View) NextRestoreID(now time.Time) int64 {
	id := now.Unix()
	for _, n := range s.Nodes {
		own := n.Record()
		if id = max(id, own.Restored+1); own.Restore != nil {
			id = max(id, own.Restore.ID+1)
		}
	}
	return id
}

// CanFinish relies on the order of a restore: the snapshot is on the leader before the leader has the note.
func (s *View) CanFinish(mark *record.Restore) bool {
	leader := s.Named(mark.Leader)
	switch {
	case mark.Copy || leader == nil || !leader.Role.Etcd || !leader.carries(mark):
		return false
	case leader.PastRestore(mark) || mark.KeepsData:
		return leader.HoldsCluster()
	}
	return true
}

// ErrExternalDatastore says why restores, recoveries and drills do not apply.
var ErrExternalDatastore = errors.New(
	`this cluster keeps its state in an external datastore (rke2_external_datastore), so RKE2 has no etcd to reset and no snapshots.
Restore the datastore with its own tools, keep the token of that time, and run 'drover converge'.`)

// CheckCanRestore refuses a host on which RKE2 would fail to rename etcd's folder, once all is stopped.
func (n *Node) CheckCanRestore() error {
	if etcd := n.DataDirInUse().Etcd(); n.Live.Storage.IsMount {
		return fmt.Errorf("%s: %s is a mount point, and RKE2 renames that folder in a restore.\n"+
			"Stop RKE2 there, run rke2-killall.sh, and mount that disk at %s, with its content in a folder etcd.", n.Host, etcd, path.Dir(etcd))
	}
	return nil
}

// etcdHeadroom is for the log files that etcd allocates ahead.
const etcdHeadroom = 256 << 20

func HasRoom(n *Node, bytes int64) error {
	if free := n.Live.System.DiskFree; free >= 0 && free < bytes+etcdHeadroom {
		return fmt.Errorf("%s has %d MiB free for %s, and needs %d MiB: its old data is kept beside the new.\n"+
			"Make room, such as by moving old snapshots off the host.",
			n.Host, free>>20, n.DataDir, (bytes+etcdHeadroom)>>20)
	}
	return nil
}

// UndoAwaits names the servers that may be able to take the undo snapshot in a moment, if none can now.
// It names none in an outage that waiting cannot end.
func (s *View) UndoAwaits() []string {
	if s.RestoreUnderWay() != nil || s.Servers.First((*Node).CanSnapshot) != nil {
		return nil
	}
	started := func(n *Node) bool { return n.Unit().Active() || n.Unit().Starting() }
	// etcd outlives the unit, so a member may vote without it.
	alive := s.Servers.Members().Etcd().Where(func(n *Node) bool {
		return n.Live.Etcd.OK || !n.Adrift() && (started(n) || n.Live.Etcd.Running)
	})
	if len(alive) < etcd.Majority(etcd.Voters(s.State.Members)) {
		return nil
	}
	return alive.Where(started).Hosts()
}
