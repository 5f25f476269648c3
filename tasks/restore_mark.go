package tasks

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
)

// through reports whether the host has given up its earlier state for that restore.
func (n *node) through(mark *record.Restore) bool { return n.noted().Restored == mark.ID }

func (n *node) carries(mark *record.Restore) bool {
	own := n.noted().Restore
	return own != nil && own.ID == mark.ID
}

// RestoreUnderWay returns the note of the restore that the servers are in the middle of, or nil.
func RestoreUnderWay(cluster *spec.Cluster, state *observe.State) *record.Restore {
	return newSurvey(cluster, state).restoreUnderWay()
}

// restoreUnderWay passes over a note that a server has kept because it was away when the restore ended.
func (s *survey) restoreUnderWay() (mark *record.Restore) {
	for _, n := range s.servers {
		if own := n.noted().Restore; own != nil && (mark == nil || own.ID > mark.ID) {
			mark = own
		}
	}
	if mark == nil || slices.ContainsFunc(s.servers, func(n *node) bool {
		return n.noted().Restored > mark.ID || (n.Host == mark.Leader && n.through(mark) && !n.carries(mark))
	}) {
		return nil
	}
	return mark
}

func copyError(mark *record.Restore) error {
	return fmt.Errorf("%s holds a drill's inert copy of cluster %s, which must never be brought to life.\nWipe it with 'drover reset --limit %[1]s', or run the drill again.",
		mark.Leader, observe.ID(mark.Snapshot.CAHash))
}

func describeRestore(mark *record.Restore) string {
	if mark.Snapshot.Source == "" {
		return "a reset of etcd from " + mark.Leader
	}
	return "a restore of " + mark.Snapshot.Source
}

// nextRestoreID does not rely on the operators' clocks to agree.
func (s *survey) nextRestoreID(now time.Time) int64 {
	id := now.Unix()
	for _, n := range s.nodes {
		own := n.noted()
		if id = max(id, own.Restored+1); own.Restore != nil {
			id = max(id, own.Restore.ID+1)
		}
	}
	return id
}

// CanFinishRestore reports whether the hosts have all that the restore under way still needs.
func CanFinishRestore(cluster *spec.Cluster, state *observe.State) bool {
	s := newSurvey(cluster, state)
	mark := s.restoreUnderWay()
	return mark != nil && s.canFinish(mark)
}

// canFinish relies on the order of a restore: the snapshot is on the leader before the leader has the note.
func (s *survey) canFinish(mark *record.Restore) bool {
	leader := s.named(mark.Leader)
	switch {
	case mark.Copy || leader == nil || !leader.Role.Etcd || !leader.carries(mark):
		return false
	case leader.through(mark) || mark.KeepsData:
		return leader.holdsCluster()
	}
	return true
}
